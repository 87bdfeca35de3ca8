package ledger

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"sort"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// selector picks signatures. An empty field matches any.
type selector struct {
	project, keyID, actor string
	copies                bool // only the queue's copies; it goes with a project alone
}

func (s selector) matches(e *Entry) bool {
	is := func(wanted, value string) bool { return wanted == "" || wanted == value }
	return e.Type == typeSnapshot && is(s.project, e.Project) && is(s.keyID, e.KeyID) && is(s.actor, e.Actor) && (!s.copies || e.CopyOf != "")
}

// term stands for a selector in summaries. Two selectors that shared one would only slow a search, or raise a count.
type term uint64

func (s selector) term() term {
	text := s.project + "\x00" + s.keyID + "\x00" + s.actor
	if s.copies {
		text += "\x00copies"
	}
	sum := sha256.Sum256([]byte(text))
	return term(binary.BigEndian.Uint64(sum[:]))
}

// isAbsent returns a test of whether a span has no entry that the selector matches.
func (s selector) isAbsent() func(*summary) bool {
	t := s.term()
	return func(of *summary) bool { return of.count(t) == 0 }
}

// span is a subtree of the ledger: a bundle at level 0, and above that 16 spans of the level below.
type span struct{ level, number int64 }

const (
	spanHeight = 4
	spanParts  = 1 << spanHeight
)

// wholeSpan has room for 2⁴⁰ entries, as the index has.
var wholeSpan = span{level: 8}

func (p span) height() int  { return tileHeight + spanHeight*int(p.level) }
func (p span) from() int64  { return p.number << p.height() }
func (p span) to() int64    { return (p.number + 1) << p.height() }
func (p span) parent() span { return span{p.level + 1, p.number / spanParts} }

func (p span) parts() (parts []span) {
	for i := range int64(spanParts) {
		parts = append(parts, span{p.level - 1, p.number*spanParts + i})
	}
	return parts
}

// completedBy returns the spans that end with a bundle, lowest first.
func completedBy(number int64) (spans []span) {
	for p := (span{0, number}); p.to() == (number+1)*tileWidth; p = p.parent() {
		spans = append(spans, p)
	}
	return spans
}

// summary counts the signatures in a full span.
type summary struct {
	span
	hash            []byte // of the span in the tree, so that a summary of other entries cannot stand in for it
	firstAt, lastAt string // the times of the first and last entries
	terms           []byte // for each selector that matches an entry, in order: the term and the count, of 8 bytes each
}

const pairSize = 16

var summaries = seal.NewTable("ledger_summaries", 2, func(s *summary) []seal.Column {
	return []seal.Column{
		seal.Col("level", &s.level), seal.Col("number", &s.number), seal.Col("hash", &s.hash),
		seal.Col("first_at", &s.firstAt), seal.Col("last_at", &s.lastAt), seal.Col("terms", &s.terms),
	}
})

func (s *summary) pairs() int { return len(s.terms) / pairSize }

func (s *summary) pair(i int) (term, int64) {
	pair := s.terms[i*pairSize:]
	return term(binary.BigEndian.Uint64(pair)), int64(binary.BigEndian.Uint64(pair[8:]))
}

// count returns how many entries have one of some terms.
func (s *summary) count(terms ...term) (total int64) {
	for _, wanted := range terms {
		i, found := sort.Find(s.pairs(), func(i int) int {
			t, _ := s.pair(i)
			return cmp.Compare(wanted, t)
		})
		if found {
			_, n := s.pair(i)
			total += n
		}
	}
	return total
}

var anySignature = selector{}.term()

func (s *summary) hasOnlySignatures() bool { return s.count(anySignature) == s.to()-s.from() }

// summary returns that of a full span, or nil if it is not stored or fails its check.
func (v *view) summary(p span) (*summary, error) {
	if _, asked := v.summaries[p]; !asked {
		if err := v.readSummaries(p.parent()); err != nil {
			return nil, err
		}
	}
	s := v.summaries[p]
	hash, err := v.spanHash(p)
	if err != nil || s == nil || !bytes.Equal(s.hash, hash) {
		return nil, err
	}
	return s, nil
}

