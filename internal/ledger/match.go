package ledger

import (
	"context"
	"maps"
	"slices"

	"github.com/voidkeys/voidkeys/internal/wire"
)

// Match is a key that has entries which an exception withdraws.
type Match struct {
	Project, KeyID string
	Exception      wire.Exception
}

// Matches finds every key that some exceptions touch, in any project, with the index of the first such entry.
func (l *Ledger) Matches(ctx context.Context, except []wire.Exception) (map[Match]int64, error) {
	size, err := l.end(ctx)
	if err != nil {
		return nil, err
	}
	m := newMatcher(except)
	err = l.walk(ctx, 0, size, len(m.snapshots) > 0, m.visit)
	return m.first, err
}

// exceptions is a list of them, arranged for reading summaries.
type exceptions struct {
	list      []wire.Exception
	snapshots map[term]bool
	actors    []wire.Exception
}

func newExceptions(list []wire.Exception) exceptions {
	x := exceptions{list: list, snapshots: map[term]bool{}}
	for _, e := range list {
		if e.SHA256 != "" {
			x.snapshots[selector{sha256: e.SHA256}.term()] = true
		} else {
			x.actors = append(x.actors, e)
		}
	}
	return x
}

type matcher struct {
	exceptions
	first map[Match]int64
	known map[string][]term // for each actor, those of its entries by the keys that have been found
}

func newMatcher(except []wire.Exception) *matcher {
	return &matcher{exceptions: newExceptions(except), first: map[Match]int64{}, known: map[string][]term{}}
}

// visit reads a bundle only if it may hold a match that is new.
func (m *matcher) visit(o outline) error {
	newKey := slices.ContainsFunc(m.actors, func(e wire.Exception) bool {
		return e.From < o.to && o.signers.count(selector{actor: e.Actor}.term()) > o.signers.sum(m.known[e.Actor])
	})
	if !newKey && !o.snapshots.hasAny(m.snapshots) {
		return nil
	}
	signatures, err := o.signatures()
	for _, s := range signatures {
		for _, e := range m.list {
			if e.Matches(s.Index, s.Actor, s.SHA256) {
				m.add(Match{s.Project, s.KeyID, e}, s.Index)
			}
		}
	}
	return err
}

func (m *matcher) add(match Match, index int64) {
	if _, found := m.first[match]; found {
		return
	}
	m.first[match] = index
	if actor := match.Exception.Actor; actor != "" {
		m.known[actor] = append(m.known[actor], selector{project: match.Project, keyID: match.KeyID, actor: actor}.term())
	}
}

// StrayCopies returns the queue's copies that would stand although what they copy does not, if a project had these
// keys. It leaves out a copy whose snapshot was also signed anew with the same key.
func (l *Ledger) StrayCopies(ctx context.Context, project string, keys Keys) ([]Listed, error) {
	size, err := l.end(ctx)
	if err != nil {
		return nil, err
	}
	strays, wanted := map[string]Listed{}, selector{project: project, copies: true}
	copies := wanted.term()
	err = l.walk(ctx, 0, size, false, func(o outline) error {
		if o.signers.count(copies) == 0 {
			return nil
		}
		signatures, err := o.signatures()
		if err != nil {
			return err
		}
		standing := slices.DeleteFunc(signatures, func(s Listed) bool { return !wanted.matches(&s.Entry) || !keys.hold(s) })
		return l.addStrays(o.view, project, keys, standing, strays)
	})
	if err != nil || len(strays) == 0 {
		return nil, err
	}
	err = l.walk(ctx, 0, size, true, eachEntryOf(slices.Collect(maps.Values(strays)), func(s Listed) {
		if s.CopyOf == "" && keys.hold(s) {
			delete(strays, s.Sig)
		}
	}))
	return slices.Collect(maps.Values(strays)), err
}

func (l *Ledger) addStrays(v *view, project string, keys Keys, copies []Listed, strays map[string]Listed) error {
	var sigs []string
	for _, c := range copies {
		sigs = append(sigs, c.CopyOf)
	}
	originals, err := l.bestEntries(v, project, sigs, keys)
	for _, c := range copies {
		if original, found := originals[c.CopyOf]; found && original.Standing == Voided {
			strays[c.Sig] = c
		}
	}
	return err
}
