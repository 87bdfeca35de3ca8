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
	return matches(l.reader(ctx), except)
}

func matches(read reader, except []wire.Exception) (map[Match]int64, error) {
	digests, actors := splitExceptions(except)
	first := map[Match]int64{}
	known := map[wire.Exception][]term{} // of the actor's entries by the keys that have been found
	add := func(s Listed) error {
		for _, e := range except {
			if !e.Matches(s.Index, s.Actor, s.SHA256) {
				continue
			}
			match := Match{s.Project, s.KeyID, e}
			if index, found := first[match]; !found || s.Index < index {
				first[match] = s.Index
				known[e] = append(known[e], selector{project: s.Project, keyID: s.KeyID, actor: s.Actor}.term())
			}
		}
		return nil
	}
	hasNoNewKey := func(s *summary) bool {
		return !slices.ContainsFunc(actors, func(e wire.Exception) bool {
			return e.From < s.to() && s.count(selector{actor: e.Actor}.term()) > s.count(known[e]...)
		})
	}
	if len(actors) > 0 {
		w := walk{to: toEnd, of: typeSnapshot, settle: hasNoNewKey, visit: each(add)}
		if err := w.run(read); err != nil {
			return nil, err
		}
	}
	return first, read.eachOf(digests, 0, toEnd, add)
}

func splitExceptions(list []wire.Exception) (digests []string, actors []wire.Exception) {
	for _, e := range list {
		if e.SHA256 != "" {
			digests = append(digests, e.SHA256)
		} else {
			actors = append(actors, e)
		}
	}
	return digests, actors
}

// StrayCopies returns the queue's copies that would stand although what they copy does not, if a project had these
// keys. It leaves out a copy whose snapshot was also signed anew with the same key.
func (l *Ledger) StrayCopies(ctx context.Context, project string, keys Keys) ([]Listed, error) {
	read, strays, wanted := l.reader(ctx), map[string]Listed{}, selector{project: project, copies: true}
	w := walk{to: toEnd, of: typeSnapshot, settle: wanted.isAbsent(), visit: func(v *view, entries []Listed) error {
		copies := slices.DeleteFunc(entries, func(s Listed) bool { return !wanted.matches(&s.Entry) || !keys.hold(s) })
		var sigs []string
		for _, c := range copies {
			sigs = append(sigs, c.CopyOf)
		}
		originals, err := v.bestEntries(project, sigs, keys)
		for _, c := range copies {
			if originals[c.CopyOf].Standing == Voided {
				strays[c.Sig] = c
			}
		}
		return err
	}}
	if err := w.run(read); err != nil {
		return nil, err
	}
	var digests []string
	for _, s := range strays {
		digests = append(digests, s.SHA256)
	}
	err := read.eachOf(digests, 0, toEnd, func(s Listed) error {
		if s.Project == project && s.CopyOf == "" && keys.hold(s) {
			delete(strays, s.Sig)
		}
		return nil
	})
	return slices.Collect(maps.Values(strays)), err
}
