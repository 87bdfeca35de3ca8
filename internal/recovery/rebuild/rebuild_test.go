package rebuild_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/recovery/rebuild"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// service is a store that signs, and the place to which it is exported.
type service struct {
	*Fixture
	t     *testing.T
	place mirror.Place
}

func newService(t *testing.T) *service {
	t.Parallel()
	return &service{New(t, instance.Config{DataDir: t.TempDir()}), t, Must(mirror.Open(t.Context(), t.TempDir()))}
}

func (s *service) sign(texts ...string) (signatures []wire.Signature) {
	caller, _ := s.Token(acl.Operator, "void", acl.Sign)
	replica := s.Replica()
	for _, text := range texts {
		signatures = append(signatures, Must(replica.Signer.Snapshot(s.t.Context(), caller, "void", wire.SnapshotOf([]byte(text)))))
	}
	return signatures
}

func (s *service) withdraw(keyID string, except ...wire.Exception) {
	revocation := project.Revocation{KeyID: keyID, Reason: "wrong", Keep: project.Keep{Except: except}}
	Must(0, Must(s.Projects.Revoke(s.t.Context(), acl.Operator, "void", revocation)).Unkept)
}

// export returns the tree that it wrote.
func (s *service) export() ledger.Tree {
	Must(0, s.Ledger.CatchUp(s.t.Context()))
	_, damage, err := s.Export(s.t.Context(), s.place, nil)
	Must(Must(0, damage), err)
	_, tree, err := s.place.Source(s.t.Context()).Checkpoint()
	return Must(tree, err)
}

func snapshot(text string) wire.Exception {
	return wire.Exception{SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(text)))}
}

// afterTheft rebuilds into a new store, and returns it with what the operator was asked.
func afterTheft(t *testing.T, now func() time.Time, saved ledger.Tree, r rebuild.Request, oldKeys ...string) (in *instance.Instance, asked string, err error) {
	c := instance.Config{DataDir: t.TempDir(), Log: slog.New(slog.DiscardHandler), Now: now, SimulatedClock: true}
	r.Ledger = &ledger.Adoption{Source: r.Mirror.Source(t.Context()), Saved: &saved}
	_, _, err = instance.Rebuild(t.Context(), c, instance.RebuildOptions{Request: r, OldKMSKeys: oldKeys, Ask: func(facts []string) error {
		asked = strings.Join(facts, "\n")
		return nil
	}})
	if err == nil {
		in = Must(instance.Open(t.Context(), c))
		t.Cleanup(func() { _ = in.Close() })
	}
	return in, asked, err
}

func keyIn(t *testing.T, in *instance.Instance, id string) keyring.Key {
	key, found := Must(in.Projects.Get(t.Context(), acl.Operator, "void")).Ring.Find(id)
	if !found {
		t.Fatalf("key %s is gone", id)
	}
	return key
}

func TestMoreExceptionsThanAListShowsSurvive(t *testing.T) {
	s := newService(t)
	id := s.sign("honest", "wrong", "honest too")[0].KeyID
	except := []wire.Exception{snapshot("wrong")}
	for i := range wire.MaxExceptions {
		except = append(except, snapshot(fmt.Sprint(i)))
	}
	s.withdraw(id, except...)
	in, asked, err := afterTheft(t, s.Now, s.export(), rebuild.Request{Mirror: s.place})
	if was, is := keyIn(t, s.Instance, id), keyIn(t, Must(in, err), id); !was.Hidden() || !is.Equal(was.Keeping) || asked != "" {
		t.Errorf("the key keeps %s, after asking %q", project.DescribeKeeping(is.Keeping), asked)
	}
}

