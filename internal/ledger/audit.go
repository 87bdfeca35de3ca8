package ledger

import (
	"context"
	"encoding/hex"

	"github.com/voidkeys/voidkeys/internal/store"
)

// A HeadCheck is store.FirstLacking, or store.FirstReplaced to pass over records that are damaged or missing.
type HeadCheck func(*store.Tx, []store.AuditHead) (int64, error)

// FindCut compares the audit chain with the audit entries from an index on. It returns the number of the
// first record that the chain has lost or replaced, or 0, and the index from which to go on next time.
//
// Entries from before the ledger took its present name belong to a chain that a restore or an adoption
// has left behind. A record without an entry is no fault: an entry always comes after its change.
func (l *Ledger) FindCut(ctx context.Context, from int64, first HeadCheck) (lost, next int64, err error) {
	w := walk{from: from, to: toEnd, of: typeAudit, settle: (*summary).hasOnlySignatures, visit: func(v *view, entries []Listed) (err error) {
		var heads []store.AuditHead
		for _, entry := range entries {
			mac, _ := hex.DecodeString(entry.Head) // the ledger wrote it, and a wrong one matches no record
			heads = append(heads, store.AuditHead{Seq: entry.Seq, MAC: mac})
		}
		if len(heads) == 0 {
			return nil
		}
		if lost, err = first(v.tx, heads); lost != 0 && err == nil {
			return errEnough
		}
		return err
	}}
	err = w.run(func(step func(*view) error) error {
		return l.read(ctx, func(v *view) error {
			w.from = max(w.from, v.head.namedAt)
			return step(v)
		})
	})
	return lost, min(w.from, w.to), err
}

// AuditSeq returns the number of the last audit record that has an entry, or 0 if the ledger cannot say.
// It reads only the head, so damage to a tile or an entry does not hide it.
func AuditSeq(tx *store.Tx) (int64, error) {
	h, err := soundHead(tx)
	if h == nil {
		return 0, err
	}
	return h.auditSeq, nil
}
