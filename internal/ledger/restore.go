package ledger

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
)

// RestoreOptions says what to do with the ledger in a backup.
type RestoreOptions struct {
	Name   string  // empty to have one made up
	Mirror *Source // to catch up from, or nil
	// Label is the authentic copy that the mirror keeps with the store's rows, or nil. A takeover that was cut short
	// leaves a later name there than in the checkpoint.
	Label      *Label
	AcceptLoss bool
	Progress   Progress
}

// Restored is a ledger that came out of a backup, a mirror or both.
type Restored struct {
	Info
	LastAt time.Time // of the last entry
	// Mirrored is how many entries came from the mirror. With Replaced, they took the place of all of the backup's.
	Mirrored int64
	Replaced bool
	// MirrorTree is the tree of the mirror's checkpoint, if this store signed it.
	MirrorTree *Tree
	// Ahead is set if the mirror's entries tell of changes that the store lacks.
	Ahead *Ahead
	// Projects are those that the entries from the mirror name.
	Projects []string
	// Damage is why entries may have been dropped, or nil. The ledger is whole without them.
	Damage error

	saved int64 // how many entries the backup's ledger had, or math.MaxInt64 if that cannot be told
}

// Ahead is the audit entries whose records a store lacks. Whatever comes after the first is newer than all of the store's rows.
type Ahead struct {
	FirstIndex  int64
	First, Last Entry
}

// Restore checks the ledger that a change has loaded from a backup, adds what the mirror has, and gives it a new name
// and key. Others may have seen entries under the old name that are in neither, and the next entries here will differ from those.
//
// Each of the two makes good what is damaged in the other. If neither can, the ledger keeps the entries before
// the damage, which needs AcceptLoss.
func Restore(tx *store.Tx, opts RestoreOptions) (result Restored, err error) {
	h, err := result.checkSaved(tx, opts.Progress)
	if err != nil {
		return result, err
	}
	if opts.Mirror != nil {
		if err := result.catchUp(tx, &h, opts); err != nil {
			return result, err
		}
	}
	if opts.Label != nil {
		if err := h.retireName(tx.Key, opts.Label.names()); err != nil {
			return result, err
		}
	}
	if result.Damage != nil && !opts.AcceptLoss {
		return result, fmt.Errorf("%w; give a backup or a mirror that is whole there, or add --accept-ledger-loss to go on with the entries before the damage",
			result.Damage)
	}
	// The mirror's audit entries may be of records that the store lacks, whose numbers will be given out again.
	last, err := store.LastAuditSeq(tx)
	if err != nil {
		return result, err
	}
	h.auditSeq = min(h.auditSeq, last)
	if err := dropCosignedBeyond(tx, h.size); err != nil {
		return result, err
	}
	result.LastAt = h.lastAt
	result.Info, err = h.saveAs(tx, opts.Name, opts.Progress)
	return result, err
}

// checkSaved returns the head of as much of the backup's ledger as is whole.
func (r *Restored) checkSaved(tx *store.Tx, progress Progress) (head, error) {
	var proved int64
	h, err := readHead(tx)
	switch {
	case errors.Is(err, errNoLedger):
		return newHead(), nil
	case err != nil:
		h, r.saved = newHead(), math.MaxInt64
	default:
		r.saved = h.size
		proved, err = checkAll(viewsOf(tx, h), h.size, progress)
	}
	if acl.CodeOf(err) != acl.IntegrityFailure {
		return h, err
	}
	if r.saved == h.size && entriesAreWhole(tx, h.tree()) {
		return rebuild(tx, h, h.size)
	}
	r.Damage = fmt.Errorf("the ledger was already damaged when the backup was made (%w)", err)
	return rebuild(tx, h, proved)
}

// entriesAreWhole reports whether the stored entries give a tree's root. Then no damage to other rows can cost one.
func entriesAreWhole(tx *store.Tx, tree Tree) bool {
	stored := bundles(func(number int64) ([][]byte, error) {
		b, err := (&view{tx: tx}).readBundle(number)
		if err == nil && len(b.lines) < (tileID{0, number}).width(tree.N) {
			err = errOtherTree
		}
		return b.lines, err
	})
	return stored.scan(tree, func(int64, []byte) error { return nil }) == nil
}

// checkAll is Verify that mends nothing. It returns how many entries from the start can be proved, from which all else can be made again.
func checkAll(read reader, size int64, progress Progress) (proved int64, err error) {
	for proved < size && err == nil {
		err = read(func(v *view) (err error) {
			for end := min(proved+verifyStep*tileWidth, size); proved < end && err == nil; {
				var lines [][]byte
				lines, err = v.bundle(proved / tileWidth)
				proved += int64(len(lines))
			}
			return err
		})
		progress.Tell("Entries checked", proved, size)
	}
	if err != nil {
		return proved, err
	}
	return proved, read((*view).checkRest)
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
