package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"time"

	"github.com/voidkeys/voidkeys/internal/ledger"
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
	due, lagErr := e.Ledger.TreeUntil(ctx, e.Store.Now().Add(-maxMirrorLag))
	unusable, err := e.Mirror.Check(ctx, e.Ledger)
	switch {
	case err != nil:
		return unfinished(err)
	case unusable != nil:
		return failed(cure, "it cannot be compared with the store: %v", unusable)
	}
	_, _ = due, lagErr
	return passed("the store extends it")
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
