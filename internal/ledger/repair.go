package ledger

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/wire/times"
)

// SettleTime is how long appends may go on after Stage has first been called.
const SettleTime = tipLife

// ErrAppended means that the ledger has grown since a repair was planned. Plan it again after SettleTime.
var ErrAppended = errors.New("the ledger is being appended to while it is repaired; run the repair again")

// Stage stops appends, and writes all that need not change together with the head, a bundle to a transaction.
// It destroys nothing that can be proved, so after a crash the ledger is damaged as before and can be repaired again.
func (r *Repair) Stage(ctx context.Context) error {
	if err := r.mendLists(ctx); err != nil || r.weave == nil {
		return err
	}
	r.staged = true
	// No process appends to a ledger with a row outside its tree. Finish clears it away.
	err := r.ledger.store.Write(ctx, func(tx *store.Tx) error {
		_, err := tx.Exec(`INSERT INTO ledger_entries (first_index, entries) VALUES (-1, $1) ON CONFLICT DO NOTHING`, []byte{0})
		return err
	})
	if err != nil {
		return err
	}
	planned := r.weave.root
	err = r.runWeave(func(b woven) error {
		return r.ledger.store.Write(ctx, func(tx *store.Tx) error {
			if err := r.Lock(tx); err != nil {
				return err
			}
			return b.save(tx)
		})
	})
	if err == nil && r.weave.root != planned {
		return errors.New("the ledger or its mirror was damaged further during the repair; run it again")
	}
	return err
}

// Lock takes the append lock, for the change that calls Finish.
func (r *Repair) Lock(tx *store.Tx) error {
	if !r.staged {
		return nil
	}
	rows, err := heads.Select(tx, `WHERE id = 1`+tx.ForUpdate())
	if err == nil && len(rows) > 0 && !bytes.Equal(rows[0].MAC, r.row.MAC) {
		return ErrAppended
	}
	return err
}

// Finish makes the ledger whole, and returns its name. It adds to the detail of the change's record, whose action
// must be store.ActionRepaired: that record is what lets running servers follow a new name.
func (r *Repair) Finish(c *store.Change, detail store.Detail) (name string, err error) {
	if r.weave == nil {
		return r.Name, nil
	}
	h, err := r.nextHead(c, detail)
	if err != nil {
		return "", err
	}
	for _, b := range r.weave.last {
		if err := b.save(c.Tx); err != nil {
			return "", err
		}
	}
	if err := r.saveUpperTiles(c.Tx); err != nil {
		return "", err
	}
	if err := r.clearStrays(c.Tx); err != nil {
		return "", err
	}
	if err := heads.Save(c.Tx, &h); err != nil {
		return "", err
	}
	detail["ledgerName"], detail["ledgerSize"] = h.name, strconv.FormatInt(h.size, 10)
	return h.name, r.dropIndexBeyondCut(c.Tx)
}

func (r *Repair) nextHead(c *store.Change, detail store.Detail) (head, error) {
	h := newHead()
	if named := r.named(); named != nil {
		h.name, h.salt, h.previous, h.namedAt, h.lastAt = named.name, named.salt, named.previous, named.namedAt, named.lastAt
	} else if lost := r.row.Value; lost.name != "" && CheckName(lost.name) == nil {
		h.name, h.salt = lost.name, lost.salt // if they are right, the key that others have pinned signs over
	}
	last, err := store.LastAuditSeq(c.Tx)
	h.size, h.root, h.auditSeq = r.Size, r.weave.root.Hash[:], min(r.lastAuditEntry(), last)
	h.lastAt = times.Later(h.lastAt, Entry{At: r.weave.lastAt}.Time())
	if err != nil || !r.Renames {
		return h, err
	}
	// Servers let go only of entries that are older than the new name.
	for _, other := range r.sightings {
		h.lastAt = times.Later(h.lastAt, other.lastAt)
	}
	h.lastAt = times.Later(h.lastAt.Add(time.Millisecond), c.At.Truncate(time.Millisecond))
	if err := r.rename(c.Tx, &h); err != nil {
		return h, err
	}
	key, err := newCheckpointKey(c.Key, h.name, h.salt)
	if err == nil {
		detail[detailKey], detail[detailRenamedAt] = key.identity.Key, formatTime(h.lastAt)
	}
	return h, err
}

// rename retires every name that anyone has seen, since the database may have lost a renaming too.
func (r *Repair) rename(tx *store.Tx, h *head) error {
	for _, other := range r.outside() {
		label, err := other.label(tx.Key)
		if err != nil {
			return err
		}
		if err := h.retireName(tx.Key, label.names()); err != nil {
			return err
		}
	}
	return cmp.Or(dropCosignedBeyond(tx, r.Cut), h.rename(tx.Key, ""))
}

// saveUpperTiles writes those above the lowest level, of which there is one for each 65,536 entries.
func (r *Repair) saveUpperTiles(tx *store.Tx) error {
	for id, t := range r.weave.tree.tiles {
		if id.level == 0 {
			continue
		}
		if err := saveTile(tx, id, t); err != nil {
			return err
		}
	}
	return nil
}

// clearStrays deletes the rows that are no part of the tree.
func (r *Repair) clearStrays(tx *store.Tx) (err error) {
	remove := func(from string, args ...any) {
		if err == nil {
			_, err = tx.Exec(`DELETE FROM `+from, args...)
		}
	}
	remove(`ledger`)
	remove(`ledger_sightings`)
	remove(`ledger_entries WHERE first_index < 0 OR first_index >= $1`, r.Size)
	remove(`ledger_tiles WHERE level < 0 OR level > $1 OR number < 0 OR level <> CAST(level AS BIGINT) OR number <> CAST(number AS BIGINT)`, maxLevel)
	for level := range maxLevel + 1 {
		remove(`ledger_tiles WHERE level = $1 AND number >= $2`, level, bundleCount(r.Size>>(tileHeight*level)))
	}
	return err
}

// dropIndexBeyondCut empties an index that holds entries which the ledger does not. Index builds it again.
func (r *Repair) dropIndexBeyondCut(tx *store.Tx) error {
	row, err := lockIndex(tx)
	if err != nil || row.Err == nil && row.Value.size <= r.Cut {
		return err
	}
	return indexHeads.Save(tx, emptyIndex())
}
