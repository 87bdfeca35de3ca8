package store

import (
	"bytes"
	"errors"

	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// ErrOtherChain means that an audit log does not have the head that it should.
var ErrOtherChain = errors.New("the audit log is not the one that the ledger vouches for")

// TrustedStart returns the first record from which the chain runs unbroken to a head. A head that was kept out of
// a thief's reach vouches for those records even if the thief has the store key, since each MAC covers the one before.
func TrustedStart(tx *Tx, head AuditHead) (first int64, err error) {
	var w chainWalk
	first = 1
	err = eachAuditRow(tx, `seq <= $2`, head.Seq, func(r seal.Row[auditRow]) error {
		if broken := w.pass(tx.Key, r); r.Err != nil {
			first = r.Value.Seq + 1
		} else if broken != nil {
			first = r.Value.Seq
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	if first > head.Seq || w.seq != head.Seq || !bytes.Equal(w.head, head.MAC) {
		return 0, ErrOtherChain
	}
	return first, nil
}

// EachRecords calls fn for the records from one number to another, some at a time.
func EachRecords(tx *Tx, first, last int64, fn func([]Record) error) error {
	for after := first - 1; after < last; after += auditStep {
		records, err := RecordsBetween(tx, after, last, auditStep)
		if err == nil {
			err = fn(records)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Carry appends another store's records to the chain, ahead of those that the change makes.
func (c *Change) Carry(records []Record) error {
	_, err := appendRecords(c.Tx, records)
	return err
}
