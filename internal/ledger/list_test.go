package ledger_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ledger/proof"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/testenv"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

func keysEntries(t *testing.T, s *Fixture, name string) []ledger.Entry {
	return slices.DeleteFunc(entries(t, s.Ledger), func(e ledger.Entry) bool { return e.Type != "keys" || e.Project != name })
}

func wantKeysEntries(t *testing.T, s *Fixture, want int, after string) {
	t.Helper()
	check(t, s.Ledger.CatchUp(t.Context()))
	if got := len(keysEntries(t, s, "void")); got != want {
		t.Fatalf("%d keys entries after %s, want %d", got, after, want)
	}
}

func publishedList(t *testing.T, s *Fixture) []byte {
	return Must(s.Projects.Get(t.Context(), acl.Operator, "void")).KeyList(s.Now()).JSON()
}

// files is a mirror in memory.
type files map[string][]byte

func export(t *testing.T, l *ledger.Ledger) files {
	batch := Must(l.After(t.Context(), ledger.Tree{}))
	all := files{ledger.CheckpointFile: batch.Checkpoint, ledger.LabelFile: Must(json.Marshal(batch.Label))}
	for _, file := range batch.Files {
		all[file.Path] = file.Data
	}
	return all
}

func (f files) source() *ledger.Source {
	return ledger.NewSource(func(path string) ([]byte, error) {
		if data, found := f[path]; found {
			return data, nil
		}
		return nil, fs.ErrNotExist
	})
}

func (f files) keyLists() (map[string]ledger.KeyList, error) {
	return f.source().KeyLists(Must(ledger.ParseTree(f[ledger.CheckpointFile])))
}

func TestKeyListGetsAnEntryForEachChangeAndEachDayOfUse(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx := t.Context()
		s.Freeze()
		wantKeysEntries(t, s, 1, "init")
		revokeActiveKey(t, s)
		wantKeysEntries(t, s, 2, "a command's revocation")
		Must(s.Projects.Update(ctx, acl.Operator, "void", keyring.PolicyChange{KeysMaxAge: new(keyring.Duration(time.Minute))}))
		wantKeysEntries(t, s, 2, "a change that leaves the list alone")

		opts := instance.DefaultRunOptions()
		opts.AutoRotate, opts.MaxStale = false, 72*time.Hour
		replica := s.Run(opts)
		sign := func() { Must(replica.Signer.Snapshot(ctx, acl.Operator, "void", snapshot("x"))) }
		ask := func() { Must(replica.Ledger.RecordedKeys(ctx, "void")) }
		for day, use := range []func(){sign, ask} {
			s.Advance(24 * time.Hour)
			wantKeysEntries(t, s, 2+day, "an idle day")
			var callers sync.WaitGroup
			for range 5 {
				callers.Go(use)
			}
			callers.Wait()
			wantKeysEntries(t, s, 3+day, "a day's first use")
			sign()
			ask()
			wantKeysEntries(t, s, 3+day, "more use")
		}
	})
}

func TestRecordedListHasEveryChangeThatReturnedAndItsReceiptProvesIt(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, replica := t.Context(), s.Replica()
		key := Must(proof.ParseKey(Must(s.Ledger.Info(ctx)).Key))
		for range 3 {
			s.Advance(time.Second)
			revokeActiveKey(t, s)
			got := Must(replica.Ledger.RecordedKeys(ctx, "void"))
			receipt := Must(receiver.ParseReceipt([]byte(got.Receipt)))
			check(t, key.CheckCheckpoint(receipt.Checkpoint))
			hash := fmt.Appendf(nil, `"project":"void","sha256":"%x"}`, sha256.Sum256([]byte(got.List)))
			if got.List != string(publishedList(t, s)) || !bytes.HasSuffix(receipt.Entry, hash) {
				t.Fatalf("got %s with the entry %s", got.List, receipt.Entry)
			}
			if _, err := key.Prove(receipt); err == nil || err.Error() != "the receipt's entry does not record a snapshot" {
				t.Fatalf("as a signature's receipt it gives %v", err)
			}
		}
		_, err := replica.Ledger.RecordedKeys(ctx, "absent")
		Refused(t, err, acl.ProjectNotFound)
	})
}

func TestDamagedOrRolledBackProjectGetsNoEntryAndHoldsUpNoOther(t *testing.T) {
	for name, tables := range map[string][]string{
		"its keys":              {"keys"},
		"its rows":              {"keys", "projects"},
		"its rows and its hint": {"keys", "projects", "ledger_listings"},
	} {
		t.Run(name, func(t *testing.T) {
			Each(t, func(t *testing.T, s *Fixture) {
				ctx := t.Context()
				s.SQL(`DELETE FROM ledger_listings`)
				Must(s.Projects.Create(ctx, acl.Operator, project.Spec{Name: "news"}))
				wantKeysEntries(t, s, 2, "its hint was lost")
				s.SQL(`CREATE TABLE old_keys AS SELECT * FROM keys`, `CREATE TABLE old_projects AS SELECT * FROM projects`)
				putBackHints := s.Keep("ledger_listings")
				revokeActiveKey(t, s)
				wantKeysEntries(t, s, 3, "a revocation")
				s.SQL(`DELETE FROM keys`)
				if slices.Contains(tables, "projects") {
					s.SQL(`UPDATE projects SET (revision, ring_time, notice_until, keys_digest, changed_serial, mac) =
						(SELECT revision, ring_time, notice_until, keys_digest, changed_serial, mac FROM old_projects WHERE name = projects.name)`)
				}
				s.SQL(`INSERT INTO keys SELECT * FROM old_keys`)
				if slices.Contains(tables, "ledger_listings") {
					putBackHints()
				}

				s.Advance(24 * time.Hour)
				_, err := s.Ledger.RecordedKeys(ctx, "void")
				Refused(t, err, acl.IntegrityFailure, "void")
				check(t, s.Ledger.Write(ctx, func(*store.Tx) ([]ledger.Request, error) { return []ledger.Request{Unchecked(made(0, 1))}, nil }))
				Must(s.Projects.Rotate(ctx, acl.Operator, "news", project.Now))
				wantKeysEntries(t, s, 3, "the damage")
				if got := len(keysEntries(t, s, "news")); got != 2 || s.Ledger.Damage() != nil {
					t.Errorf("the other project has %d entries, and the ledger's damage is %v", got, s.Ledger.Damage())
				}
			})
		})
	}
}

