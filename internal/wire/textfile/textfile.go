// Package textfile reads text as editors and shells save it. It is never used on snapshots.
package textfile

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/voidkeys/voidkeys/internal/wire/bounded"
)

// Decode returns b as UTF-8, without a byte order mark or surrounding white space.
func Decode(b []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), b)
	return bytes.TrimSpace(text), err
}

// Read reads and decodes a file.
func Read(path string) ([]byte, error) {
	b, err := bounded.ReadFile(path, bounded.Text)
	if err != nil {
		return nil, err
	}
	return Decode(b)
}

// NewReader gives a text that is too long to hold as UTF-8, without a byte order mark.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}
