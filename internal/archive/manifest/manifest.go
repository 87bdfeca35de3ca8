package manifest

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/unicode/norm"

	"github.com/voidkeys/voidkeys/internal/wire/textfile"
)

const (
	longestLine = 1 << 20
	chunkLines  = 300 // three full lookups
)

// Report hears how the work goes. Its functions are called one at a time.
type Report struct {
	Progress func(step string, done, total int64) // the total is 0 if it is not known
	Failure  func(path string, err error)
}

// Tally counts the files of a run.
type Tally struct {
	Done    int64 // signed, verified or given a receipt
	Skipped int64 // needed nothing
	Failed  int64
}

// Manifest is an open manifest. Its lines stay on disk: memory holds a few dozen bytes for each path.
type Manifest struct {
	name   string // as it was given
	folder string // absolute, with links resolved
	report Report
	file   *os.File
	size   int64 // when it was indexed; what another run appends later is not read

	current map[pathKey]latest
	damaged error // of the first line that cannot be read, unless that is the cut one
	cutAt   int   // the number of the last line, if it is cut short
}

// pathKey is the start of a path's SHA-256.
type pathKey [16]byte

func keyOf(path string) pathKey {
	sum := sha256.Sum256([]byte(path))
	return pathKey(sum[:])
}

// latest describes the current line of a path.
type latest struct {
	number  int
	content [8]byte // the start of the SHA-256 of the line's "sha256"; enough to notice a change
	refused bool    // its signature no longer verifies
	visited bool    // this run has come to the file
}

func contentOf(line Line) [8]byte {
	sum := sha256.Sum256([]byte(line.SHA256))
	return [8]byte(sum[:])
}

// Open opens a manifest for reading. It writes nothing, so the archive may be read-only.
func Open(name string, report Report) (*Manifest, error) {
	folder, err := realPath(filepath.Dir(name))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, fileError(err))
	}
	m := &Manifest{name: name, folder: folder, report: report}
	if err := m.load(); err != nil {
		return nil, err
	}
	return m, nil
}

// Close closes the file.
func (m *Manifest) Close() error { return m.file.Close() }

// load opens the file and finds the current line of each path.
func (m *Manifest) load() error {
	info, err := statFile(m.name)
	if err == nil {
		m.file, err = os.Open(m.name)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", m.name, fileError(err))
	}
	m.size, m.current, m.damaged, m.cutAt = info.Size(), map[pathKey]latest{}, nil, 0

	var cut error
	for r, err := range m.rows() {
		if err != nil {
			return errors.Join(err, m.Close())
		}
		if m.damaged == nil {
			m.damaged = cut // It was not the last line after all.
		}
		m.cutAt = 0
		switch {
		case r.damage == nil:
			m.current[keyOf(r.path)] = latest{number: r.number, content: contentOf(r.Line)}
		case isCut(r.text):
			m.cutAt, cut = r.number, fmt.Errorf("%s: %w", r.path, r.damage)
		case m.damaged == nil:
			m.damaged = fmt.Errorf("%s: %w", r.path, r.damage)
		}
	}
	return nil
}

// row is a line as it stands in the file.
type row struct {
	Line
	number int
	text   []byte
	path   string // clean and with slashes; of a damaged line, where it stands
	damage error

	found     *string // the receipt that a lookup gave, or "" for none; nil if it was not looked up
	withdrawn bool    // what was found is an entry that the key list withdraws
	revised   []byte  // the lines that are to take its place, if any
}

// rows reads the lines that are not blank.
func (m *Manifest) rows() iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		lines := bufio.NewScanner(textfile.NewReader(io.NewSectionReader(m.file, 0, m.size)))
		lines.Buffer(nil, longestLine)
		for number := 1; lines.Scan(); number++ {
			// Manifests that were joined may each have had a byte order mark.
			text := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")))
			if len(text) > 0 && !yield(m.parseRow(number, bytes.Clone(text)), nil) {
				return
			}
		}
		switch err := lines.Err(); {
		case errors.Is(err, bufio.ErrTooLong):
			yield(row{}, fmt.Errorf("%s has a line of over 1 MiB, so it is not a manifest", m.name))
		case err != nil:
			yield(row{}, err)
		}
	}
}

