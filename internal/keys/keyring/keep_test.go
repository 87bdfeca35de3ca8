package keyring_test

import (
	"cmp"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/wire"
)

func revokeKeeping(t *testing.T, r keyring.Ring, id string, kept *keyring.Kept, now string) (keyring.Outcome, error) {
	t.Helper()
	o, err := r.Revoke(id, "stolen", at(now), false)
	if err != nil {
		t.Fatal(err)
	}
	return o.Keep(id, keyring.Keeping{Kept: kept}, at(now))
}

func TestKeptIsSetMovedAndClearedForEveryIDOfAKey(t *testing.T) {
	r := ring("A 1d 100d", "B 100d 500d", "C 2d 50d")
	r.Keys[2].Public = r.Keys[0].Public
	early, late := &keyring.Kept{Until: at("10d"), Size: 3}, &keyring.Kept{Until: at("200d"), Size: 9}
	for _, step := range []struct {
		id      string
		kept    *keyring.Kept
		changes int
	}{{"A", early, 4}, {"C", late, 2}, {"A", nil, 2}} {
		o, err := revokeKeeping(t, r, step.id, step.kept, "200d")
		if err != nil || len(o.Changes) != step.changes {
			t.Fatalf("%+v: changes %v (%v)", step, o.Changes, err)
		}
		r = o.Ring
		if !r.Keys[0].Kept.Equal(step.kept) || !r.Keys[2].Kept.Equal(step.kept) || r.Keys[1].Kept != nil {
			t.Fatalf("%+v: the keys keep %v, %v and %v", step, r.Keys[0].Kept, r.Keys[1].Kept, r.Keys[2].Kept)
		}
	}
	if _, err := (keyring.Outcome{Ring: r}).Keep("B", keyring.Keeping{Kept: early}, at("300d")); err == nil {
		t.Error("a key that is not revoked has its past kept")
	}
}

func TestKeptIsCarriedOverFromAList(t *testing.T) {
	backedUp := ring("A 1d 100d", "B 100d 500d")
	kept := &keyring.Kept{Until: at("10d"), Size: 3, Root: [32]byte{1}}
	latest, _ := revokeKeeping(t, backedUp, "A", kept, "200d")
	moved, _ := revokeKeeping(t, backedUp, "A", &keyring.Kept{Until: at("20d"), Size: 5}, "200d")
	list := listOf(latest.Ring)

	adopted, adoptErr := keyring.Adopt("void", keyring.DefaultPolicy(), list, "B", at("300d"))
	revoked, revokeErr := merge(backedUp, list, at("300d"))
	narrowed, _, narrowErr := moved.Ring.Merge([]keyring.List{{Keys: list, Newer: true}}, at("300d"))
	if err := errors.Join(adoptErr, revokeErr, narrowErr); err != nil {
		t.Fatal(err)
	}
	for name, o := range map[string]keyring.Outcome{"adopted": adopted, "revoked": revoked, "narrowed": narrowed} {
		if key, _ := o.Ring.Find("A"); !key.Kept.Equal(kept) {
			t.Errorf("%s: the key keeps %v", name, key.Kept)
		}
	}
}

func TestListNeverTakesBackAnExceptionOrANarrowing(t *testing.T) {
	tree := func(size int64) *keyring.Kept { return &keyring.Kept{Until: at("10d"), Size: size} }
	keeping := func(k keyring.Keeping) keyring.Ring {
		o, _ := revokeKeeping(t, ring("A 1d 100d", "B 100d 500d"), "A", nil, "200d")
		o, _ = o.Keep("A", k, at("200d"))
		return o.Ring
	}
	thief, other := wire.Exception{Actor: "tok_a", From: 4}, wire.Exception{Actor: "tok_b", From: 2}
	withdrawn := keyring.Keeping{Kept: tree(4), Later: tree(9), Except: []wire.Exception{thief}}
	for name, c := range map[string]struct{ stored, listed, want keyring.Keeping }{
		"older, wider list": {keyring.Keeping{Kept: tree(3)}, keyring.Keeping{Kept: tree(9)}, keyring.Keeping{Kept: tree(3)}},
		"list from before":  {withdrawn, keyring.Keeping{Kept: tree(9)}, withdrawn},
		"list from after":   {keyring.Keeping{Kept: tree(9)}, withdrawn, withdrawn},
		"each has an exception": {withdrawn, keyring.Keeping{Kept: tree(2), Later: tree(9), Except: []wire.Exception{other}},
			keyring.Keeping{Kept: tree(2), Later: tree(9), Except: []wire.Exception{thief, other}}},
	} {
		o, err := merge(keeping(c.stored), listOf(keeping(c.listed)), at("300d"))
		if key, _ := o.Ring.Find("A"); err != nil || !key.Equal(c.want) {
			t.Errorf("%s: the key keeps %+v (%v)", name, key.Keeping, err)
		}
	}
}

