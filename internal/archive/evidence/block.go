package evidence

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/go-json-experiment/json"
)

const (
	// longestBlock has room for the longest key list, in base64.
	longestBlock = 16 << 20
	// margin is what mail and editors put around a line. None of it is in base64.
	margin = " \t\r\n>\u00A0\uFEFF"
)

// block is the text from a BEGIN line to its END line. Package pem is of no use for reading
// one, since it skips a damaged block in silence and needs the whole file in memory.
type block struct {
	label string
	body  []byte
	line  int // the number of the first
	span
}

// span is where a block lies in its file.
type span struct{ start, end int64 }

// blocks reads the blocks of this format, and skips any text between them. It ends at its first error.
func blocks(r io.Reader) iter.Seq2[block, error] {
	return func(yield func(block, error) bool) {
		s := newScanner(r)
		for {
			b, err := s.next()
			if errors.Is(err, io.EOF) || !yield(b, err) || err != nil {
				return
			}
		}
	}
}

type scanner struct {
	lines  *bufio.Scanner
	number int
	span   // of the last line
}

func newScanner(r io.Reader) *scanner {
	s := &scanner{lines: bufio.NewScanner(r)}
	s.lines.Buffer(nil, longestBlock)
	s.lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		length, line, err := bufio.ScanLines(data, atEOF)
		if length > 0 {
			s.number++
			s.span = span{s.end, s.end + int64(length)}
		}
		return length, line, err
	})
	return s
}

// next returns io.EOF if no block is left.
func (s *scanner) next() (b block, err error) {
	var encoded []byte
	for s.lines.Scan() {
		line := trim(s.lines.Bytes())
		begun, ended := labelIn(line, "-----BEGIN "), labelIn(line, "-----END ")
		switch {
		case b.label == "" && ended != "":
			return b, fmt.Errorf("the block that ends at line %d has lost its beginning", s.number)
		case b.label == "":
			b = block{label: begun, line: s.number, span: s.span}
		case ended == b.label:
			b.end = s.end
			b.body, err = base64.StdEncoding.AppendDecode(nil, encoded)
			if err != nil {
				return b, b.damaged("is not base64")
			}
			return b, nil
		case begun != "" || ended != "":
			return b, b.damaged("has lost its end")
		case len(encoded)+len(line) > longestBlock:
			return b, b.damaged("is over 16 MiB")
		default:
			encoded = append(encoded, line...)
		}
	}
	switch err := s.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return b, errors.New("it has a line of over 16 MiB")
	case err != nil:
		return b, err
	case b.label != "":
		return b, b.damaged("is cut short")
	}
	return b, io.EOF
}

func trim(line []byte) []byte {
	return bytes.TrimFunc(line, func(r rune) bool { return strings.ContainsRune(margin, r) })
}

// labelIn returns "" unless the line is a boundary of one of this format's blocks.
func labelIn(line []byte, boundary string) string {
	rest, begins := bytes.CutPrefix(line, []byte(boundary))
	label, ends := bytes.CutSuffix(rest, []byte("-----"))
	if !begins || !ends || !bytes.HasPrefix(label, []byte(labelPrefix)) {
		return ""
	}
	return string(label)
}

func (b block) damaged(how string) error {
	return fmt.Errorf("the block %.40q at line %d %s", b.label, b.line, how)
}

// decode refuses a member that it does not know, which bringing the file up to date would lose.
func (b block) decode(into any) error {
	if json.Unmarshal(b.body, into, json.RejectUnknownMembers(true)) != nil {
		return b.damaged("is damaged")
	}
	return nil
}
