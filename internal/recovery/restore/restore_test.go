package restore_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/recovery/restore"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func keyIn(result restore.Result, name, id string) keyring.Key {
	i := slices.IndexFunc(result.Projects, func(p project.Restored) bool { return p.Project.Name() == name })
	key, _ := result.Projects[i].Project.Ring.Find(id)
	return key
}

func TestEverythingIsAsTheNewerOfBackupAndMirrorHasIt(t *testing.T) {
	h := newHistory(t)
	for name, from := range map[string]struct {
		backup []byte
		mirror string
	}{"older backup": {h.backup, h.dir}, "older mirror": {h.backUp(h.Instance), h.earlierDir}, "no backup": {nil, h.dir}} {
		result, err := h.restore(from.backup, restore.Options{Mirror: h.place(from.mirror)})
		if wrong := h.wrong(result); err != nil || len(wrong) > 0 || len(result.Damage) > 0 {
			t.Errorf("%s: %v are wrong (%v):\n%s", name, wrong, err, text(result))
		}
	}
}

func TestListThatCannotBeShownToBeNewerLeavesTheBackupsTree(t *testing.T) {
	h := newHistory(t)
	id, revokedAt := h.lists["void"].List.Revoked[0].ID, h.lists["void"].List.Revoked[0].RevokedAt
	keepsNothing, narrowed := h.lists["void"], h.backUp(h.Instance)
	h.revoke("void", id, project.Keep{Until: &revokedAt})
	keepsAll, widened := h.list("void"), h.backUp(h.Instance)

	result := Must(h.restore(narrowed, restore.Options{Lists: []project.Published{keepsAll}, AcceptLoss: true}))
	if key := keyIn(result, "void", id); key.Tree() != nil || len(key.Except) != 1 || !strings.Contains(text(result), "widen the tree") {
		t.Errorf("after a narrowing the key keeps %+v:\n%s", key.Keeping, text(result))
	}
	result = Must(h.restore(widened, restore.Options{Lists: []project.Published{keepsNothing}, AcceptLoss: true}))
	command := "narrow the tree before you resume: voidkeys revoke " + id + " --project void --keep-nothing"
	if key := keyIn(result, "void", id); key.Tree() == nil || !strings.Contains(text(result), command) {
		t.Errorf("after keeping the key keeps %+v:\n%s", key.Keeping, text(result))
	}
}

func TestMirrorWithNoCopyOfTheStoreStillGivesEveryKeyAndWithdrawal(t *testing.T) {
	h := newHistory(t)
	Must(0, os.RemoveAll(filepath.Join(h.dir, "store")))
	if _, err := h.restore(nil, restore.Options{Mirror: h.place(h.dir)}); err == nil || !strings.Contains(err.Error(), "give a backup") {
		t.Fatalf("with no backup: %v", err)
	}
	result := Must(h.restore(h.backup, restore.Options{Mirror: h.place(h.dir), Current: true}))
	for _, name := range names {
		for _, want := range Must(h.Projects.Get(t.Context(), acl.Operator, name)).Ring.Keys {
			got := keyIn(result, name, want.ID)
			if !got.Public.Equal(want.Public) || !got.RevokedAt.Equal(want.RevokedAt) || !slices.Equal(got.Except, want.Except) || (got.Tree() == nil) != (want.Tree() == nil) {
				t.Errorf("restored %+v from %+v", got, want)
			}
		}
	}
	for _, p := range result.Projects {
		if _, signs := p.Project.Ring.Active(h.Now()); !signs {
			t.Errorf("project %s cannot sign", p.Project.Name())
		}
	}
	for _, phrase := range []string{"Audit records", "--current does not hold", "voidkeys resume", "Project shop, from its key list alone"} {
		if !strings.Contains(text(result), phrase) {
			t.Errorf("the report lacks %q:\n%s", phrase, text(result))
		}
	}
}

func TestKeyListsOfAMirrorOfFormat2Count(t *testing.T) {
	h := newHistory(t, func(h *history) { h.Ledger.WithholdLists(true) })
	Must(0, os.RemoveAll(filepath.Join(h.dir, "store")))
	result := Must(h.restore(h.backup, restore.Options{Mirror: h.place(h.dir)}))
	want := h.lists["news"].List.Revoked[0]
	if got := keyIn(result, "news", want.ID); got.RevokedAt.IsZero() || got.Tree().Size != want.Tree().Size || !slices.Equal(got.Except, withdrawn) {
		t.Errorf("restored %+v from %+v", got, want)
	}
	for _, phrase := range []string{"If the mirror's keys/void.json is the newer, narrow", "Any withdrawals since", "Audit records", "Any project made since"} {
		if !strings.Contains(text(result), phrase) {
			t.Errorf("the report lacks %q:\n%s", phrase, text(result))
		}
	}
}

func TestMirrorOfAnotherStoreIsRefused(t *testing.T) {
	h := newHistory(t)
	other := New(t, instance.Config{DataDir: t.TempDir(), KMSKeys: h.Config.KMSKeys})
	_, err := h.restore(h.backUp(other.Instance), restore.Options{Mirror: h.place(h.dir), AcceptLoss: true, AcceptLedgerLoss: true})
	if err == nil || !strings.Contains(err.Error(), "different stores") {
		t.Fatal(err)
	}
}
