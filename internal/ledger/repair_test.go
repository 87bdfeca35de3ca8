package ledger_test

import (
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/testenv"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

func reader(s *Fixture) *ledger.Ledger { return ledger.New(s.Store, project.PublishedKeys) }

// mirrorOf returns a mirror of the ledger as it is now.
func mirrorOf(t *testing.T, s *Fixture) *ledger.Source {
	batch := Must(reader(s).After(t.Context(), ledger.Tree{}))
	files := map[string][]byte{ledger.CheckpointFile: batch.Checkpoint, ledger.LabelFile: Must(json.Marshal(batch.Label))}
	for _, file := range batch.Files {
		files[file.Path] = file.Data
	}
	return ledger.NewSource(func(path string) ([]byte, error) {
		if data, has := files[path]; has {
			return data, nil
		}
		return nil, fs.ErrNotExist
	})
}

// repair is first cut short after its staging, as by a kill, and then run to its end.
func repair(t *testing.T, s *Fixture, mirror *ledger.Source) *ledger.Repair {
	t.Helper()
	ctx, opts := t.Context(), ledger.RepairOptions{Mirror: mirror}
	check(t, Must(reader(s).PlanRepair(ctx, opts)).Stage(ctx))
	plan := Must(reader(s).PlanRepair(ctx, opts))
	check(t, plan.Stage(ctx))
	check(t, s.Store.ChangeHolding(ctx, acl.Operator, plan.Lock, func(c *store.Change) error {
		detail := store.Detail{}
		_, err := plan.Finish(c, detail)
		c.Record(acl.AllProjects, store.ActionRepaired, "ledger", detail)
		return err
	}))
	Must(verify(t, reader(s)))
	if again := Must(reader(s).PlanRepair(ctx, opts)); again.Needed() {
		t.Fatalf("a second repair finds %+v", again.Findings)
	}
	return plan
}

func TestRepairKeepsTheNameAndEveryEntryThatCanBeProved(t *testing.T) {
	testenv.Exhaustive(t)
	Each(t, func(t *testing.T, s *Fixture) {
		fill(t, s, made(0, 800))
		before, mirror, putBack := Must(verify(t, reader(s))), mirrorOf(t, s), s.Keep(slices.Concat(tables, []string{"key_lists"})...)
		for name, c := range map[string]struct {
			damage func(*testing.T, *Fixture)
			mirror *ledger.Source
		}{
			"a tile":            {edit("ledger_tiles", "hashes", "level = 0 AND number = 1", flip(70)), nil},
			"every tile":        {run(`DELETE FROM ledger_tiles`), nil},
			"a length":          {edit("ledger_entries", "entries", "first_index = 256", flip(1)), nil},
			"a row's index":     {run(`UPDATE ledger_entries SET first_index = 7000 WHERE first_index = 256`), nil},
			"a row in the way":  {run(`UPDATE ledger_entries SET first_index = 300 WHERE first_index = 512`), nil},
			"a stray row":       {run(`INSERT INTO ledger_entries SELECT 9000, entries FROM ledger_entries WHERE first_index = 256`), nil},
			"a stray tile":      {run(`INSERT INTO ledger_tiles SELECT 0, 99, hashes FROM ledger_tiles WHERE level = 1`), nil},
			"the head's size":   {run(`UPDATE ledger SET size = size - 1`), nil},
			"the head's root":   {edit("ledger", "root", "id = 1", flip(3)), nil},
			"the head's salt":   {edit("ledger", "salt", "id = 1", flip(3)), mirror},
			"an entry":          {edit("ledger_entries", "entries", "first_index = 256", flip(1000)), mirror},
			"entries and tiles": {run(`DELETE FROM ledger_entries`, `DELETE FROM ledger_tiles`), mirror},
			"the key lists":     {run(`DELETE FROM key_lists`), mirror},
		} {
			c.damage(t, s)
			if !Must(reader(s).PlanRepair(t.Context(), ledger.RepairOptions{Mirror: c.mirror})).Needed() {
				t.Errorf("%s: no repair is needed", name)
			}
			plan := repair(t, s, c.mirror)
			if after := Must(verify(t, reader(s))); after != before || plan.Renames || plan.ListsLost > 0 {
				t.Errorf("%s: %+v became %+v, after %+v", name, before, after, plan.Findings)
			}
			putBack()
		}
	})
}

func TestRepairOfALostEntryLeavesEveryOtherAtItsIndex(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		signatures := made(0, 800)
		fill(t, s, signatures)
		server := reader(s)
		before := entries(t, server)
		edit("ledger_entries", "entries", "first_index = 256", flip(100))(t, s)
		_, err := verify(t, server)
		Refused(t, err, acl.IntegrityFailure, "ledger repair")

		plan := repair(t, s, nil)
		want := slices.Clone(before)
		want[256] = ledger.Entry{Type: "lost", At: before[255].At}
		if !slices.Equal(entries(t, server), want) || plan.Lost != 1 || !plan.Renames || plan.Rewound {
			t.Fatalf("found %+v", plan.Findings)
		}
		found := Must(server.Lookup(t.Context(), "void", []string{before[256].Sig, before[257].Sig}, ledger.Latest))
		count := Must(server.Survey(t.Context(), "void", []string{signatures[0].KeyID}, wire.KeptTree{})).VoidedSignatures
		if found[0] != "" || found[1] == "" || count != 799 {
			t.Errorf("the index gives %q, and the summaries count %d", found, count)
		}
		if previous := Must(server.Info(t.Context())).Previous; len(previous) != 1 || previous[0].Handover == "" {
			t.Errorf("the earlier names are %+v", previous)
		}
	})
}

