package ledger

import (
	"context"
	"slices"

	"github.com/voidkeys/voidkeys/internal/wire"
)

const (
	// maxAlsoSigned is the most entries that a Survey lists.
	maxAlsoSigned = 100
	// fewEntries is how many entries, each in a bundle of its own, can be read in a moment.
	fewEntries = 16
	// smallLedger is the size of one whose whole index can be read in a moment.
	smallLedger = 1 << 16
)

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
	// Unchecked says that a brief survey has not looked for those, and so has counted any as void.
	Unchecked bool `json:"-"`
}

type briefly struct{}

// Briefly has surveys leave out their one step that grows with the ledger: to find, among many entries
// that fall, those whose snapshot was signed another time.
func Briefly(ctx context.Context) context.Context { return context.WithValue(ctx, briefly{}, true) }

// Survey counts the entries of a key, which may have several ids, as if it kept a tree.
func (l *Ledger) Survey(ctx context.Context, project string, keyIDs []string, tree wire.KeptTree) (Survey, error) {
	s := &surveyor{
		read: l.reader(ctx), brief: ctx.Value(briefly{}) != nil, project: project, keyIDs: keyIDs, tree: tree,
		terms: map[string][]term{}, standsBy: map[string]Listed{},
	}
	for _, step := range []func() error{s.begin, s.count, s.rescue, s.findLastKept, s.findFirstVoided} {
		if err := step(); err != nil {
			return Survey{}, err
		}
	}
	return s.Survey, nil
}

type surveyor struct {
	Survey
	read    reader
	brief   bool
	project string
	keyIDs  []string
	tree    wire.KeptTree

	size      int64
	actors    []wire.Exception
	withdrawn []int64           // the indexes of the snapshots that are excepted
	terms     map[string][]term // of the key's entries by an actor, or by any for ""
	standsBy  map[string]Listed // for signatures that have several entries, the first that stands
}

func (s *surveyor) begin() error {
	err := s.read(func(v *view) error {
		s.size = v.head.size
		return nil
	})
	var digests []string
	if digests, s.actors = splitExceptions(s.tree.Except); err == nil {
		s.withdrawn, err = s.read.placesOf(digests, 0, s.size)
	}
	return err
}

// judge returns the standing that an entry has by itself, or "" if it is not the key's.
func (s *surveyor) judge(e Listed) Standing {
	switch {
	case e.Project != s.project || !slices.Contains(s.keyIDs, e.KeyID):
		return ""
	case s.tree.Holds(e.Index, e.Actor, e.SHA256):
		return StillKept
	}
	return Voided
}

func (s *surveyor) countBy(of *summary, actor string) int64 {
	if s.terms[actor] == nil {
		for _, id := range s.keyIDs {
			s.terms[actor] = append(s.terms[actor], selector{project: s.project, keyID: id, actor: actor}.term())
		}
	}
	return of.count(s.terms[actor]...)
}

// judgeSpan counts what judge would say of a span's entries. It cannot tell for one that has a withdrawn snapshot,
// or in which the tree ends or an exception begins.
func (s *surveyor) judgeSpan(of *summary) (counts map[Standing]int64, known bool) {
	all := s.countBy(of, "")
	if all == 0 || of.from() >= s.tree.Size {
		return map[Standing]int64{Voided: all}, true
	}
	next, _ := slices.BinarySearch(s.withdrawn, of.from())
	known = of.to() <= s.tree.Size && (next == len(s.withdrawn) || s.withdrawn[next] >= of.to())
	var voided int64
	for _, e := range s.actors {
		if n := s.countBy(of, e.Actor); n > 0 && e.From < of.to() {
			voided += n
			known = known && e.From <= of.from()
		}
	}
	return map[Standing]int64{StillKept: all - voided, Voided: voided}, known
}

// count takes each entry by itself.
func (s *surveyor) count() error {
	total := map[Standing]int64{}
	settle := func(of *summary) bool {
		counts, known := s.judgeSpan(of)
		if known {
			total[StillKept] += counts[StillKept]
			total[Voided] += counts[Voided]
		}
		return known
	}
	w := walk{to: s.size, of: typeSnapshot, settle: settle, visit: each(func(e Listed) error {
		total[s.judge(e)]++
		return nil
	})}
	err := w.run(s.read)
	s.KeptSignatures, s.VoidedSignatures = total[StillKept], total[Voided]
	return err
}

// eachWith visits the entries that have a standing by themselves.
func (s *surveyor) eachWith(standing Standing, backward bool, visit func(Listed) error) error {
	hasNone := func(of *summary) bool {
		counts, known := s.judgeSpan(of)
		return known && counts[standing] == 0
	}
	w := walk{to: s.size, backward: backward, of: typeSnapshot, settle: hasNone, visit: each(func(e Listed) error {
		if e.Standing = s.judge(e); e.Standing != standing {
			return nil
		}
		return visit(e)
	})}
	return w.run(s.read)
}

func (s *surveyor) findLastKept() error {
	return s.eachWith(StillKept, true, func(e Listed) error {
		s.LastKept = &e
		return errEnough
	})
}

func (s *surveyor) findFirstVoided() error {
	return s.eachWith(Voided, false, func(e Listed) error {
		if _, rescued := s.standsBy[e.Sig]; rescued {
			return nil
		}
		s.FirstVoided = &e
		return errEnough
	})
}

// rescue counts as kept the fallen entries whose signature has another that stands.
func (s *surveyor) rescue() error {
	if s.KeptSignatures == 0 || s.VoidedSignatures == 0 {
		return nil
	}
	indexes, err := s.suspects()
	bundles := slices.CompactFunc(slices.Clone(indexes), func(a, b int64) bool { return a/tileWidth == b/tileWidth })
	if s.Unchecked = s.Unchecked || s.brief && len(bundles) > 2*fewEntries; s.Unchecked || err != nil {
		return err
	}
	falls := map[string]int64{}
	var order []string
	err = s.read.eachAt(indexes, func(e Listed) error {
		_, stands := s.standsBy[e.Sig]
		if e.Standing = s.judge(e); e.Standing == Voided {
			falls[e.Sig]++
		} else if e.Standing == StillKept && !stands {
			s.standsBy[e.Sig], order = e, append(order, e.Sig)
		}
		return nil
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

// suspects returns, in order, the indexes of every snapshot that may have both an entry that falls and one that stands.
func (s *surveyor) suspects() (indexes []int64, err error) {
	few := s.VoidedSignatures <= fewEntries
	if s.Unchecked = s.brief && !few && s.size > smallLedger; s.Unchecked {
		return nil, nil
	}
	var digests []string
	var firstFallen int64
	err = s.eachWith(Voided, false, func(e Listed) error {
		if digests, firstFallen = append(digests, e.SHA256), e.Index; !few {
			return errEnough
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case few:
		return s.read.placesOf(digests, 0, s.size)
	}
	return s.read.repeats(firstFallen, s.size)
}
