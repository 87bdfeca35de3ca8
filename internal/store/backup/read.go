package backup

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/hmac"
	"errors"
	"fmt"
	"hash"
	"io"
	"iter"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/wire/textfile"
)

// The longest lines that are read. They keep a file that is no backup from filling the memory.
const (
	maxHeader = 64 << 10
	maxRow    = 128 << 20
)

var errLongLine = errors.New("a line is too long to be part of a backup")

// Reader reads one backup.
type Reader struct {
	// Header is not authenticated until Load has returned nil.
	Header Header

	in     *bufio.Reader
	text   []byte // the last line, whose room is used again
	number int
	first  []byte
	end    error // io.EOF after a good trailer
}

// NewReader reads the header.
func NewReader(in io.Reader) (*Reader, error) {
	r := &Reader{in: bufio.NewReaderSize(textfile.NewReader(in), maxHeader)}
	text, err := r.next(maxHeader)
	if errors.Is(err, errLongLine) {
		return nil, notABackup(r.text)
	}
	if err != nil {
		return nil, err
	}
	var k kind
	if json.Unmarshal(text, &k) != nil || k.Format != formatName {
		return nil, notABackup(text)
	}
	if k.Version > version {
		return nil, fmt.Errorf("the backup has format version %d, from a newer release, and this one knows up to %d; upgrade voidkeys", k.Version, version)
	}
	if json.Unmarshal(text, &r.Header) != nil || r.Header.WrappedBy == "" || len(r.Header.WrappedKey) == 0 {
		return nil, damaged("has a damaged first line")
	}
	r.first = bytes.Clone(text)
	return r, nil
}

func notABackup(first []byte) error {
	switch {
	case first == nil:
		return damaged("is empty")
	case bytes.HasPrefix(first, []byte("\x1f\x8b")):
		return errors.New("the backup is compressed; unpack it with gunzip first")
	case bytes.HasPrefix(first, []byte("SQLite format")):
		return errors.New("this is a SQLite store, not a backup; put it in the data folder as voidkeys.db")
	case bytes.Contains(first, []byte(formatName)), string(first) == "{":
		return damaged("has a damaged first line, or was reformatted")
	}
	return errors.New(`this is not a backup; give a file that "voidkeys backup" wrote`)
}

// next returns the next line that is not blank, or nil at the end. It gives up after about limit bytes.
// A bufio.Scanner would search a long line from its start again after each read.
func (r *Reader) next(limit int) ([]byte, error) {
	r.text = r.text[:0]
	for read := 0; read < limit; {
		piece, err := r.in.ReadSlice('\n')
		r.text, read = append(r.text, piece...), read+len(piece)
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("cannot read the backup: %w", err)
		}
		if len(r.text) == 0 {
			return nil, nil
		}
		r.number++
		if text := bytes.TrimSpace(r.text); len(text) > 0 {
			return text, nil
		}
		r.text = r.text[:0]
	}
	return nil, fmt.Errorf("cannot read the backup: %w", errLongLine)
}

// Load hands the rows to load, and returns nil only if the backup is whole. The rows are not
// authenticated until then, so load must put them where an error takes them back.
func (r *Reader) Load(mac hash.Hash, load func(iter.Seq2[db.Row, error]) error) error {
	cover(mac, r.first)
	rows := func(yield func(db.Row, error) bool) {
		for r.end == nil {
			var row db.Row
			row, r.end = r.row(mac)
			if errors.Is(r.end, io.EOF) || !yield(row, r.end) {
				return
			}
		}
	}
	failure := load(rows)
	// The database may have refused a row because it was altered. Only the trailer can tell.
	for range rows {
	}
	if errors.Is(r.end, io.EOF) {
		return failure
	}
	return r.end
}

// Unverified yields the rows of some tables with no check, for when the store key is lost. It does
// refuse a backup that is cut short.
func (r *Reader) Unverified(tables ...string) iter.Seq2[db.Row, error] {
	return func(yield func(db.Row, error) bool) {
		for {
			_, l, err := r.line()
			if err != nil {
				yield(db.Row{}, err)
				return
			}
			if l.MAC != nil || (slices.Contains(tables, l.Table) && !yield(l.row(), nil)) {
				return
			}
		}
	}
}

func (r *Reader) row(mac hash.Hash) (db.Row, error) {
	text, l, err := r.line()
	if err != nil {
		return db.Row{}, err
	}
	if l.MAC != nil {
		return db.Row{}, r.finish(l.MAC, mac.Sum(nil))
	}
	cover(mac, text)
	return l.row(), nil
}

// line returns the next row or the trailer, with its text.
func (r *Reader) line() (text []byte, l line, err error) {
	text, err = r.next(maxRow)
	if text == nil {
		return nil, l, cmp.Or(err, damaged("is cut short after line %d", r.number))
	}
	if json.Unmarshal(text, &l, json.RejectUnknownMembers(true)) != nil || (l.Table == "") == (l.MAC == nil) {
		return nil, l, damaged("is damaged or cut short in line %d", r.number)
	}
	return text, l, nil
}

func (l line) row() db.Row {
	row := db.Row{Table: l.Table, Values: make(map[string]any, len(l.Row))}
	for name, c := range l.Row {
		row.Values[name] = c.value
	}
	return row
}

func (r *Reader) finish(found, want []byte) error {
	if !hmac.Equal(found, want) {
		return damaged("was altered after it was made")
	}
	more, err := r.next(maxRow)
	if more != nil {
		return damaged("goes on past its end, in line %d", r.number)
	}
	return cmp.Or(err, io.EOF)
}

func cover(mac hash.Hash, text []byte) {
	mac.Write(text)
	mac.Write([]byte{'\n'})
}
