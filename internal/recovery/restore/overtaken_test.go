package restore_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/recovery/repair"
	"github.com/voidkeys/voidkeys/internal/recovery/restore"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// restoreBeside restores from the mirror into a new database, and leaves the old one as it is.
func (h *history) restoreBeside() (c instance.Config, again func() error) {
	c = h.Config
	c.DataDir = h.t.TempDir()
	again = func() error {
		_, err := instance.Restore(h.t.Context(), c, nil, restore.Options{Mirror: h.place(h.dir)})
		return err
	}
	Must(0, again())
	return c, again
}

func (h *history) revokeAToken() {
	fired, _ := h.Token(acl.Operator, "void", acl.Sign)
	h.settle()
	Must(h.Tokens.Revoke(h.t.Context(), acl.Operator, fired.ID, false))
}

func TestRestoreIsNotCalledDoneOnceTheOldStoreHasAddedToTheMirror(t *testing.T) {
	h := newHistory(t)
	_, again := h.restoreBeside()
	Must(0, again())
	h.revokeAToken()
	h.settle()
	if err := again(); err == nil || !strings.Contains(err.Error(), "have written the mirror since") {
		t.Errorf("run again: %v", err)
	}
}

func TestRepairOfAReplacedDatabaseLeavesTheMirrorToTheRestoredOne(t *testing.T) {
	h := newHistory(t)
	c, _ := h.restoreBeside()
	restored := Must(instance.Open(t.Context(), c))
	defer func() { _ = restored.Close() }()
	Must(0, restored.UpdateMirror(t.Context(), *h.place(h.dir)))

	_, err := h.RepairLedger(t.Context(), repair.Options{Mirror: h.place(h.dir), Ask: func(string, ...string) error { return nil }})
	if err == nil || !strings.Contains(err.Error(), "a restore has replaced this database") {
		t.Errorf("the repair: %v", err)
	}
	Must(0, Must(h.place(h.dir).Check(t.Context(), restored.Ledger)))
}

func TestLossOfAPartThatTheLedgerHasNoEntryForIsKnown(t *testing.T) {
	h := newHistory(t)
	h.revokeAToken()
	checkpoint := filepath.Join(h.dir, "checkpoint")
	before := Must(os.ReadFile(checkpoint))
	h.settle()
	Must(0, os.WriteFile(checkpoint, before, 0o600)) // as a damaged ledger or a kill leaves it
	parts := Must(filepath.Glob(filepath.Join(h.dir, "store", "parts", "*", "*")))
	Must(0, os.Remove(parts[len(parts)-1]))

	for _, backup := range [][]byte{nil, h.backup} {
		result, told, err := h.restoreAsTold(t, backup, restore.Options{Mirror: h.place(h.dir), Current: true})
		if err != nil || !told || !strings.Contains(text(result), "voidkeys resume") {
			t.Errorf("refused at first: %t, and then %v:\n%s", told, err, text(result))
		}
	}
}
