package ledger

import (
	"errors"
	"fmt"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
)

// RestoreOptions says what to do with the ledger in a backup.
type RestoreOptions struct {
	Name       string  // empty to have one made up
	Mirror     *Source // to catch up from, or nil
	AcceptLoss bool
	Progress   Progress
}

// Restored is a ledger that came out of a backup.
type Restored struct {
	Info
	// Mirrored is how many entries came from the mirror. With Replaced, they took the place of all of the backup's.
	Mirrored int64
	Replaced bool
	// Damage is why entries may have been dropped, or nil. The ledger is whole without them.
	Damage error
}

// Restore checks the ledger that a change has loaded from a backup, and gives it a new name and key.
// Others may have seen entries under the old name that are newer than the backup, and the next entries
// here will differ from those.
//
// A damaged ledger keeps the entries before the damage. That needs AcceptLoss, unless the mirror has the rest.
func Restore(tx *store.Tx, opts RestoreOptions) (result Restored, err error) {
	saved, err := readHead(tx)
	h, headRead := saved, err == nil
	if headRead {
		err = checkAll(tx, h, opts.Progress)
	} else {
		h = newHead()
	}
	if acl.CodeOf(err) == acl.IntegrityFailure {
		result.Damage = err
		h, err = dropDamaged(tx, h)
	}
	if err != nil && !errors.Is(err, errNoLedger) {
		return result, err
	}
	if opts.Mirror != nil {
		before := h.size
		result.Replaced, err = catchUp(tx, &h, opts)
		if err != nil {
			return result, err
		}
		result.Mirrored = h.size - before
		if result.Replaced {
			result.Mirrored = h.size
		}
		if headRead && h.size >= saved.size {
			result.Damage = nil
		}
	}
	if result.Damage != nil && !opts.AcceptLoss {
		return result, fmt.Errorf("the ledger was already damaged when this backup was made; use an earlier one, give its mirror as --ledger, "+
			"or add --accept-ledger-loss to go on with the entries before the damage (%w)", result.Damage)
	}
	// The mirror's audit entries may be of records that the backup lacks, whose numbers will be given out again.
	last, err := store.LastAuditSeq(tx)
	if err != nil {
		return result, err
	}
	h.auditSeq = min(h.auditSeq, last)
	// A cosigned tree that is gone would be in the way of the next one of its size.
	if _, err := tx.Exec(`DELETE FROM cosignatures WHERE size > $1`, h.size); err != nil {
		return result, err
	}
	result.Info, err = h.saveAs(tx, opts.Name, opts.Progress)
	return result, err
}

// eachStep calls check with a new view for each few bundles.
func eachStep(tx *store.Tx, h head, check func(v *view, from, to int64) error) error {
	end := bundleCount(h.size)
	for from := int64(0); from < end; from += verifyStep {
		v, err := openView(tx, h, nil)
		if err == nil {
			err = check(v, from, min(from+verifyStep, end))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkAll is Verify within one transaction.
func checkAll(tx *store.Tx, h head, progress Progress) error {
	err := eachStep(tx, h, func(v *view, from, to int64) (err error) {
		for number := from; number < to && err == nil; number++ {
			_, err = v.bundle(number)
		}
		progress.Tell("Entries checked", min(to*tileWidth, h.size), h.size)
		return err
	})
	if err != nil {
		return err
	}
	v, err := openView(tx, h, nil)
	if err != nil {
		return err
	}
	return v.checkRest()
}

// countProved returns how many entries from the start can be proved. All else can be made again from them.
func countProved(tx *store.Tx, h head) (proved int64, err error) {
	err = eachStep(tx, h, func(v *view, from, to int64) (err error) {
		for number := from; number < to && err == nil; number++ {
			var lines [][]byte
			lines, err = v.bundle(number)
			proved += int64(len(lines))
		}
		return err
	})
	if acl.CodeOf(err) == acl.IntegrityFailure {
		return proved, nil
	}
	return proved, err
}

// dropDamaged makes a whole ledger of the entries that come before the damage.
func dropDamaged(tx *store.Tx, h head) (head, error) {
	size, err := countProved(tx, h)
	if err != nil {
		return h, err
	}
	return rebuild(tx, h, size)
}

// rebuild makes a whole ledger of the first entries, which must have been proved.
func rebuild(tx *store.Tx, h head, size int64) (head, error) {
	for _, table := range []string{"ledger", "ledger_tiles"} {
		if _, err := tx.Exec(`DELETE FROM ` + table); err != nil {
			return h, err
		}
	}
	h.empty()
	for h.size < size {
		v, err := openView(tx, h, nil)
		if err != nil {
			return h, err
		}
		stored, err := v.readBundle(h.size / tileWidth)
		if err != nil {
			return h, err
		}
		leaves, err := parseLeaves(stored.lines[:min(tileWidth, size-h.size)])
		if err != nil {
			return h, err
		}
		if _, err := tx.Exec(`DELETE FROM ledger_entries WHERE first_index >= $1 AND first_index < $2`, h.size, h.size+tileWidth); err != nil {
			return h, err
		}
		if err := v.append(leaves); err != nil {
			return h, err
		}
		h = v.head
	}
	_, err := tx.Exec(`DELETE FROM ledger_entries WHERE first_index < 0 OR first_index >= $1`, size)
	return h, err
}
