package manifest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/voidkeys/voidkeys/internal/host/newfile"
)

// Editor is a manifest that no other run can change until it is closed.
type Editor struct {
	*Manifest
	target string // the file itself, if the name is a link
	lock   *flock.Flock
}

// Create is [Edit], but starts an empty manifest if there is none.
func Create(name string, report Report) (*Editor, error) {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return Edit(name, report)
}

// Edit opens a manifest for changes. It refuses one with a damaged line: that may be some other file, or
// the line may be all that shows that a file has changed.
func Edit(name string, report Report) (*Editor, error) {
	target, err := realPath(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, fileError(err))
	}
	e := &Editor{target: target, lock: flock.New(target + ".lock")}
	if err := e.takeLock(name); err != nil {
		return nil, err
	}
	e.Manifest, err = Open(name, report)
	if err != nil {
		return nil, errors.Join(err, e.unlock())
	}
	if e.damaged != nil {
		err = fmt.Errorf("%w\nnothing was changed; mend or remove that line, or check that this file is the manifest", e.damaged)
		return nil, errors.Join(err, e.Close())
	}
	_ = os.Remove(e.partial()) // A killed run may have left it.
	return e, nil
}

// takeLock locks a file beside the manifest, since the manifest itself may be replaced. The system
// frees the lock of a run that is killed.
func (e *Editor) takeLock(name string) error {
	locked, err := e.lock.TryLock()
	if err != nil {
		return err
	}
	if locked && e.isLock(e.lock.Path()) { // and not one that its last holder has removed meanwhile
		return nil
	}
	return errors.Join(fmt.Errorf("another run is writing %s; wait for it to end", name), e.lock.Unlock())
}

func (e *Editor) isLock(name string) bool {
	held, err := e.lock.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(name)
	return err == nil && os.SameFile(held, named)
}

func (e *Editor) unlock() error {
	_ = os.Remove(e.lock.Path()) // One that stays does no harm.
	return e.lock.Unlock()
}

// Close lets other runs in.
func (e *Editor) Close() error { return errors.Join(e.Manifest.Close(), e.unlock()) }

func (e *Editor) partial() string { return e.target + ".partial" }

// replace saves what write gives in place of the manifest. A crash leaves the old one or the new one.
func (e *Editor) replace(write func(io.Writer) error) error {
	old, err := e.file.Stat()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(e.partial(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(e.partial())
	buffer := bufio.NewWriter(file)
	err = errors.Join(write(buffer), buffer.Flush(), file.Chmod(old.Mode().Perm()), file.Sync(), file.Close())
	if err != nil {
		return err
	}
	if err := errors.Join(e.file.Close(), os.Rename(e.partial(), e.target)); err != nil {
		return err
	}
	// Without this a power cut could undo the renaming, and with it the lines that are appended next.
	_ = newfile.SyncFolder(filepath.Dir(e.target)) // Not every file system can.
	return e.load()
}

// prepareToAppend makes the manifest fit to be appended to: in UTF-8, and ending with a whole line.
func (e *Editor) prepareToAppend() error {
	if e.size == 0 {
		return nil
	}
	var first, last [1]byte
	if _, err := e.file.ReadAt(first[:], 0); err != nil {
		return err
	}
	if _, err := e.file.ReadAt(last[:], e.size-1); err != nil {
		return err
	}
	if first[0] == '{' && last[0] == '\n' && e.cutAt == 0 {
		return nil
	}
	return e.replace(func(w io.Writer) error {
		for r, err := range e.rows() {
			if err == nil && r.number != e.cutAt {
				_, err = fmt.Fprintf(w, "%s\n", r.text)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
