package ledger

import (
	"bytes"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/voidkeys/voidkeys/internal/acl"
)

// Latest, in place of a size, asks for the whole ledger.
const Latest = math.MinInt64

const (
	// MaxLookup is the most signatures in one Lookup.
	MaxLookup = 100
	// maxUnindexed is the most entries that a request reads through because the index lacks them.
	maxUnindexed = 256 * tileWidth
)

var (
	errNotRecorded = acl.Refuse(acl.NotRecorded, "the ledger has no entry for this signature in this project and tree")
	errIndexing    = acl.Refuse(acl.Busy, "the ledger's index is being built, so it cannot yet tell where this signature is; retry shortly")
)

// Receipt proves a signature, in padded standard base64, to be in the tree of a size.
// It needs no permission: only someone who holds the signature can ask.
func (l *Ledger) Receipt(ctx context.Context, project, sig string, size int64) (string, error) {
	return l.receipt(ctx, l.anonymous, project, sig, size)
}

// ReceiptForCaller is Receipt of the latest tree for a caller with a token, who does not queue behind those with none.
func (l *Ledger) ReceiptForCaller(ctx context.Context, project, sig string) (string, error) {
	return l.receipt(ctx, l.authenticated, project, sig, Latest)
}

func (l *Ledger) receipt(ctx context.Context, b bound, project, sig string, size int64) (string, error) {
	receipts, err := l.lookup(ctx, b, project, []string{sig}, size)
	switch {
	case err != nil:
		return "", err
	case receipts[0] == "":
		return "", errNotRecorded
	}
	return receipts[0], nil
}

// Lookup is Receipt for many signatures. It returns "" for each that has no entry in the tree.
func (l *Ledger) Lookup(ctx context.Context, project string, sigs []string, size int64) ([]string, error) {
	if len(sigs) > MaxLookup {
		return nil, acl.Refuse(acl.TooLarge, "a lookup takes up to %d signatures; split it", MaxLookup)
	}
	return l.lookup(ctx, l.lookups, project, sigs, size)
}

func (l *Ledger) lookup(ctx context.Context, b bound, project string, sigs []string, size int64) ([]string, error) {
	var bySig map[string]string
	err := l.readWithin(ctx, b, func(v *view) error {
		if size != Latest && (size <= 0 || size > v.head.size) {
			return nil
		}
		found, err := l.entriesToProve(v, project, sigs, size)
		if err != nil {
			return err
		}
		if size == Latest {
			size = v.head.size
		}
		bySig, err = v.prove(found, size)
		return err
	})
	receipts := make([]string, len(sigs))
	for i, sig := range sigs {
		receipts[i] = bySig[sig]
	}
	return receipts, err
}

// prove returns the receipts of some entries in the tree of a size, by their signatures.
func (v *view) prove(entries []placed, size int64) (map[string]string, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	tree, err := v.prefix(size)
	if err != nil {
		return nil, err
	}
	checkpoint, err := v.key.checkpoint(tree)
	if err != nil {
		return nil, err
	}
	receipts := make(map[string]string, len(entries))
	for _, e := range entries {
		receipts[e.Sig], err = proveEntry(v, size, e.index, e.line, checkpoint)
		if err != nil {
			return nil, err
		}
	}
	return receipts, nil
}

// placed is an entry and its place.
type placed struct {
	leaf
	index int64
}

// firstEntries returns the first entry of each signature that has one. It never misses one: if the index
// is damaged, or too far behind, it refuses.
func (v *view) firstEntries(project string, sigs []string) (found []placed, _ error) {
	if len(sigs) == 0 {
		return nil, nil
	}
	wanted := map[string]bool{}
	for _, sig := range sigs {
		wanted[sig] = true
	}
	indexed, err := v.askIndex(func(t *trie) (err error) {
		found, err = v.findIndexed(t, project, wanted)
		return err
	})
	if err != nil || len(wanted) == 0 {
		return found, err
	}
	if v.head.size-indexed > maxUnindexed {
		return nil, errIndexing
	}
	rest, err := v.findByReading(indexed, project, wanted)
	return append(found, rest...), err
}

// findIndexed takes the signatures that it finds out of wanted.
func (v *view) findIndexed(t *trie, project string, wanted map[string]bool) (found []placed, err error) {
	if len(wanted) > 1 {
		if err := t.readPaths(project, slices.Collect(maps.Keys(wanted))); err != nil {
			return nil, err
		}
	}
	places := map[int64]string{}
	for sig := range wanted {
		index, has, err := t.find(project, sig)
		if err != nil {
			return nil, err
		}
		if has {
			places[index] = sig
		}
	}
	entries, err := v.leavesAt(slices.Sorted(maps.Keys(places)))
	for _, e := range entries {
		if e.Project == project && e.Sig == places[e.index] {
			found = append(found, e)
			delete(wanted, e.Sig)
		}
	}
	return found, err
}

// findByReading is findIndexed for the entries from an index on.
func (v *view) findByReading(from int64, project string, wanted map[string]bool) (found []placed, err error) {
	err = bundles(v.bundle).each(from, v.head.size, func(index int64, line []byte) error {
		if !wanted[string(sigIn(line))] {
			return nil
		}
		l, err := parseLeaf(line)
		if err == nil && l.Type == typeSnapshot && l.Project == project {
			found = append(found, placed{l, index})
			delete(wanted, l.Sig)
		}
		if len(wanted) == 0 {
			return errEnough
		}
		return err
	})
	return found, err
}

// sigIn returns an entry's signature without parsing the rest, or nothing if it has none.
func sigIn(line []byte) []byte {
	_, rest, _ := bytes.Cut(line, []byte(`"sig":"`))
	sig, _, _ := bytes.Cut(rest, []byte(`"`))
	return sig
}
