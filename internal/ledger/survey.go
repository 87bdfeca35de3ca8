package ledger

import (
	"context"
	"slices"

	"github.com/voidkeys/voidkeys/internal/wire"
)

// maxAlsoSigned is the most entries that a Survey lists.
const maxAlsoSigned = 100

// Survey is what a kept tree makes of one key's entries. Each is counted by the standing of its signature.
type Survey struct {
	KeptSignatures   int64   `json:"keptSignatures"`
	VoidedSignatures int64   `json:"voidedSignatures"`
	LastKept         *Listed `json:"lastKept,omitzero"`
	FirstVoided      *Listed `json:"firstVoided,omitzero"`
	// Rescued counts those of KeptSignatures that would be void, had their snapshot not been signed another time.
	Rescued int64 `json:"rescuedSignatures,omitzero"`
	// AlsoSigned has the first entries by which those stand.
	AlsoSigned []Listed `json:"alsoSigned,omitempty"`
}

// Survey counts the entries of a key, which may have several ids, as if it kept a tree. It reads only the
// bundles whose summaries leave a doubt.
func (l *Ledger) Survey(ctx context.Context, project string, keyIDs []string, tree wire.KeptTree) (Survey, error) {
	size, err := l.end(ctx)
	if err != nil {
		return Survey{}, err
	}
	s := &surveyor{
		ledger: l, size: size, project: project, keyIDs: keyIDs, tree: tree, exceptions: newExceptions(tree.Except),
		terms: map[string][]term{}, falling: map[int64]bool{}, standsBy: map[string]Listed{},
	}
	for _, step := range []func(context.Context) error{s.count, s.rescue, s.findEnds} {
		if err := step(ctx); err != nil {
			return Survey{}, err
		}
	}
	return s.Survey, nil
}

type surveyor struct {
	Survey
	ledger  *Ledger
	size    int64
	project string
	keyIDs  []string
	tree    wire.KeptTree
	exceptions

	terms    map[string][]term // of the key's entries by an actor, or by any for ""
	falling  map[int64]bool    // the bundles with an entry that does not stand by itself
	spared   bool              // some bundle has entries of the key, and none that falls
	lastKept int64             // the last bundle with one that does
	standsBy map[string]Listed // for signatures that may have several entries, the first that stands
}

func (s *surveyor) countBy(o outline, actor string) int64 {
	if s.terms[actor] == nil {
		for _, id := range s.keyIDs {
			s.terms[actor] = append(s.terms[actor], selector{project: s.project, keyID: id, actor: actor}.term())
		}
	}
	return o.signers.sum(s.terms[actor])
}

// split reads the key's entries in a bundle, and sets apart those that do not stand by themselves.
func (s *surveyor) split(o outline) (held, fallen []Listed, err error) {
	signatures, err := o.signatures()
	for _, e := range signatures {
		switch {
		case e.Project != s.project || !slices.Contains(s.keyIDs, e.KeyID):
		case s.tree.Holds(e.Index, e.Actor, e.SHA256):
			e.Standing = StillKept
			held = append(held, e)
		default:
			e.Standing = Voided
			fallen = append(fallen, e)
		}
	}
	return held, fallen, err
}

// count takes each entry by itself.
func (s *surveyor) count(ctx context.Context) error {
	return s.ledger.walk(ctx, 0, s.size, len(s.snapshots) > 0, func(o outline) error {
		all := s.countBy(o, "")
		if all == 0 {
			return nil
		}
		voided, known := s.voidedBySummary(o, all)
		if !known {
			held, fallen, err := s.split(o)
			if err != nil {
				return err
			}
			all, voided = int64(len(held)+len(fallen)), int64(len(fallen))
		}
		s.KeptSignatures += all - voided
		s.VoidedSignatures += voided
		if voided > 0 {
			s.falling[o.number] = true
		} else {
			s.spared = true
		}
		if voided < all {
			s.lastKept = o.number
		}
		return nil
	})
}

