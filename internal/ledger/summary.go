package ledger

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// selector picks signatures. An empty field matches any.
type selector struct {
	project, keyID, actor string
	sha256                string // the whole digest, or a start of it that is as long as a term
	copies                bool   // only the queue's copies; it goes with a project alone
}

func (s selector) matches(e *Entry) bool {
	is := func(wanted, value string) bool { return wanted == "" || wanted == value }
	return e.Type == typeSnapshot && is(s.project, e.Project) && is(s.keyID, e.KeyID) && is(s.actor, e.Actor) &&
		strings.HasPrefix(e.SHA256, s.sha256) && (!s.copies || e.CopyOf != "")
}

// term stands for a selector in summaries. Two selectors that shared one would only slow a search, or
// raise a count.
type term [6]byte

// term is the start of a hash. A snapshot's digest is one already, and is so rare that it needs no help
// from the other fields.
func (s selector) term() (t term) {
	if len(s.sha256) >= 2*len(t) {
		_, _ = hex.Decode(t[:], []byte(s.sha256[:2*len(t)])) // what is not hex matches no entry either
		return t
	}
	text := s.project + "\x00" + s.keyID + "\x00" + s.actor
	if s.copies {
		text += "\x00copies"
	}
	sum := sha256.Sum256([]byte(text))
	return term(sum[:])
}

// number is the term in a form that sorts quickly.
func (t term) number() uint64 {
	return uint64(binary.BigEndian.Uint32(t[:4]))<<16 | uint64(binary.BigEndian.Uint16(t[4:]))
}

func termOf(number uint64) term { return term(binary.BigEndian.AppendUint64(nil, number)[2:]) }

// A bundle has a summary of each kind, so that counting by key or actor need not read a term for every snapshot.
const (
	ofSigners   = "signers"
	ofSnapshots = "snapshots"
)

// kind returns the kind of summary that has the selector's term.
func (s selector) kind() string {
	if s.sha256 != "" {
		return ofSnapshots
	}
	return ofSigners
}

// summary says what a full bundle holds, in at most a fortieth of its size. For each selector of its kind that matches
// any of the entries it has the term, in order, and then a byte: one less than the number of those entries.
type summary struct {
	number          int64
	kind            string
	firstAt, lastAt string // the times of the first and last entries
	terms           []byte
}

var summaries = seal.NewTable("ledger_summaries", 2, func(s *summary) []seal.Column {
	return []seal.Column{
		seal.Col("number", &s.number), seal.Col("kind", &s.kind),
		seal.Col("first_at", &s.firstAt), seal.Col("last_at", &s.lastAt), seal.Col("terms", &s.terms),
	}
})

func summariesOf(number int64, leaves []leaf) []*summary {
	return []*summary{summarize(number, ofSigners, leaves), summarize(number, ofSnapshots, leaves)}
}

func summarize(number int64, kind string, leaves []leaf) *summary {
	s := &summary{number: number, kind: kind, terms: []byte{}}
	if len(leaves) > 0 {
		s.firstAt, s.lastAt = leaves[0].At, leaves[len(leaves)-1].At
	}
	countTerms := countSigners
	if kind == ofSnapshots {
		countTerms = countSnapshots
	}
	counts := countTerms(leaves)
	for _, t := range slices.SortedFunc(maps.Keys(counts), func(a, b term) int { return bytes.Compare(a[:], b[:]) }) {
		s.terms = append(append(s.terms, t[:]...), byte(counts[t]-1))
	}
	return s
}

func countSnapshots(leaves []leaf) map[term]int {
	counts := make(map[term]int, len(leaves))
	for i := range leaves {
		if e := &leaves[i].Entry; e.Type == typeSnapshot {
			counts[selector{sha256: e.SHA256}.term()]++
		}
	}
	return counts
}

func countSigners(leaves []leaf) map[term]int {
	counts, signers := map[term]int{}, map[selector]int{}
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
	return counts
}

// count returns how many of the bundle's entries have a term.
func (s *summary) count(t term) int64 {
	const size = len(t) + 1
	i, found := sort.Find(len(s.terms)/size, func(i int) int { return bytes.Compare(t[:], s.terms[i*size:][:len(t)]) })
	if !found {
		return 0
	}
	return int64(s.terms[i*size+len(t)]) + 1
}

// sum is count for several terms.
func (s *summary) sum(terms []term) (n int64) {
	for _, t := range terms {
		n += s.count(t)
	}
	return n
}

// all yields each term, and how many entries have it.
func (s *summary) all(yield func(term, int64) bool) {
	for pair := range slices.Chunk(s.terms, len(term{})+1) {
		if !yield(term(pair), int64(pair[len(term{})])+1) {
			return
		}
	}
}

// hasAny reports whether an entry has one of some terms.
func (s *summary) hasAny(terms map[term]bool) bool {
	if len(terms) == 0 {
		return false
	}
	for t := range s.all {
		if terms[t] {
			return true
		}
	}
	return false
}

// summaries returns one of a kind for each bundle from one number up to another. Where none is stored, or that
// is damaged, it is made from the entries.
func (v *view) summaries(kind string, from, to int64) ([]*summary, error) {
	full := v.head.size / tileWidth
	rows, err := summaries.Select(v.tx, `WHERE number >= $1 AND number < $2 AND kind = $3`, from, min(to, full), kind)
	if err != nil {
		return nil, err
	}
	found := make([]*summary, max(to-from, 0))
	for _, s := range seal.Good(rows) {
		found[s.number-from] = s
	}
	for i, s := range found {
		if s != nil {
			continue
		}
		number := from + int64(i)
		leaves, err := v.leaves(number)
		if err != nil {
			return nil, err
		}
		found[i] = summarize(number, kind, leaves)
		if v.lacksSummary != nil {
			v.lacksSummary(number)
		}
	}
	return found, nil
}
