package evidencetest

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/archive/evidence"
)

// Alteration is a file of evidence after one change. Under a pinned ledger key, no verifier may pass a snapshot by it
// that the original refuses, or give another date for a signature, or a later one up to which revocations are known.
type Alteration struct {
	Name string
	Text []byte
}

// parts is a file of evidence, taken apart.
type parts struct {
	header      evidence.Header
	checkpoints [][]byte
	lists       []evidence.List
	signed      []evidence.Signed
}

func takeApart(t testing.TB, text []byte) *parts {
	t.Helper()
	f, err := evidence.Parse(bytes.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	p := &parts{header: f.Header, checkpoints: f.Checkpoints, lists: f.Lists}
	for s, err := range f.All() {
		if err != nil {
			t.Fatal(err)
		}
		p.signed = append(p.signed, s)
	}
	return p
}

func (p *parts) text(t testing.TB) []byte {
	t.Helper()
	var text bytes.Buffer
	w := evidence.NewWriter(&text, p.header)
	for _, checkpoint := range p.checkpoints {
		w.Checkpoint(checkpoint)
	}
	for _, list := range p.lists {
		w.List(list)
	}
	for _, signed := range p.signed {
		w.Signed(signed)
	}
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	return text.Bytes()
}

// table collects the alterations of one file.
type table struct {
	t        testing.TB
	original []byte
	rows     []Alteration
}

// add makes one change to a fresh copy, unless that leaves it as it was.
func (a *table) add(name string, change func(*parts)) {
	p := takeApart(a.t, a.original)
	change(p)
	if text := p.text(a.t); !bytes.Equal(text, a.original) {
		a.rows = append(a.rows, Alteration{name, text})
	}
}

// Alterations alters or drops each part of a file in turn, and swaps in the parts of each donor and of a forgery.
// The donors, by their names, are other files that know no more than this one.
func Alterations(t testing.TB, original []byte, donors map[string][]byte) []Alteration {
	t.Helper()
	p := takeApart(t, original)
	a := &table{t: t, original: p.text(t)}
	a.alterHeader(p.header)
	for i, checkpoint := range p.checkpoints {
		a.alterCheckpoint(i, checkpoint)
	}
	for i, list := range p.lists {
		a.alterList(i, list)
	}
	for i, signed := range p.signed {
		a.alterSigned(i, signed)
	}
	for _, name := range slices.Sorted(maps.Keys(donors)) {
		a.swapIn(name, takeApart(t, donors[name]))
	}
	forged, _ := Forge(t, original, time.Now().Add(time.Minute))
	a.swapIn("a forgery", takeApart(t, forged))
	return append(a.rows, Alteration{"all is forged", forged})
}

func (a *table) alterHeader(header evidence.Header) {
	a.add("the project is changed", func(p *parts) { p.header.Project += "s" })
	a.add("the ledgers are reversed", func(p *parts) { slices.Reverse(p.header.Ledgers) })
	for i := range header.Ledgers {
		name := fmt.Sprint("ledger ", i)
		a.add(name+" is dropped", func(p *parts) { p.header.Ledgers = without(p.header.Ledgers, i) })
		a.add(name+" is renamed", func(p *parts) { p.header.Ledgers[i].Name += "s" })
		a.add(name+" loses its keys", func(p *parts) { p.header.Ledgers[i].Key, p.header.Ledgers[i].PQKey = "", "" })
		a.add(name+" loses its handover", func(p *parts) { p.header.Ledgers[i].Handover = "" })
		a.add(name+" has its handover changed", func(p *parts) {
			p.header.Ledgers[i].Handover = strings.Replace(p.header.Ledgers[i].Handover, "\nto ", "\nto x", 1)
		})
	}
}

func (a *table) alterCheckpoint(i int, checkpoint []byte) {
	name := fmt.Sprint("checkpoint ", i)
	a.add(name+" is dropped", func(p *parts) { p.checkpoints = without(p.checkpoints, i) })
	lines := slices.Collect(strings.Lines(string(checkpoint)))
	for n, line := range lines {
		a.add(fmt.Sprint(name, " loses line ", n), func(p *parts) { p.checkpoints[i] = []byte(strings.Join(without(lines, n), "")) })
		changed := slices.Clone(lines)
		changed[n] = changeAt(line, len(line)*3/4-1)
		a.add(fmt.Sprint(name, " has line ", n, " changed"), func(p *parts) { p.checkpoints[i] = []byte(strings.Join(changed, "")) })
	}
}

func (a *table) alterList(i int, list evidence.List) {
	name := fmt.Sprint("list ", i)
	a.add(name+" is dropped", func(p *parts) { p.lists = without(p.lists, i) })
	a.add(name+" loses its revocations", func(p *parts) { p.lists[i].Text = Unrevoked(a.t, list.Text) })
	a.add(name+" loses its exceptions", func(p *parts) { p.lists[i].Text = exceptions.ReplaceAllString(list.Text, `"except":[]`) })
	a.alterReceipts(name, len(list.Receipts), func(p *parts) *[]evidence.Receipt { return &p.lists[i].Receipts })
}

func (a *table) alterSigned(i int, signed evidence.Signed) {
	name := fmt.Sprint("signature ", i)
	a.add(name+" is dropped", func(p *parts) { p.signed = without(p.signed, i) })
	a.add(name+" is changed", func(p *parts) { p.signed[i].Signature.Sig = changeAt(signed.Signature.Sig, 0) })
	a.add(name+" names another key", func(p *parts) { p.signed[i].Signature.KeyID += "s" })
	a.add(name+" names another algorithm", func(p *parts) { p.signed[i].Signature.Alg = "none" })
	next := func(p *parts) evidence.Signed { return p.signed[(i+1)%len(p.signed)] }
	a.add(name+" names the next one's snapshot", func(p *parts) { p.signed[i].SHA256 = next(p).SHA256 })
	a.add(name+" names the next one's key", func(p *parts) { p.signed[i].Signature.KeyID = next(p).Signature.KeyID })
	a.add(name+" is the next one's", func(p *parts) { p.signed[i].Signature = next(p).Signature })
	a.add(name+" has the next one's receipts", func(p *parts) { p.signed[i].Receipts = next(p).Receipts })
	a.alterReceipts(name, len(signed.Receipts), func(p *parts) *[]evidence.Receipt { return &p.signed[i].Receipts })
}

var (
	exceptions = regexp.MustCompile(`"except":\[.*?\]`)
	year       = regexp.MustCompile(`"at":"\d{4}`)
	actor      = regexp.MustCompile(`"actor":"`)
)

var receiptChanges = map[string]func(*evidence.Receipt){
	"is backdated":      func(r *evidence.Receipt) { r.Entry = year.ReplaceAllString(r.Entry, `"at":"2019`) },
	"is postdated":      func(r *evidence.Receipt) { r.Entry = year.ReplaceAllString(r.Entry, `"at":"2999`) },
	"has another actor": func(r *evidence.Receipt) { r.Entry = actor.ReplaceAllString(r.Entry, `"actor":"x`) },
	"has another index": func(r *evidence.Receipt) { r.Index-- },
	"has another size":  func(r *evidence.Receipt) { r.Size++ },
	"has another root":  func(r *evidence.Receipt) { r.Root[0]++ },
	"has another hash":  func(r *evidence.Receipt) { r.Hashes[0][0]++ },
	"loses a hash":      func(r *evidence.Receipt) { r.Hashes = r.Hashes[1:] },
}

func (a *table) alterReceipts(owner string, count int, of func(*parts) *[]evidence.Receipt) {
	for i := range count {
		name := fmt.Sprint(owner, ": receipt ", i, " ")
		a.add(name+"is dropped", func(p *parts) { *of(p) = without(*of(p), i) })
		for _, how := range slices.Sorted(maps.Keys(receiptChanges)) {
			a.add(name+how, func(p *parts) { receiptChanges[how](&(*of(p))[i]) })
		}
	}
}

func (a *table) swapIn(name string, donor *parts) {
	last := donor.lists[len(donor.lists)-1]
	a.add("the header is from "+name, func(p *parts) { p.header = donor.header })
	a.add("the checkpoints are from "+name, func(p *parts) { p.checkpoints = donor.checkpoints })
	a.add("the lists are from "+name, func(p *parts) { p.lists = donor.lists })
	a.add("the signatures are from "+name, func(p *parts) { p.signed = donor.signed })
	a.add("the last list's text is from "+name, func(p *parts) { p.lists[len(p.lists)-1].Text = last.Text })
	a.add("the last list's receipts are from "+name, func(p *parts) { p.lists[len(p.lists)-1].Receipts = last.Receipts })
	a.add("the lists are from "+name+", whose checkpoints are added", func(p *parts) {
		p.lists, p.checkpoints = donor.lists, append(p.checkpoints, donor.checkpoints...)
	})
	a.add("every part of "+name+" is added", func(p *parts) {
		p.header.Ledgers = append(p.header.Ledgers, donor.header.Ledgers...)
		p.checkpoints = append(p.checkpoints, donor.checkpoints...)
		p.lists = append(p.lists, donor.lists...)
		p.signed = append(p.signed, donor.signed...)
	})
}

func without[T any](items []T, i int) []T { return slices.Concat(items[:i], items[i+1:]) }

// changeAt puts another digit at a place, which leaves a number or base64 well formed.
func changeAt(text string, i int) string {
	if i < 0 {
		return "1" + text
	}
	digit := "1"
	if text[i] == '1' {
		digit = "2"
	}
	return text[:i] + digit + text[i+1:]
}
