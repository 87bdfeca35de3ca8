package restore_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/recovery/repair"
	"github.com/voidkeys/voidkeys/internal/recovery/restore"
	"github.com/voidkeys/voidkeys/internal/store"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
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

func TestListThatNothingVouchesForRevokesAndAddsNoKey(t *testing.T) {
	h := newHistory(t)
	victim := h.lists["shop"].List.Keys[0]
	intruder := victim
	intruder.ID, intruder.Public = "intruder", h.lists["news"].List.Keys[0].Public
	victim.RevokedAt, victim.Reason = h.Now().Truncate(time.Second), "forged"
	Must(0, os.WriteFile(filepath.Join(h.dir, "keys", "shop.json"), wire.NewKeyList("intruder", []wire.Key{victim, intruder}).JSON(), 0o600))

	result := Must(h.restore(nil, restore.Options{Mirror: h.place(h.dir)}))
	if keyIn(result, "shop", "intruder").ID != "" || keyIn(result, "shop", victim.ID).RevokedAt.IsZero() || !strings.Contains(text(result), "is left out") {
		t.Errorf("the report is:\n%s", text(result))
	}
}

// forkAndRepair loses some changes in a failover, makes another, and repairs the ledger from the mirror.
func (h *history) forkAndRepair(lost func()) (*instance.Instance, string) {
	standby := h.copy()
	lost()
	in := Must(instance.Open(h.t.Context(), standby))
	h.t.Cleanup(func() { _ = in.Close() })
	Must(in.Projects.Create(h.t.Context(), acl.Operator, project.Spec{Name: "later"}))
	report := Must(in.RepairLedger(h.t.Context(), repair.Options{Mirror: h.place(h.dir), Ask: func(string, ...string) error { return nil }}))
	return in, strings.Join(report.Lines(), "\n")
}

func TestRepairAfterAForkAppliesARevocationThatNoEntryLists(t *testing.T) {
	h := newHistory(t)
	id := h.lists["shop"].List.Active
	in, report := h.forkAndRepair(func() {
		Must(0, h.Store.Change(t.Context(), acl.Operator, func(c *store.Change) error { return store.Suspend(c, "restore") }))
		h.revoke("shop", id, project.Keep{})
	})
	if key, _ := Must(in.Projects.Get(t.Context(), acl.Operator, "shop")).Ring.Find(id); key.RevokedAt.IsZero() {
		t.Errorf("key %s is trusted again:\n%s", id, report)
	}
}

func TestRepairAfterAForkNamesANarrowingThatItCannotApply(t *testing.T) {
	h := newHistory(t)
	id := h.lists["news"].List.Revoked[0].ID
	_, report := h.forkAndRepair(func() { h.revoke("news", id, project.Keep{Nothing: true}) })
	if !strings.Contains(report, "voidkeys revoke "+id+" --project news --keep-nothing") {
		t.Errorf("the report is:\n%s", report)
	}
}