func TestNoListIsVouchedForUntilASuspensionEnds(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx := t.Context()
		check(t, s.Store.Change(ctx, acl.Operator, func(c *store.Change) error { return store.Suspend(c, "restore") }))
		wantKeysEntries(t, s, 1, "a suspension")
		_, err := s.Ledger.RecordedKeys(ctx, "void")
		Refused(t, err, acl.StoreUnavailable, "resume")
		check(t, s.Store.Change(ctx, acl.Operator, store.EndSuspension))
		wantKeysEntries(t, s, 2, "its end")
	})
}

func TestReaderOfAMirrorUsesTheLastListOrFails(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		revokeActiveKey(t, s)
		wantKeysEntries(t, s, 2, "a revocation")
		last := keysEntries(t, s, "void")[1]
		if got := Must(export(t, s.Ledger).keyLists())["void"]; !bytes.Equal(got.JSON, publishedList(t, s)) || !got.At.Equal(last.Time()) {
			t.Fatalf("got %s of %s", got.JSON, got.At)
		}
		first := keysEntries(t, s, "void")[0]
		path := func(e ledger.Entry) string { return "keys/sha256/" + e.SHA256 + ".json" }
		for name, damage := range map[string]func(files){
			"lost":     func(f files) { delete(f, path(last)) },
			"replaced": func(f files) { f[path(last)] = f[path(first)] },
			"unnamed": func(f files) {
				for path, data := range f {
					f[path] = bytes.ReplaceAll(data, []byte(last.SHA256), []byte(first.SHA256))
				}
			},
		} {
			mirror := export(t, s.Ledger)
			damage(mirror)
			if lists, err := mirror.keyLists(); err == nil {
				t.Errorf("with the last list %s, got %s", name, lists["void"].JSON)
			}
		}

		s.SQL(`DELETE FROM key_lists`)
		if found := Must(store.Get(t.Context(), s.Store, ledger.KeyListDamage)); len(found) != 1 {
			t.Errorf("the lost list is reported as %v", found)
		}
		Must(s.Ledger.RecordedKeys(t.Context(), "void"))
		Must(export(t, s.Ledger).keyLists())
	})
}

func TestAThousandListsTakeATenthOfTheirLength(t *testing.T) {
	testenv.Exhaustive(t)
	t.Parallel()
	var keys []wire.Key
	var list, body []byte
	pack := ledger.ListPacker()
	whole, held := 0, 0
	for n := range 1000 {
		public := sha256.Sum256(fmt.Append(nil, n))
		keys = append(keys, wire.Key{ID: fmt.Sprint("void-", n), Public: public[:], ValidFrom: time.Unix(int64(n), 0)})
		if n%3 == 1 {
			keys[n/2].RevokedAt = time.Unix(int64(n), 0)
		}
		list = wire.NewKeyList(keys[n].ID, keys).JSON()
		body = Must(pack(list))
		whole, held = whole+len(list), held+len(body)
	}
	t.Logf("%d bytes are held in %d", whole, held)
	if held > whole/10 {
		t.Error("that is over a tenth")
	}
}

func TestPinnedKeyFollowsHandoversOnlyForwards(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx := t.Context()
		var keys []proof.Key
		var checkpoints [][]byte
		var last *ledger.Ledger
		for n := range 3 {
			if n > 0 {
				check(t, s.Store.Write(ctx, ledger.Rename))
			}
			last = s.Open().Ledger
			keys = append(keys, Must(proof.ParseKey(Must(last.Info(ctx)).Key)))
			checkpoints = append(checkpoints, Must(last.Checkpoint(ctx)))
		}
		handovers := export(t, last).source().Handovers()
		if !slices.Equal(handovers, ledger.Handovers(Must(last.Info(ctx)).Previous)) {
			t.Error("the label and the API differ")
		}
		slices.Reverse(handovers)
		for pinned, key := range keys {
			for signer, checkpoint := range checkpoints {
				if err := key.Following(handovers).CheckCheckpoint(checkpoint); (err == nil) != (signer >= pinned) {
					t.Errorf("key %d on checkpoint %d: %v", pinned, signer, err)
				}
			}
		}
		altered := bytes.Replace([]byte(handovers[1]), []byte(Must(last.Info(ctx)).Previous[1].Key), []byte(Must(last.Info(ctx)).Key), 1)
		if keys[0].Following([]string{string(altered), handovers[0]}).CheckCheckpoint(checkpoints[2]) == nil {
			t.Error("an altered handover was followed")
		}
	})
}
