package ledger

import (
	"context"
	"encoding/hex"
	"errors"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
)

// auditStep is how many summaries are read under one view, of which few lead to their bundle.
const auditStep = 256

// A HeadCheck is store.FirstLacking, or store.FirstReplaced to pass over records that are damaged or missing.
type HeadCheck func(*store.Tx, []store.AuditHead) (int64, error)

// FindCut compares the audit chain with the audit entries from an index on. It returns the number of the
// first record that the chain has lost or replaced, or 0, and the index from which to go on next time.
//
// Entries from before the ledger took its present name belong to a chain that a restore or an adoption
// has left behind. A record without an entry is no fault: an entry always comes after its change.
func (l *Ledger) FindCut(ctx context.Context, from int64, first HeadCheck) (lost, next int64, err error) {
	for done := false; !done && lost == 0 && err == nil; {
		err = l.read(ctx, func(v *view, _ *checkpointKey) (err error) {
			from = max(from, v.head.namedAt)
			to := min((from/tileWidth+auditStep)*tileWidth, v.head.size)
			lost, err = v.findCut(from, to, first)
			if lost == 0 && err == nil {
				from, done = to, to == v.head.size
			}
			return err
		})
	}
	return lost, from, err
}

// AuditSeq returns the number of the last audit record that has an entry, or 0 if the ledger cannot say.
// It reads only the head, so damage to a tile or an entry does not hide it.
func AuditSeq(tx *store.Tx) (int64, error) {
	h, err := readHead(tx)
	if errors.Is(err, errNoLedger) || acl.CodeOf(err) == acl.IntegrityFailure {
		return 0, nil
	}
	return h.auditSeq, err
}

func (v *view) findCut(from, to int64, first HeadCheck) (lost int64, err error) {
	if from >= to {
		return 0, nil
	}
	bundles, err := v.summaries(ofSigners, from/tileWidth, bundleCount(to))
	if err != nil {
		return 0, err
	}
	anySignature := selector{}.term()
	for _, s := range bundles {
		if s.count(anySignature) == tileWidth {
			continue
		}
		heads, err := v.auditHeads(s.number, from)
		if err == nil {
			lost, err = first(v.tx, heads)
		}
		if lost != 0 || err != nil {
			return lost, err
		}
	}
	return 0, nil
}

// auditHeads returns what a bundle's audit entries say, from an index on.
func (v *view) auditHeads(number, from int64) (heads []store.AuditHead, err error) {
	lines, err := v.bundle(number)
	if err != nil {
		return nil, err
	}
	for _, line := range lines[max(0, from-number*tileWidth):] {
		if !hasType(line, typeAudit) {
			continue
		}
		entry, err := parseLeaf(line)
		if err != nil {
			return nil, err
		}
		mac, err := hex.DecodeString(entry.Head)
		if err != nil {
			return nil, err
		}
		heads = append(heads, store.AuditHead{Seq: entry.Seq, MAC: mac})
	}
	return heads, nil
}