func TestTreeIsTakenOnlyFromAListThatIsShownToBeNewer(t *testing.T) {
	const trusted = -1
	// stage is a ring whose first key keeps a tree of a size. Each further key shows that it is later.
	stage := func(size int64, more ...string) keyring.Ring {
		r := ring(append([]string{"A 1d 100d", "B 100d 500d"}, more...)...)
		if size == trusted {
			return r
		}
		var kept *keyring.Kept
		if size > 0 {
			kept = &keyring.Kept{Until: at("10d"), Size: size}
		}
		o, _ := revokeKeeping(t, r, "A", kept, "200d")
		return o.Ring
	}
	const later = "C 500d 900d"
	for name, c := range map[string]struct {
		backup   keyring.Ring
		lists    []keyring.Ring
		keeps    int64
		disputes int
	}{
		"saved before a narrowing": {stage(3), []keyring.Ring{stage(9)}, 3, 1},
		"saved before keeping":     {stage(9), []keyring.Ring{stage(0)}, 9, 1},
		"shown to be older":        {stage(9, later), []keyring.Ring{stage(0)}, 9, 0},
		"newer and narrower":       {stage(9), []keyring.Ring{stage(3, later)}, 3, 0},
		"newer and wider":          {stage(3), []keyring.Ring{stage(9, later)}, 9, 0},
		"the later of two newer":   {stage(trusted), []keyring.Ring{stage(0), stage(9, later), stage(trusted)}, 9, 0},
		"two newer, in no order":   {stage(trusted), []keyring.Ring{stage(9), stage(3)}, 3, 1},
		"neither older nor newer":  {stage(trusted, later), []keyring.Ring{stage(9)}, 0, 1},
		"an older beside a newer":  {stage(3), []keyring.Ring{stage(9), stage(2, later)}, 2, 0},
	} {
		var lists []keyring.List
		for _, r := range c.lists {
			lists = append(lists, keyring.List{Keys: listOf(r)})
		}
		for range 2 {
			slices.Reverse(lists)
			o, disputes, err := c.backup.Merge(lists, at("300d"))
			key, _ := o.Ring.Find("A")
			if keeps := cmp.Or(key.Tree(), &keyring.Kept{}).Size; err != nil || key.RevokedAt.IsZero() || keeps != c.keeps || len(disputes) != c.disputes {
				t.Errorf("%s: the key is %+v and keeps %d, with the disputes %v (%v)", name, key, keeps, disputes, err)
			}
		}
	}
}

func TestOnlyAKeepingThatBringsSignaturesBackIsMore(t *testing.T) {
	t.Parallel()
	tree := func(second, size int64) *keyring.Kept { return &keyring.Kept{Until: time.Unix(second, 0), Size: size} }
	actor := func(from int64) []wire.Exception { return []wire.Exception{{Actor: "tok_1", From: from}} }
	type keeping = keyring.Keeping
	for name, c := range map[string]struct {
		before, after keeping
		more          bool
	}{
		"a first tree":                   {keeping{}, keeping{Kept: tree(1, 5)}, true},
		"a later tree":                   {keeping{Kept: tree(1, 5)}, keeping{Kept: tree(2, 9)}, true},
		"an exception undone":            {keeping{Later: tree(1, 5), Except: actor(2)}, keeping{Kept: tree(1, 5)}, true},
		"an exception from earlier":      {keeping{Later: tree(1, 5), Except: actor(2)}, keeping{Later: tree(1, 5), Except: actor(1)}, false},
		"an earlier tree":                {keeping{Kept: tree(2, 9)}, keeping{Kept: tree(1, 5)}, false},
		"nothing":                        {keeping{Kept: tree(1, 5)}, keeping{}, false},
		"a tree that is finished":        {keeping{Kept: tree(1, 5), Unfinished: true}, keeping{Kept: tree(2, 9)}, false},
		"late entries for the same time": {keeping{Kept: tree(1, 5)}, keeping{Kept: tree(1, 9)}, false},
	} {
		if c.after.MoreThan(c.before) != c.more {
			t.Errorf("%s: want %v", name, c.more)
		}
	}
}