func TestLaterWithdrawalEndsWhatOlderVerifiersKeepAtItsEntry(t *testing.T) {
	s := newService(t)
	signed := s.sign("honest", "wrong", "honest too")
	id, wrong := signed[0].KeyID, Must(s.Ledger.Find(t.Context(), "void", signed[1].Sig))
	saved := s.export()
	s.sign("forged")
	s.withdraw(id, snapshot("wrong"))
	s.export()

	in, asked, err := afterTheft(t, s.Now, saved, rebuild.Request{Mirror: s.place})
	if k := keyIn(t, Must(in, err), id); k.Kept.Size != wrong.Index || k.Later.Root != saved.Hash || !strings.Contains(asked, snapshot("wrong").SHA256) {
		t.Errorf("the key keeps %+v and later %+v, after asking %q", k.Kept, k.Later, asked)
	}
	in, asked, err = afterTheft(t, s.Now, saved, rebuild.Request{Mirror: s.place, Decline: []string{rebuild.DeclineAll}})
	if k := keyIn(t, Must(in, err), id); k.Kept.Root != saved.Hash || k.Later != nil || asked != "" {
		t.Errorf("declined, the key keeps %+v and later %+v, after asking %q", k.Kept, k.Later, asked)
	}
}

func TestWithdrawalMadeDuringASuspensionStaysWhateverTheMirrorSays(t *testing.T) {
	s := newService(t)
	ctx, signed, oldKey := t.Context(), s.sign("honest", "wrong", "honest too"), "file:"+filepath.Join(s.Config.DataDir, "wrap.key")
	id, wrong := signed[0].KeyID, Must(s.Ledger.Find(ctx, "void", signed[1].Sig))
	Must(0, s.Store.Change(ctx, acl.Operator, func(c *store.Change) error { return store.Suspend(c, "restore") }))
	s.withdraw(id, snapshot("wrong"))
	saved := s.export()
	Must(0, s.UpdateMirror(ctx, s.place))

	in, _, err := afterTheft(t, s.Now, saved, rebuild.Request{Mirror: s.place, Decline: []string{rebuild.DeclineAll}}, oldKey)
	if k := keyIn(t, Must(in, err), id); k.Kept.Size != wrong.Index || len(k.Except) != 1 || k.Reason != "wrong" {
		t.Errorf("the key was revoked for %q, and keeps %s", k.Reason, project.DescribeKeeping(k.Keeping))
	}
	Must(0, os.Remove(filepath.Join(s.place.Name(), "keys", "void.json")))
	in, _, err = afterTheft(t, s.Now, saved, rebuild.Request{Mirror: s.place}, oldKey)
	if k := keyIn(t, Must(in, err), id); k.Tree().Size != wrong.Index {
		t.Errorf("with no list that has the withdrawal, the key keeps %+v", k.Tree())
	}
}

func TestOnlyKeysThatWereStillHeldAreRevoked(t *testing.T) {
	s := newService(t)
	var ids []string
	for _, wait := range []time.Duration{time.Minute, 96 * time.Hour, time.Hour} {
		ids = append(ids, Must(s.Projects.Get(t.Context(), acl.Operator, "void")).KeyList(s.Now()).Active)
		s.Advance(time.Minute)
		Must(s.Projects.Rotate(t.Context(), acl.Operator, "void", project.Now))
		s.Advance(wait)
	}
	Must(s.Projects.Rotate(t.Context(), acl.Operator, "void", project.WithNotice))
	in, _, err := afterTheft(t, s.Now, s.export(), rebuild.Request{Mirror: s.place})
	list := Must(Must(in, err).Projects.Get(t.Context(), acl.Operator, "void")).KeyList(s.Now())
	// The one that has just ended, the active one and the pending one.
	if len(list.Revoked) != 3 || !keyIn(t, in, ids[1]).RevokedAt.IsZero() || keyIn(t, in, ids[2]).RevokedAt.IsZero() {
		t.Errorf("published %s", list.JSON())
	}
}

func TestKeyWhoseEndWasSeenLateIsRevokedAsStillHeld(t *testing.T) {
	s := newService(t)
	s.Advance(500 * 24 * time.Hour)
	expired := Must(s.Projects.Rotate(t.Context(), acl.Operator, "void", project.IfDue)).Project.Ring.Keys[0].ID
	in, _, err := afterTheft(t, s.Now, s.export(), rebuild.Request{Mirror: s.place})
	if keyIn(t, s.Instance, expired).Wrapped == nil || keyIn(t, Must(in, err), expired).RevokedAt.IsZero() {
		t.Error("the key must have been held, and be revoked")
	}
}