// readSummaries reads those of a span's parts in one query. It leaves in place those that the view has made.
func (v *view) readSummaries(parent span) error {
	parts, stored := parent.parts(), map[span]*summary{}
	err := summaries.EachGood(v.tx, func(s *summary) { stored[s.span] = s },
		`WHERE level = $1 AND number >= $2 AND number <= $3`, parts[0].level, parts[0].number, parts[spanParts-1].number)
	for _, p := range parts {
		v.summaries[p] = cmp.Or(v.summaries[p], stored[p])
	}
	return err
}

func (v *view) spanHash(p span) ([]byte, error) {
	hashes, err := v.ReadHashes([]int64{tlog.StoredHashIndex(p.height(), p.number)})
	if err != nil {
		return nil, err
	}
	return hashes[0][:], nil
}

// lacking returns those of some full spans that have no summary.
func (v *view) lacking(spans []span) (lacking []span, err error) {
	for _, p := range spans {
		s, err := v.summary(p)
		if err != nil {
			return nil, err
		}
		if s == nil {
			lacking = append(lacking, p)
		}
	}
	return lacking, nil
}

// summarize makes the summary of a span. It returns nil if the tree lacks some of that, or a part has no summary.
func (v *view) summarize(p span) (*summary, error) {
	switch {
	case p.to() > v.head.size:
		return nil, nil
	case p.level > 0:
		return v.summarizeParts(p)
	}
	leaves, err := v.leaves(p.number)
	if err != nil {
		return nil, err
	}
	return v.summarizeBundle(p.number, leaves)
}

// summarizeParts makes a summary by adding up those of the span's parts. It returns nil if one of them has none.
func (v *view) summarizeParts(p span) (*summary, error) {
	parts, counts := p.parts(), map[term]int64{}
	if lacking, err := v.lacking(parts); err != nil || len(lacking) > 0 {
		return nil, err
	}
	for _, part := range parts {
		for i := range v.summaries[part].pairs() {
			t, n := v.summaries[part].pair(i)
			counts[t] += n
		}
	}
	return v.newSummary(p, v.summaries[parts[0]].firstAt, v.summaries[parts[spanParts-1]].lastAt, counts)
}

// summarizeBundle makes a summary from the entries of a full bundle.
func (v *view) summarizeBundle(number int64, leaves []leaf) (*summary, error) {
	counts, signers := map[term]int64{}, map[selector]int64{}
	for i := range leaves {
		e := &leaves[i].Entry
		if e.Type == typeSnapshot {
			signers[selector{project: e.Project, keyID: e.KeyID, actor: e.Actor}]++
		}
		if e.CopyOf != "" {
			counts[selector{project: e.Project, copies: true}.term()]++
		}
	}
	for signer, count := range signers {
		for _, project := range []string{"", signer.project} {
			for _, keyID := range []string{"", signer.keyID} {
				for _, actor := range []string{"", signer.actor} {
					counts[selector{project: project, keyID: keyID, actor: actor}.term()] += count
				}
			}
		}
	}
	return v.newSummary(span{0, number}, leaves[0].At, leaves[tileWidth-1].At, counts)
}

func (v *view) newSummary(p span, firstAt, lastAt string, counts map[term]int64) (*summary, error) {
	hash, err := v.spanHash(p)
	if err != nil {
		return nil, err
	}
	s := &summary{span: p, hash: hash, firstAt: firstAt, lastAt: lastAt, terms: []byte{}}
	for _, t := range slices.Sorted(maps.Keys(counts)) {
		s.terms = binary.BigEndian.AppendUint64(s.terms, uint64(t))
		s.terms = binary.BigEndian.AppendUint64(s.terms, uint64(counts[t]))
	}
	v.summaries[p] = s
	return s, nil
}
