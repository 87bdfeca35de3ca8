package portal_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/ledger/witness"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/testenv/witnesstest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// oneStore is for a test of what a page says, which is the same on both databases.
func oneStore(t *testing.T) *Fixture {
	t.Parallel()
	return New(t, instance.Config{DataDir: filepath.Join(t.TempDir(), "data")})
}

// await reloads a page until it says a phrase.
func (v visitor) await(path, phrase string) (page reply) {
	v.t.Helper()
	bintest.Eventually(v.t, phrase, func() bool {
		page = v.get(path)
		return strings.Contains(page.Body.String(), phrase)
	})
	return page
}

func TestFailingMirrorNamesItsCauseAndIsNeverUpToDate(t *testing.T) {
	s, folder := oneStore(t), filepath.Join(t.TempDir(), "mirror")
	withMirror := func(opts *instance.RunOptions) { opts.Mirror = new(Must(mirror.Open(t.Context(), folder))) }
	r := startWith(t, s, withMirror)
	admin, reader := r.as("*", acl.Admin), r.as("void", acl.Admin)
	admin.await(void+"/audit", "mirror.added") // from then on, a server waits for the mirror
	admin.await(void+"/signatures", "Up to date").lacks("failing")

	Must(0, os.Rename(folder, folder+".away"))
	Must(0, os.WriteFile(folder, nil, 0o600))
	r.sign(acl.Operator, "a snapshot")
	admin.await(void+"/signatures", "The mirror is failing").want(200, "not a directory", " behind").lacks("Up to date")
	reader.get(void+"/signatures").want(200, "The mirror is failing", "in the server's log").lacks(folder, "Up to date")

	// A server that starts now cannot tell how much the mirror has.
	admin.replica = startWith(t, s, withMirror)
	admin.get(void+"/signatures").want(200, "The mirror is failing").lacks("Up to date", "behind")
	admin.get(void+"/keys").want(200, "Signing has stopped", "compare the store with its mirror")
}

func TestFailingWitnessNamesItsCause(t *testing.T) {
	s, remote := oneStore(t), witnesstest.Start(t)
	var spec witness.Spec
	Must(0, spec.UnmarshalText([]byte(remote.Flag())))
	remote.Instead.Store(new(http.HandlerFunc(http.NotFound)))
	r := startWith(t, s, func(opts *instance.RunOptions) { opts.Witnesses = []witness.Spec{spec} })
	admin := r.as("*", acl.Admin)
	admin.await(void+"/signatures", "is failing").want(200, "it answered 404", "has never cosigned").lacks("Up to date")
	r.as("void", acl.Read).get(void+"/signatures").want(200, "is failing").lacks("answered 404")

	remote.Instead.Store(nil)
	s.Advance(time.Minute)
	admin.await(void+"/signatures", "Up to date").want(200, "last cosigned")
}

func TestSignaturesPageSaysWhenNothingIsRecorded(t *testing.T) {
	s := oneStore(t)
	r := start(t, s)
	v := r.as("void", acl.Read)
	v.get(void+"/signatures").want(200, "No signatures yet").lacks("Filter")
	s.Advance(2 * time.Second) // so that the next append reads the ledger
	s.SQL(`CREATE TRIGGER full BEFORE INSERT ON ledger_entries BEGIN SELECT RAISE(ABORT, 'full'); END`)
	if _, err := r.signer.Snapshot(t.Context(), acl.Operator, "void", wire.SnapshotOf([]byte("refused"))); err == nil {
		t.Fatal("it signed without the ledger")
	}
	v.get(void+"/signatures").want(200, "cannot write to the ledger")

	s.SQL(`DROP TRIGGER full`)
	Must(r.projects.Update(t.Context(), acl.Operator, "void", keyring.PolicyChange{Ledger: new(keyring.Off)}))
	v.get(void+"/signatures").want(200, "ledger is off").lacks("not signing", "Sign a file")
}

func TestEveryPageTellsAnOperatorThatTheStoreIsSuspendedOrFull(t *testing.T) {
	s := oneStore(t)
	s.Token(acl.Operator, "void", acl.Sign)
	Must(0, s.Store.Change(t.Context(), acl.Operator, func(c *store.Change) error { return store.Suspend(c, "restore") }))
	v := startWith(t, s, func(opts *instance.RunOptions) { opts.MaxStoreSize = 1 }).as("*", acl.Admin)
	v.await(void+"/tokens", "state suspended")
	for _, page := range []string{"/keys", "/tokens", "/endpoints", "/audit"} {
		v.await(void+page, "--max-store-size").want(200, "has been suspended", "voidkeys resume")
	}
}