func TestNoIDThatTheMirrorMissedIsUsedAgain(t *testing.T) {
	s := newService(t)
	Must(s.Projects.Create(t.Context(), acl.Operator, project.Spec{Name: "news"}))
	in, _, err := afterTheft(t, s.Now, s.export(), rebuild.Request{Mirror: s.place})
	ids := map[string]string{}
	for _, each := range []*instance.Instance{s.Instance, Must(in, err)} {
		for range 3 {
			s.Advance(time.Minute)
			for _, k := range Must(each.Projects.Rotate(t.Context(), acl.Operator, "void", project.Now)).Project.Ring.Keys {
				if public, used := ids[k.ID]; used && public != string(k.Public) {
					t.Errorf("%s names two keys", k.ID)
				}
				ids[k.ID] = string(k.Public)
			}
		}
	}
	first := Must(in.Projects.List(t.Context(), acl.Operator, db.Page{Limit: 1}))
	if next := Must(in.Projects.List(t.Context(), acl.Operator, db.Page{Limit: 1, Cursor: *first.Next})); len(next.Items) != 1 {
		t.Errorf("the second page of projects is %+v", next)
	}
}

func TestCheckpointThatNamesNoListNeedsOneFromBeforeTheTheft(t *testing.T) {
	t.Parallel()
	now := time.Now().UTC().Truncate(time.Second)
	key := func(id string, yearsAgo int) wire.Key {
		public := ed25519.NewKeyFromSeed([]byte(fmt.Sprintf("%32s", id))).Public().(ed25519.PublicKey)
		return wire.Key{ID: id, Public: public, ValidFrom: now.AddDate(-yearsAgo, -1, 0), ValidUntil: now.AddDate(1-yearsAgo, -1, 0)}
	}
	signer, old, backdated := key("signer", 0), key("old", 1), key("backdated", 3)
	entry := fmt.Appendf(nil, `{"type":"snapshot","at":%q,"project":"void","keyId":"signer","sha256":%q,"sig":%q,"actor":"tok_1"}`,
		now.Add(-time.Hour).Format("2006-01-02T15:04:05.000Z"), snapshot("honest").SHA256, base64.StdEncoding.EncodeToString(make([]byte, 64)))
	saved, folder := ledger.Tree{N: 1, Hash: tlog.RecordHash(entry)}, t.TempDir()
	for path, data := range map[string][]byte{
		"checkpoint":           fmt.Appendf(nil, "old\n1\n%s\n", saved.Hash),
		"tile/entries/000.p/1": append(binary.BigEndian.AppendUint16(nil, uint16(len(entry))), entry...),
		"keys/void.json":       wire.NewKeyList("signer", []wire.Key{signer, old, backdated}).JSON(),
	} {
		Must(0, os.MkdirAll(filepath.Dir(filepath.Join(folder, path)), 0o700))
		Must(0, os.WriteFile(filepath.Join(folder, path), data, 0o600))
	}
	place := Must(mirror.Open(t.Context(), folder))
	if _, _, err := afterTheft(t, time.Now, saved, rebuild.Request{Mirror: place}); err == nil || !strings.Contains(err.Error(), "--keys void=FILE") {
		t.Errorf("with no list: %v", err)
	}
	own := map[string]wire.KeyList{"void": wire.NewKeyList("signer", []wire.Key{signer, old})}
	for _, r := range []rebuild.Request{{Mirror: place, Lists: own}, {Mirror: place, AcceptLoss: true}} {
		in, asked, err := afterTheft(t, time.Now, saved, r)
		if !strings.Contains(asked, "a project that has no entry") {
			t.Errorf("it does not say that projects may be left out: %q", asked)
		}
		kept, thiefs := keyIn(t, Must(in, err), "signer").Kept, keyIn(t, in, "backdated")
		if kept == nil || kept.Root != saved.Hash || thiefs.RevokedAt.IsZero() || thiefs.Tree() != nil || keyIn(t, in, "old").RevokedAt.IsZero() == r.AcceptLoss {
			t.Errorf("accepting loss %t: %s", r.AcceptLoss, Must(in.Projects.Get(t.Context(), acl.Operator, "void")).KeyList(now).JSON())
		}
	}
}
