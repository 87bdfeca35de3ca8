package ledger

import (
	"context"
	"slices"

	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// Standing says whether receivers still accept a signature.
type Standing string

// The standings.
const (
	Trusted   Standing = "trusted" // its key is not revoked
	StillKept Standing = "kept"    // its key is revoked, and one of its entries is among what was kept
	Voided    Standing = "void"    // its key is revoked, and none is
	Unknown   Standing = "unknown" // the project lacks its key, or that keeps a tree which this ledger lacks
)

// Stands reports whether the signature is known to be accepted.
func (s Standing) Stands() bool { return s == Trusted || s == StillKept }

// Keys is a project's keys as they are published, by id.
type Keys map[string]wire.Key

// KeyReader returns a project's keys, or none if it is absent or damaged.
type KeyReader func(tx *store.Tx, project string) (Keys, error)

// hold reports whether an entry stands by itself.
func (keys Keys) hold(s Listed) bool {
	key, found := keys[s.KeyID]
	return found && (key.RevokedAt.IsZero() || key.Tree().Holds(s.Index, s.Actor, s.SHA256))
}

// judge returns the standing that one entry gives its signature.
func (v *view) judge(keys Keys, s Listed) (Standing, error) {
	key, found := keys[s.KeyID]
	tree := key.Tree()
	switch {
	case !found:
		return Unknown, nil
	case key.RevokedAt.IsZero():
		return Trusted, nil
	case tree.Size == 0:
		return Voided, nil
	}
	ours, err := v.extends(Tree{N: tree.Size, Hash: tree.Root})
	switch {
	case !ours:
		return Unknown, err
	case keys.hold(s):
		return StillKept, nil
	}
	return Voided, nil
}

// bestEntries returns, for each signature that is recorded, the first of its entries that stands, or else its first.
func (v *view) bestEntries(project string, sigs []string, keys Keys) (map[string]Listed, error) {
	firsts, err := v.firstEntries(project, sigs)
	if err != nil {
		return nil, err
	}
	best := make(map[string]Listed, len(firsts))
	var doubtful []string // the digests of those withdrawn with their actor, so another may have signed the same bytes
	from, to := v.head.size, int64(0)
	for _, first := range firsts {
		s := Listed{Index: first.index, Entry: first.Entry}
		s.Standing, err = v.judge(keys, s)
		if err != nil {
			return nil, err
		}
		best[s.Sig] = s
		if tree := keys[s.KeyID].Tree(); s.Standing == Voided && tree.Holds(s.Index, "", s.SHA256) {
			doubtful = append(doubtful, s.SHA256)
			from, to = min(from, s.Index), max(to, tree.Size)
		}
	}
	err = reader(v.itself).eachOf(doubtful, from, to, func(s Listed) error {
		if s.Project == project && best[s.Sig].Standing == Voided && keys.hold(s) {
			s.Standing = StillKept
			best[s.Sig] = s
		}
		return nil
	})
	return best, err
}

// setStandings gives each of some entries the standing of its signature.
func (l *Ledger) setStandings(v *view, entries []Listed) error {
	byProject := map[string][]*Listed{}
	for i := range entries {
		byProject[entries[i].Project] = append(byProject[entries[i].Project], &entries[i])
	}
	for project, entries := range byProject {
		if err := l.setStandingsIn(v, project, entries); err != nil {
			return err
		}
	}
	return nil
}

func (l *Ledger) setStandingsIn(v *view, project string, entries []*Listed) error {
	keys, err := l.keys(v.tx, project)
	var voided []string
	for i := 0; i < len(entries) && err == nil; i++ {
		entries[i].Standing, err = v.judge(keys, *entries[i])
		if entries[i].Standing == Voided {
			voided = append(voided, entries[i].Sig)
		}
	}
	if err != nil {
		return err
	}
	best, err := v.bestEntries(project, voided, keys)
	for _, s := range entries {
		if s.Standing == Voided && best[s.Sig].Standing == StillKept {
			s.Standing = StillKept
		}
	}
	return err
}

// Find returns the entry by which a signature stands, or else its first. The signature is in padded standard base64.
func (l *Ledger) Find(ctx context.Context, project, sig string) (found Listed, err error) {
	err = l.readWithin(ctx, l.authenticated, func(v *view) error {
		keys, err := l.keys(v.tx, project)
		if err != nil {
			return err
		}
		best, err := v.bestEntries(project, []string{sig}, keys)
		if found = best[sig]; err == nil && len(best) == 0 {
			return errNotRecorded
		}
		return err
	})
	return found, err
}

// entriesToProve returns an entry in the tree of a size for each signature that has one. If a key keeps that tree
// with exceptions, it is one that stands, where there is one.
func (l *Ledger) entriesToProve(v *view, project string, sigs []string, size int64) ([]placed, error) {
	found, err := v.firstEntries(project, sigs)
	if size == Latest {
		return found, err
	}
	found = slices.DeleteFunc(found, func(e placed) bool { return e.index >= size })
	if err != nil || len(found) == 0 {
		return found, err
	}
	keys, err := l.keys(v.tx, project)
	if err != nil {
		return nil, err
	}
	var fallen []string
	for _, e := range found {
		if tree := keys[e.KeyID].Tree(); tree.Size == size && !tree.Holds(e.index, e.Actor, e.SHA256) {
			fallen = append(fallen, e.Sig)
		}
	}
	if len(fallen) == 0 {
		return found, nil
	}
	best, err := v.bestEntries(project, fallen, keys)
	for i := 0; i < len(found) && err == nil; i++ {
		if s, has := best[found[i].Sig]; has {
			found[i].index = s.Index
			found[i].leaf, err = v.leaf(s.Index)
		}
	}
	return found, err
}
