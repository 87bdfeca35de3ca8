package instance

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/backup"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// Backup writes one snapshot of the store, and blocks no writer. Rows are copied as they are, so
// one that fails authentication still does after a restore; Damage finds those.
func (in *Instance) Backup(ctx context.Context, w io.Writer) error {
	ctx, cancel := db.WithLongTimeout(ctx)
	defer cancel()
	if err := queue.EncryptOlder(ctx, in.Store); err != nil { // a store that cannot be written needs its backup all the more
		in.Store.Log().Warn("this backup may hold events from before the upgrade in plain text", "error", err)
	}
	d := in.Store.DB()
	defer func() { _ = d.Scrub(ctx) }() // what was revoked meanwhile could not be scrubbed then
	return in.Store.Read(ctx, func(tx *store.Tx) error {
		stored, err := seal.ReadHeader(tx)
		if err != nil {
			return err
		}
		header := backup.Header{CreatedAt: in.Store.Now().UTC().Truncate(time.Second), WrappedBy: stored.WrappedBy, WrappedKey: stored.WrappedKey}
		header.Schema, err = d.SchemaVersion(tx)
		if err != nil {
			return err
		}
		if err := d.RequireKnown("the store", header.Schema); err != nil {
			return err // the backup would lack the tables that this release does not know
		}
		position, err := store.ReadPosition(tx)
		if err != nil {
			return err
		}
		header.Serial = position.Serial
		return backup.Write(w, header, tx.Key.BackupMAC(), func(fn func(db.Row) error) error { return d.Dump(tx.Tx, fn) })
	})
}

// Export writes the ledger and the key lists to a place, and returns the number of entries there. If the
// store's keys fail their check, it leaves the lists of an earlier export alone, and damage says why.
func (in *Instance) Export(ctx context.Context, place mirror.Place, progress ledger.Progress) (size int64, damage, err error) {
	if damage := in.keyDamage(ctx); damage != nil {
		size, err = place.ExportLedger(ctx, in.Ledger, progress)
		return size, damage, err
	}
	size, err = place.Export(ctx, in.Store, in.Ledger, progress)
	return size, nil, err
}

// UpdateMirror brings a mirror up to date with what this process has done. After a restore or a repair it takes the
// mirror over under the ledger's new name, and servers that have the old one can write it no more.
func (in *Instance) UpdateMirror(ctx context.Context, place mirror.Place) error {
	in.catchUpLedger()
	return place.Update(ctx, in.Store, in.Ledger, nil)
}

// mirrorWait is how long a command that has done its work waits for the mirror.
const mirrorWait = 3 * time.Second

// MirrorChanges is UpdateMirror for the end of any command. It is brief, and does nothing unless the command has
// changed the store. It begins no mirror, since a store would pass the comparison with one of its own making.
func (in *Instance) MirrorChanges(place mirror.Place) error {
	if in.Store.FirstChange() == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), mirrorWait)
	defer cancel()
	if unusable, err := place.Check(ctx, in.Ledger); unusable != nil || err != nil {
		return cmp.Or(err, unusable)
	}
	return in.UpdateMirror(ctx, place)
}
