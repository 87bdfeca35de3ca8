package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/backup"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

const (
	// maxMirrorLag is far more than a running server needs.
	maxMirrorLag = time.Minute
	// maxAge lets a daily job be a day late.
	maxAge = 48 * time.Hour
	// maxCheckpoint is more than a checkpoint or a receipt with all its cosignatures.
	maxCheckpoint = 1 << 20
)

func (e exam) mirror(ctx context.Context) []Finding {
	if e.Mirror == nil {
		return warned("give the servers and this command --ledger-mirror", "none was named; without one, a restore loses all since the last backup")
	}
	const cure = "run a server with this --ledger-mirror, and read its log"
	found, err := e.Mirror.Inspect(ctx, e.Store, e.Ledger)
	if err != nil {
		return faults(cure, fmt.Errorf("it does not agree with the store, or cannot be read: %w", err))
	}
	if len(found.Damage) > 0 {
		return faults(`a running server mends it, and so does "voidkeys ledger export" to that place`, found.Damage...)
	}
	if found.Saved.At.IsZero() {
		return failed(cure, "it has the ledger and no copy of the store, so a restore needs a backup")
	}
	late, err := e.isLate(ctx, found)
	switch {
	case err != nil:
		return unfinished(err)
	case late:
		return failed(cure, "it lacks changes or signatures that are over a minute old; it has %d entries, and the store as of %s", found.Size, stamp(found.Saved.At))
	}
	return passed("its files are whole and up to date, with %d entries, and the store as of %s", found.Size, stamp(found.Saved.At))
}

// isLate goes by what a mirror lacks, since that of an idle store does not age.
func (e exam) isLate(ctx context.Context, found mirror.Inspection) (bool, error) {
	limit := e.Store.Now().Add(-maxMirrorLag)
	lacked, err := store.Get(ctx, e.Store, func(tx *store.Tx) ([]store.Record, error) {
		return store.RecordsBetween(tx, found.Saved.AuditSeq, math.MaxInt64, 1)
	})
	if err != nil {
		return false, err
	}
	if len(lacked) > 0 && lacked[0].At.Before(limit) {
		return true, nil
	}
	due, err := e.Ledger.TreeUntil(ctx, limit)
	return found.Size < due.N, err
}

func (e exam) backup(ctx context.Context) []Finding {
	if e.Backup == "" {
		return warned("give --backup", "none was named, so none was checked")
	}
	const cure = `run "voidkeys backup" daily`
	name, err := backup.Newest(ctx, e.Backup)
	if err != nil {
		return failed(cure, "%v", err)
	}
	made, err := e.readBackup(ctx, name)
	if err != nil {
		return failed(cure, "%s would not restore this store: %v", name, err)
	}
	if e.Store.Now().Sub(made) > maxAge {
		return failed(cure, "%s is whole, but dates from %s", name, stamp(made))
	}
	return passed("%s is whole, and dates from %s", name, stamp(made))
}

// readBackup reads all of a backup, with the wrapping keys that a restore would have.
func (e exam) readBackup(ctx context.Context, name string) (made time.Time, err error) {
	file, err := backup.Open(ctx, name)
	if err != nil {
		return made, err
	}
	defer func() { _ = file.Close() }()
	r, err := backup.NewReader(file)
	if err != nil {
		return made, err
	}
	key := e.Store.Key()
	if err := key.Recheck(ctx, e.Wrappers, seal.Header{WrappedBy: r.Header.WrappedBy, WrappedKey: r.Header.WrappedKey}); err != nil {
		return made, fmt.Errorf("it is of another store, or needs another wrapping key: %w", err)
	}
	if err := e.Store.DB().RequireKnown("the backup", r.Header.Schema); err != nil {
		return made, err
	}
	return r.Header.CreatedAt, r.Load(key.BackupMAC(), func(iter.Seq2[db.Row, error]) error { return nil })
}

func (e exam) checkpoint(ctx context.Context) []Finding {
	if e.Checkpoint == "" {
		return warned("give --checkpoint", "none was named; without one, nothing shows which signatures are older than a theft")
	}
	const cure = `save "voidkeys ledger show --checkpoint" daily, where no server can write`
	name, saved, err := largestCheckpoint(e.Checkpoint)
	if err != nil {
		return failed(cure, "%v", err)
	}
	reaches, err := e.Ledger.TimeOf(ctx, saved)
	if err != nil {
		return failed("", "%s: %v", name, err)
	}
	// A checkpoint does not age while the ledger is idle.
	due, err := e.Ledger.TreeUntil(ctx, e.Store.Now().Add(-maxAge))
	if err != nil {
		return unfinished(err)
	}
	if saved.N < due.N {
		return failed(cure, "%s reaches only to %s", name, stamp(reaches))
	}
	return passed("%s covers %d entries, up to %s", name, saved.N, stamp(reaches))
}

// largestCheckpoint reads a file, or picks among those of a folder.
func largestCheckpoint(place string) (name string, largest ledger.Tree, err error) {
	files, err := os.ReadDir(place)
	if err != nil {
		largest, err = readCheckpoint(place)
		return place, largest, err
	}
	for _, file := range files {
		path := filepath.Join(place, file.Name())
		if tree, err := readCheckpoint(path); err == nil && tree.N >= largest.N {
			name, largest = path, tree
		}
	}
	if name == "" {
		return "", largest, errors.New(place + " holds no checkpoint")
	}
	return name, largest, nil
}

func readCheckpoint(path string) (ledger.Tree, error) {
	file, err := os.Open(path)
	if err != nil {
		return ledger.Tree{}, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxCheckpoint))
	if err != nil {
		return ledger.Tree{}, err
	}
	return ledger.ParseTree(text)
}
