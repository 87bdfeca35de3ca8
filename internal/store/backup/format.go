// Package backup reads and writes backups, and the places that hold them. It knows no domain rules.
//
// A backup is UTF-8 text with one JSON object a line: a header, the rows, and a trailer.
//
//	{"format":"voidkeys-backup","version":3,"schema":14,"createdAt":"…","serial":7,"wrappedBy":"…","wrappedKey":"…"}
//	{"table":"keys","row":{"id":"void-2026-05","public_key":{"base64":"…"},"wrapped_seed":null,…}}
//	{"mac":"…"}
//
// A row's values are JSON's null, booleans, strings and 64-bit integers, and {"base64":…} for bytes.
// All base64 is standard and padded.
//
// The MAC is HMAC-SHA256 of each line before the trailer, followed by one LF. Its key is 32 bytes of
// HKDF-SHA256 of the store key, with no salt and the info "voidkeys v1 backup". A byte order mark,
// blank lines and white space around a line are not part of it, so a backup survives being copied
// as text.
//
// Versions 1, 2 and 3 have the same layout, and differ in their tables and columns. All are read.
package backup

import (
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	formatName = "voidkeys-backup"
	version    = 3
)

// Header is what must be known before the rows can be checked.
type Header struct {
	Schema     int64     `json:"schema"`
	CreatedAt  time.Time `json:"createdAt"`
	Serial     int64     `json:"serial"` // of the last change that the backup holds
	WrappedBy  string    `json:"wrappedBy"`
	WrappedKey []byte    `json:"wrappedKey"` // the store key
}

// kind is the part of the first line that every version will have.
type kind struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

type firstLine struct {
	kind
	Header
}

// line is a row or the trailer.
type line struct {
	Table string          `json:"table,omitzero"`
	Row   map[string]cell `json:"row,omitzero"`
	MAC   []byte          `json:"mac,omitzero"`
}

// cell is one value of a db.Row.
type cell struct{ value any }

type binary struct {
	Bytes []byte `json:"base64"`
}

func (c cell) MarshalJSONTo(out *jsontext.Encoder) error {
	switch v := c.value.(type) {
	case []byte:
		return json.MarshalEncode(out, binary{v})
	case string:
		if !utf8.ValidString(v) { // only in an altered row, which must not stop the backup
			return json.MarshalEncode(out, binary{[]byte(v)})
		}
	}
	return json.MarshalEncode(out, c.value)
}

func (c *cell) UnmarshalJSON(text []byte) error {
	switch jsontext.Value(text).Kind() {
	case '{':
		var b binary
		err := json.Unmarshal(text, &b)
		c.value = b.Bytes
		return err
	case '0':
		// As a float64, a year in nanoseconds would lose its last digits.
		if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			c.value = n
			return nil
		}
	}
	return json.Unmarshal(text, &c.value)
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("the backup %s; fetch it again, or use another", fmt.Sprintf(format, args...))
}
