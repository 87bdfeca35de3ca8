package manifest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"

	"github.com/voidkeys/voidkeys/internal/host/newfile"
)

// The endings of the files that an Editor keeps beside the manifest.
const (
	lockEnding    = ".lock"
	partialEnding = ".partial"
)

// Editor is a manifest that no other run can change until it is closed.
type Editor struct {
	*Manifest
	target   string // the file itself, if the name is a link
	lock     *flock.Flock
	appended bool
}

// Create is [Edit], but there need be no manifest yet. [Editor.Sign] then starts one.
func Create(name string, options Options, report Report) (*Editor, error) {
	if _, err := os.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
		return Edit(name, options, report)
	}
	folder, err := realPath(filepath.Dir(name))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Dir(name), fileError(err))
	}
	return edit(name, filepath.Join(folder, filepath.Base(name)), options, report)
}

// Edit opens a manifest for changes. It refuses one with a damaged line: that may be some other file, or
// the line may be all that shows that a file has changed.
func Edit(name string, options Options, report Report) (*Editor, error) {
	target, err := realPath(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, fileError(err))
	}
	return edit(name, target, options, report)
}

func edit(name, target string, options Options, report Report) (*Editor, error) {
	m, err := newManifest(name, options, report)
	if err != nil {
		return nil, err
	}
	e := &Editor{Manifest: m, target: target, lock: flock.New(target+lockEnding, flock.SetPermissions(lockMode))}
	if err := e.takeLock(name); err != nil {
		return nil, err
	}
	if _, err := os.Lstat(target); !errors.Is(err, fs.ErrNotExist) {
		if err := e.load(); err != nil {
			return nil, errors.Join(err, e.unlock())
		}
	}
	if e.damaged != nil {
		err = fmt.Errorf("%w\nnothing was changed; mend or remove that line, or check that this file is the manifest", e.damaged)
		return nil, errors.Join(err, e.Close())
	}
	_ = os.Remove(e.partial()) // A killed run may have left it.
	return e, nil
}

// lockMode lets another user take over the lock that a killed run has left.
const lockMode = 0o644

// takeLock locks a file beside the manifest, since the manifest itself may be replaced. The system
// frees the lock of a run that is killed.
func (e *Editor) takeLock(name string) error {
	locked, err := e.lock.TryLock()
	if err != nil {
		return fmt.Errorf("%s cannot be written: %w\nif the archive is read-only, keep the manifest elsewhere and give --root", name, err)
	}
	if locked && e.isLock(e.lock.Path()) { // and not one that its last holder has removed meanwhile
		if info, err := os.Lstat(e.lock.Path()); err == nil && info.Mode().IsRegular() && info.Size() == 0 {
			_ = os.Chmod(e.lock.Path(), lockMode) // whatever the umask
		}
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
	// Windows removes no file that is open, here or in the next run. Elsewhere the lock must be held. One that stays does no harm.
	if runtime.GOOS == "windows" {
		defer os.Remove(e.lock.Path())
	} else {
		_ = os.Remove(e.lock.Path())
	}
	return e.lock.Unlock()
}

// Close lets other runs in.
func (e *Editor) Close() error { return errors.Join(e.Manifest.Close(), e.unlock()) }

func (e *Editor) partial() string { return e.target + partialEnding }

// append saves lines at the end.
func (e *Editor) append(lines ...Line) (err error) {
	if len(lines) == 0 {
		return nil
	}
	var text []byte
	for _, line := range lines {
		text, err = line.appendTo(text)
		if err != nil {
			return err
		}
	}
	out, err := os.OpenFile(e.target, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	written, err := out.Write(text)
	e.size, e.appended = e.size+int64(written), true
	return errors.Join(err, out.Sync(), out.Close())
}

// replace saves what write gives in place of the manifest, which it closes. A crash leaves the old one or the new one.
func (e *Editor) replace(write func(io.Writer) error) error {
	file, err := e.createPartial()
	if err != nil {
		return err
	}
	defer os.Remove(e.partial())
	buffer := bufio.NewWriter(file)
	if err := errors.Join(write(buffer), buffer.Flush(), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := errors.Join(e.Manifest.Close(), os.Rename(e.partial(), e.target)); err != nil {
		return err
	}
	// Without this a power cut could undo the renaming, and with it the lines that are appended next.
	_ = newfile.SyncFolder(filepath.Dir(e.target)) // Not every file system can.
	return nil
}

// createPartial makes a file that those who share the manifest can use as they could the old one.
func (e *Editor) createPartial() (*os.File, error) {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	if e.file == nil {
		return os.OpenFile(e.partial(), flags, 0o666)
	}
	// Renaming would get round a manifest's protection against writing.
	writable, err := os.OpenFile(e.target, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	old, err := writable.Stat()
	if err := errors.Join(err, writable.Close()); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(e.partial(), flags, 0o600)
	if err != nil {
		return nil, err
	}
	keepOwner(file, old)
	_ = file.Chmod(old.Mode().Perm()) // A card's file system has no modes.
	return file, nil
}

// rewriteWithout replaces the manifest with one in UTF-8 that lacks some lines.
func (e *Editor) rewriteWithout(drops func(number int) bool) error {
	return e.replace(func(w io.Writer) error {
		for r, err := range e.rows() {
			if err == nil && !drops(r.number) {
				_, err = fmt.Fprintf(w, "%s\n", r.text)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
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
	if err := e.rewriteWithout(func(number int) bool { return number == e.cutAt }); err != nil {
		return err
	}
	return e.load()
}
