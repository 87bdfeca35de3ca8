package manifest

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path"
	"path/filepath"

	"github.com/voidkeys/voidkeys/internal/wire/textfile"
)

const longestLine = 1 << 20

// Options say how a manifest is read.
type Options struct {
	Root     string // where the paths start; by default the manifest's folder
	Unsealed bool   // take the lines as they stand if there is no valid seal
	Seal     string // the digest that the last seal must have, if any
	Complete bool   // a file that is not listed fails verification
}

// Manifest is an open manifest. Its lines stay on disk: memory holds two hashes for each path.
type Manifest struct {
	name    string // as it was given
	options Options
	report  Report
	tree
	file *os.File
	size int64 // when it was indexed; what another run appends later is not read

	current map[pathKey]*entry // as of the last seal
	tail    map[pathKey]*entry // what the lines after it say
	seal    *row               // the last, valid or not
	last    int                // the number of the last line
	damaged error              // of the first line that cannot be read, unless that is the cut one
	cutAt   int                // the number of the last line, if it is cut short
}

type pathKey [sha256.Size]byte

func keyOf(path string) pathKey { return sha256.Sum256([]byte(path)) }

// entry describes the latest line of a path.
type entry struct {
	number    int
	size      int64
	record    [sha256.Size]byte
	signed    bool
	link      bool
	forgotten bool

	absent  bool // no file has the path
	good    bool // its signature was checked, and verifies
	refused bool // its signature was checked, and is to be replaced
}

func entryOf(number int, path string, line Line) *entry {
	if line.Forgotten {
		return &entry{number: number, forgotten: true}
	}
	return &entry{number: number, size: *line.Size, record: recordOf(path, line), signed: line.isSigned(), link: line.Link}
}

// Open opens a manifest for reading. It writes nothing, so the archive may be read-only.
func Open(name string, options Options, report Report) (*Manifest, error) {
	m, err := newManifest(name, options, report)
	if err != nil {
		return nil, err
	}
	return m, m.load()
}

func newManifest(name string, options Options, report Report) (*Manifest, error) {
	given := cmp.Or(options.Root, filepath.Dir(name))
	root, err := realPath(given)
	if err == nil && !isFolder(root) {
		err = errors.New("not a folder")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", given, fileError(err))
	}
	return &Manifest{name: name, options: options, report: report, tree: tree{given: given, root: root, base: "."}}, nil
}

// Close closes the file.
func (m *Manifest) Close() error {
	file := m.file
	m.file = nil
	if file == nil {
		return nil
	}
	return file.Close()
}

// load opens the file, and finds the last seal and the latest line of each path.
func (m *Manifest) load() error {
	info, err := statFile(m.name)
	if err == nil {
		m.file, err = os.Open(m.name)
	}
	if err == nil {
		info, err = m.file.Stat() // Another run may have replaced it meanwhile.
	}
	if err != nil {
		return errors.Join(fmt.Errorf("%s: %w", m.name, fileError(err)), m.Close())
	}
	m.size, m.current, m.tail = info.Size(), map[pathKey]*entry{}, map[pathKey]*entry{}
	m.seal, m.last, m.damaged, m.cutAt = nil, 0, nil, 0

	var cut error
	for r, err := range m.rows() {
		if err != nil {
			return errors.Join(err, m.Close())
		}
		if m.damaged == nil {
			m.damaged = cut // It was not the last line after all.
		}
		m.last, m.cutAt = r.number, 0
		switch {
		case r.IsSeal():
			m.seal = &r
			m.takeTail()
		case r.damage == nil:
			m.tail[keyOf(r.path)] = entryOf(r.number, r.path, r.Line)
		case isCut(r.text):
			m.cutAt, cut = r.number, fmt.Errorf("%s: %w", r.path, r.damage)
		case m.damaged == nil:
			m.damaged = fmt.Errorf("%s: %w", r.path, r.damage)
		}
	}
	return nil
}

// takeTail makes current the lines that have followed the last seal.
func (m *Manifest) takeTail() {
	for key, e := range m.tail {
		m.current[key] = e
		if e.forgotten {
			delete(m.current, key)
		}
	}
	m.tail = map[pathKey]*entry{}
}

// row is a line as it stands in the file.
type row struct {
	Line
	number int
	text   []byte
	path   string // exact and clean; of a seal or a damaged line, where it stands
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
	switch {
	case r.damage != nil:
		r.path = fmt.Sprintf("%s, line %d", m.name, number)
	case r.IsSeal():
		r.path = fmt.Sprintf("%s, the seal on line %d", m.name, number)
	case len(r.PathBytes) > 0:
		r.path = path.Clean(string(r.PathBytes))
	default:
		r.path = path.Clean(r.Path)
	}
	return r
}

// isIn reports whether a row is the one that an index has for its file.
func (r row) isIn(index map[pathKey]*entry) bool {
	e := index[keyOf(r.path)]
	return e != nil && e.number == r.number && !r.Forgotten && r.Path != ""
}

func (m *Manifest) isCurrent(r row) bool { return r.isIn(m.current) }

// eachCurrent calls do with each current row.
func (m *Manifest) eachCurrent(do func(row, *entry)) error {
	for r, err := range m.rows() {
		if err != nil {
			return err
		}
		if m.isCurrent(r) {
			do(r, m.current[keyOf(r.path)])
		}
	}
	return nil
}

// Signatures gives the "sig" of every line that has one.
func (m *Manifest) Signatures() iter.Seq[string] {
	return func(yield func(string) bool) {
		for r, err := range m.rows() {
			if err == nil && r.isSigned() && !yield(r.Signature.Sig) {
				return
			}
		}
	}
}