func (m *Manifest) parseRow(number int, text []byte) row {
	r := row{number: number, text: text}
	r.Line, r.damage = parseLine(text)
	if r.damage != nil {
		r.path = fmt.Sprintf("%s, line %d", m.name, number)
		return r
	}
	r.path = r.Path
	if len(r.PathBytes) > 0 {
		r.path = string(r.PathBytes)
	}
	r.path = path.Clean(filepath.ToSlash(m.respell(r.path)))
	return r
}

// respell returns a path as this system has it. Windows separates with backslashes, and a copy through
// macOS may store an accented letter as two characters. A file with exactly the given path comes first.
func (m *Manifest) respell(path string) string {
	slashed := strings.ReplaceAll(path, `\`, "/")
	spellings := slices.Compact([]string{path, slashed, norm.NFC.String(slashed), norm.NFD.String(slashed)})
	if len(spellings) == 1 {
		return path
	}
	for _, spelling := range spellings {
		if _, err := os.Lstat(m.locate(spelling)); err == nil {
			return spelling
		}
	}
	return path
}

func (m *Manifest) isCurrent(r row) bool { return m.current[keyOf(r.path)].number == r.number }

// Signatures gives the "sig" of every line that can be read.
func (m *Manifest) Signatures() iter.Seq[string] {
	return func(yield func(string) bool) {
		for r, err := range m.rows() {
			if err == nil && r.damage == nil && !yield(r.Signature.Sig) {
				return
			}
		}
	}
}

// A pass is one reading of the manifest, a chunk of rows at a time.
type pass struct {
	step    string
	workers int
	// prepare gets the current rows of a chunk together, and work then gets each of them, several at once.
	prepare func([]*row)
	work    func(*row) error
	// then gets every row, in order, with the result of its work if it had any. Its error ends the pass.
	then func(r row, result error) error
}

func (m *Manifest) run(p pass) error {
	var chunk []row
	var done int64
	finish := func() error {
		var current []*row
		for i := range chunk {
			if m.isCurrent(chunk[i]) {
				current = append(current, &chunk[i])
			}
		}
		p.prepare(current)
		results := make([]error, len(chunk))
		var group errgroup.Group
		group.SetLimit(p.workers)
		for i := range chunk {
			if m.isCurrent(chunk[i]) {
				done++
				group.Go(func() error {
					results[i] = p.work(&chunk[i])
					return nil
				})
			}
		}
		_ = group.Wait()
		for i, r := range chunk {
			if err := p.then(r, results[i]); err != nil {
				return err
			}
		}
		chunk = chunk[:0]
		m.report.Progress(p.step, done, int64(len(m.current)))
		return nil
	}
	for r, err := range m.rows() {
		if err != nil {
			return err
		}
		if len(chunk) == chunkLines {
			if err := finish(); err != nil {
				return err
			}
		}
		chunk = append(chunk, r)
	}
	return finish()
}

// locate returns where the file of a path is.
func (m *Manifest) locate(path string) string {
	name := filepath.FromSlash(path)
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(m.folder, name)
}

// pathOf returns the path under which a file or folder is listed. One inside the manifest's folder keeps
// the links in its name, so that the archive can be moved.
func (m *Manifest) pathOf(name string) (string, error) {
	relative, err := filepath.Rel(filepath.Dir(m.name), name)
	if err == nil && filepath.IsLocal(relative) {
		return filepath.ToSlash(relative), nil
	}
	parent, err := realPath(filepath.Dir(filepath.Clean(name)))
	if err != nil {
		return "", fileError(err)
	}
	relative, err = filepath.Rel(m.folder, filepath.Join(parent, filepath.Base(name)))
	return filepath.ToSlash(relative), err
}

// realPath returns an absolute path with no links, from which ".." leads where the system would go.
func realPath(name string) (string, error) {
	if !filepath.IsAbs(name) {
		here, err := os.Getwd()
		if err != nil {
			return "", err
		}
		name = here + string(filepath.Separator) + name // not joined, which would undo ".." before the links are followed
	}
	return filepath.EvalSymlinks(name)
}