func TestRepairOfAForkKeepsBothSidesAndLowersNoIndexOrTime(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		fill(t, s, made(0, 250))
		failOver := s.Keep(tables...)
		fill(t, s, made(250, 270))
		server, mirror := reader(s), mirrorOf(t, s)
		mirrored := entries(t, server)
		failOver()
		fill(t, s, made(1000, 1300))
		grown := entries(t, reader(s))
		_, err := reader(s).Compare(t.Context(), mirror)
		Refused(t, err, acl.IntegrityFailure, "its mirror has", "ledger repair")

		plan := repair(t, s, mirror)
		after := entries(t, server)
		if !slices.Equal(after[:len(mirrored)], mirrored) || plan.Moved != 300 || plan.Lost != 0 || !plan.Rewound {
			t.Fatalf("found %+v", plan.Findings)
		}
		for was, e := range grown {
			if index := slices.IndexFunc(after, func(other ledger.Entry) bool { return other.Signature == e.Signature }); e.Sig != "" && (index < was || after[index].At < e.At) {
				t.Fatalf("entry %d became entry %d", was, index)
			}
		}
		if !slices.IsSortedFunc(after, func(a, b ledger.Entry) int { return strings.Compare(a.At, b.At) }) {
			t.Error("the times go back")
		}
	})
}

func TestRepairWithNoHeadTakesNoEntryThatNothingProves(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		fill(t, s, made(0, 300))
		mirror, mirrored := mirrorOf(t, s), entries(t, reader(s))
		fill(t, s, made(300, 310))
		s.SQL(`DELETE FROM ledger`)
		if plan := repair(t, s, mirror); !plan.Rewound || !slices.Equal(entries(t, reader(s)), mirrored) {
			t.Fatalf("found %+v", plan.Findings)
		}
	})
}

func TestSavedRepairCannotBePutInLaterToHideEntries(t *testing.T) {
	t.Parallel()
	s := New(t, instance.Config{DataDir: t.TempDir()})
	fill(t, s, made(0, 300))
	server, undo := reader(s), s.Keep(tables...)
	edit("ledger_entries", "entries", "first_index = 256", flip(100))(t, s)
	repair(t, s, nil)
	replay := s.Keep(tables...)
	undo()
	s.Advance(time.Second)
	fill(t, s, made(300, 310))
	Must(server.Checkpoint(t.Context()))
	replay()
	_, err := server.Checkpoint(t.Context())
	Refused(t, err, acl.IntegrityFailure, "was replaced")

	// Nor does a server that has followed a repair go back.
	follower := reader(s)
	Must(follower.Checkpoint(t.Context()))
	undo()
	_, err = follower.Checkpoint(t.Context())
	Refused(t, err, acl.IntegrityFailure, "was replaced")
}