// voidedBySummary cannot tell for a bundle that has a withdrawn snapshot, or in which the tree ends or an exception begins.
func (s *surveyor) voidedBySummary(o outline, all int64) (voided int64, known bool) {
	if o.from >= s.tree.Size {
		return all, o.whole()
	}
	known = o.whole() && o.to <= s.tree.Size && !o.snapshots.hasAny(s.snapshots)
	for _, e := range s.actors {
		if n := s.countBy(o, e.Actor); n > 0 && e.From < o.to {
			voided += n
			known = known && e.From <= o.from
		}
	}
	return voided, known
}

// rescue counts as kept the fallen entries whose signature has another that stands.
func (s *surveyor) rescue(ctx context.Context) error {
	if s.KeptSignatures == 0 || s.VoidedSignatures == 0 {
		return nil
	}
	repeated, err := s.repeatedSnapshots(ctx)
	if err != nil || len(repeated) == 0 {
		return err
	}
	isRepeated := func(e Listed) bool { return repeated[selector{sha256: e.SHA256}.term()] }
	falls := map[string]int64{}
	var order []string
	err = s.ledger.walk(ctx, 0, s.size, true, func(o outline) error {
		if s.countBy(o, "") == 0 || !o.snapshots.hasAny(repeated) {
			return nil
		}
		held, fallen, err := s.split(o)
		for _, e := range held {
			if _, found := s.standsBy[e.Sig]; !found && isRepeated(e) {
				s.standsBy[e.Sig] = e
				order = append(order, e.Sig)
			}
		}
		for _, e := range fallen {
			if isRepeated(e) {
				falls[e.Sig]++
			}
		}
		return err
	})
	for _, sig := range order {
		s.Rescued += falls[sig]
		if falls[sig] > 0 && len(s.AlsoSigned) < maxAlsoSigned {
			s.AlsoSigned = append(s.AlsoSigned, s.standsBy[sig])
		}
	}
	s.KeptSignatures += s.Rescued
	s.VoidedSignatures -= s.Rescued
	return err
}

// repeatedSnapshots returns the snapshots that were signed more than once, and at least once in a bundle with a fallen entry.
func (s *surveyor) repeatedSnapshots(ctx context.Context) (map[term]bool, error) {
	repeated := map[term]bool{}
	var suspects []uint64 // sorted, since a map of a million takes several times as long
	err := s.ledger.walk(ctx, 0, s.size, true, func(o outline) error {
		if !s.falling[o.number] {
			return nil
		}
		for t, n := range o.snapshots.all {
			suspects = append(suspects, t.number())
			if n > 1 {
				repeated[t] = true
			}
		}
		return nil
	})
	slices.Sort(suspects)
	for i := 1; i < len(suspects); i++ {
		if suspects[i] == suspects[i-1] {
			repeated[termOf(suspects[i])] = true
		}
	}
	if err != nil || !s.spared {
		return repeated, err
	}
	return repeated, s.ledger.walk(ctx, 0, s.size, true, func(o outline) error {
		if s.falling[o.number] || s.countBy(o, "") == 0 {
			return nil
		}
		for t := range o.snapshots.all {
			if _, found := slices.BinarySearch(suspects, t.number()); found {
				repeated[t] = true
			}
		}
		return nil
	})
}

func (s *surveyor) findEnds(ctx context.Context) (err error) {
	if s.KeptSignatures > 0 {
		err = s.ledger.walk(ctx, s.lastKept*tileWidth, s.size, false, s.findLastKept)
	}
	if s.VoidedSignatures > 0 && err == nil {
		err = s.ledger.walk(ctx, 0, s.size, false, s.findFirstVoided)
	}
	return err
}

func (s *surveyor) findLastKept(o outline) error {
	held, _, err := s.split(o)
	if err != nil {
		return err
	}
	s.LastKept = &held[len(held)-1]
	return errEnough
}

func (s *surveyor) findFirstVoided(o outline) error {
	if !s.falling[o.number] {
		return nil
	}
	_, fallen, err := s.split(o)
	for _, e := range fallen {
		if _, rescued := s.standsBy[e.Sig]; !rescued {
			s.FirstVoided = &e
			return errEnough
		}
	}
	return err
}
