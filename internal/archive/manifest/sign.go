package manifest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/sdk/go/client"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// A batch is well within a server's default limits, and is all that an interruption can waste.
const (
	batchFiles = 500
	batchBytes = 2 << 20
)

// SignOptions say what [Editor.Sign] does beyond signing the files that the manifest lacks.
type SignOptions struct {
	MaxSize  int64 // a larger file is reported unread
	Receipts bool
	// Changed signs a file that has changed since it was signed. Otherwise it is reported, so that
	// damage or tampering never gets a good signature by routine.
	Changed bool
	// Verifier, if it is set, has each file whose signature it refuses signed again.
	Verifier *Verifier
}

// ErrTooLarge is the fault of a file that is larger than [SignOptions.MaxSize].
var ErrTooLarge = errors.New("too large")

// signing is one run of Sign.
type signing struct {
	*Editor
	SignOptions
	server *client.Client
	out    *os.File
	self   fs.FileInfo
	tally  Tally

	batch      []waiting
	batchBytes int
}

type waiting struct {
	path    string
	line    Line
	content []byte
}

// Sign appends a line for each file that needs one, among the named files and those in the named folders.
func (e *Editor) Sign(ctx context.Context, server *client.Client, names []string, options SignOptions) (Tally, error) {
	if err := e.prepareToAppend(); err != nil {
		return Tally{}, err
	}
	if options.Verifier != nil {
		if err := e.check(ctx, *options.Verifier, e.markRefused); err != nil {
			return Tally{}, err
		}
	}
	out, err := os.OpenFile(e.target, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return Tally{}, err
	}
	defer out.Close()
	self, err := out.Stat()
	if err != nil {
		return Tally{}, err
	}

	s := &signing{Editor: e, SignOptions: options, server: server, out: out, self: self}
	for _, name := range names {
		path, err := e.pathOf(name)
		if err != nil {
			s.fail(name, err)
			continue
		}
		info, err := os.Stat(e.locate(path))
		if err := s.walk(ctx, path, err == nil && info.IsDir()); err != nil {
			return s.tally, err
		}
	}
	err = s.flush(ctx)
	return s.tally, err
}

func (e *Editor) markRefused(r row, fault error) {
	if _, refused := errors.AsType[*receiver.Error](fault); refused {
		key := keyOf(r.path)
		known := e.current[key]
		known.refused = true
		e.current[key] = known
	}
}

func (s *signing) fail(path string, fault error) {
	s.tally.Failed++
	s.report.Failure(path, fault)
}

// walk does not follow a link to a folder, which could lead in a circle.
func (s *signing) walk(ctx context.Context, from string, isFolder bool) error {
	if !isFolder {
		return s.visit(ctx, from)
	}
	entries, err := os.ReadDir(s.locate(from))
	if err != nil {
		s.fail(from, fileError(err))
	}
	for _, entry := range entries {
		inner := path.Join(from, entry.Name())
		if entry.IsDir() && !filepath.IsLocal(inner) {
			// From outside, the walk may come to the manifest's own folder, whose files have shorter paths.
			inner, err = s.pathOf(s.locate(inner))
			if err != nil {
				return err
			}
		}
		if err := s.walk(ctx, inner, entry.IsDir()); err != nil {
			return err
		}
	}
	return nil
}

func (s *signing) visit(ctx context.Context, path string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if fault := s.consider(path); fault != nil {
		s.fail(path, fault)
	}
	s.report.Progress("Files read", s.tally.Done+s.tally.Skipped+s.tally.Failed+int64(len(s.batch)), 0)
	if len(s.batch) < batchFiles && s.batchBytes < batchBytes {
		return nil
	}
	return s.flush(ctx)
}

// consider adds a file to the batch if it needs a signature, and returns its fault if it cannot have one.
func (s *signing) consider(path string) error {
	key, name := keyOf(path), s.locate(path)
	known, listed := s.current[key]
	if known.visited {
		return nil
	}
	known.visited = true
	s.current[key] = known

	info, err := statFile(name)
	switch {
	case err != nil:
		return err
	case os.SameFile(info, s.self), info.Size() == 0 && s.isLock(name):
		return nil
	case info.Size() > s.MaxSize:
		return fmt.Errorf("%w: it has %d bytes", ErrTooLarge, info.Size())
	}
	content, err := os.ReadFile(name)
	if err != nil {
		return fileError(err)
	}
	line := newLine(path, content)
	unchanged := listed && contentOf(line) == known.content
	switch {
	case unchanged && !known.refused:
		s.tally.Skipped++
		return nil
	case listed && !unchanged && !s.Changed:
		return ErrChanged
	case len(content) == 0:
		return errors.New("empty, and an empty file cannot be signed")
	}
	s.batch = append(s.batch, waiting{path, line, content})
	s.batchBytes += len(content)
	return nil
}

func (s *signing) flush(ctx context.Context) error {
	batch := s.batch
	s.batch, s.batchBytes = nil, 0
	if len(batch) == 0 {
		return nil
	}
	return s.sign(ctx, batch)
}

// sign saves a line for each file of a batch. It halves one that is too large for the server, until the
// parts fit or the file at fault is found.
func (s *signing) sign(ctx context.Context, batch []waiting) error {
	err := s.request(ctx, batch)
	switch {
	case hasCode(err, acl.TooLarge) && len(batch) == 1:
		s.fail(batch[0].path, err)
		return nil
	case hasCode(err, acl.TooLarge):
		half := len(batch) / 2
		if err := s.sign(ctx, batch[:half]); err != nil {
			return err
		}
		return s.sign(ctx, batch[half:])
	case err != nil:
		return err
	}

	var text []byte
	for _, file := range batch {
		text, err = file.line.appendTo(text)
		if err != nil {
			return err
		}
	}
	if _, err := s.out.Write(text); err != nil {
		return err
	}
	s.tally.Done += int64(len(batch))
	return s.out.Sync()
}

// request fills in the signatures. A single file goes as it is, since it may be too large for any batch.
func (s *signing) request(ctx context.Context, batch []waiting) (err error) {
	contents := make([][]byte, len(batch))
	for i, file := range batch {
		contents[i] = file.content
	}
	signatures, receipts := make([]client.Signature, len(batch)), make([]string, len(batch))
	switch {
	case len(batch) == 1 && s.Receipts:
		signatures[0], receipts[0], err = s.server.SignWithReceipt(ctx, contents[0])
	case len(batch) == 1:
		signatures[0], err = s.server.Sign(ctx, contents[0])
	case s.Receipts:
		signatures, receipts, err = s.server.SignBatchWithReceipts(ctx, contents)
	default:
		signatures, err = s.server.SignBatch(ctx, contents)
	}
	if err != nil {
		return err
	}
	for i := range batch {
		batch[i].line.Signature, batch[i].line.Receipt = signatures[i], receipts[i]
	}
	return nil
}

// hasCode counts a proxy's own page for a body that is too large as the server's refusal.
func hasCode(err error, code acl.Code) bool {
	failed, ok := errors.AsType[*client.Error](err)
	return ok && (failed.Code == string(code) || code == acl.TooLarge && failed.Status == acl.Statuses[code])
}
