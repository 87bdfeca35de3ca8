// Package manifest signs and verifies whole archives. A manifest is a text file with a JSON line for
// each signed file:
//
//	{"path":"2024/a.json","size":18,"sha256":"…","signature":{"alg":…,"keyId":…,"sig":…},"receipt":"…"}
//
// The path is relative to the manifest's folder. Where several lines have one path, the last is current
// and the others are history, which nothing here removes. Lines are appended, or the manifest is
// replaced whole, so a crash can at worst cut the last line short.
//
// A fault of one file is reported and the work goes on. Any other fault ends the work with an error.
package manifest

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/voidkeys/voidkeys/sdk/go/client"
)

// LargestFile is the highest limit on a snapshot's size that a server can have.
const LargestFile = 1 << 30

// Line records one signature of one file.
type Line struct {
	Path string `json:"path"`
	// PathBytes is the exact path, if that is not UTF-8 and so cannot be a JSON string.
	PathBytes []byte           `json:"pathBytes,omitzero"`
	Size      int64            `json:"size"`
	SHA256    string           `json:"sha256"`
	Signature client.Signature `json:"signature"`
	Receipt   string           `json:"receipt,omitzero"`
	// Others are the members that somebody else has added.
	Others jsontext.Value `json:",embed"` //nolint:staticcheck // It knows an earlier name of this option.
}

func newLine(path string, content []byte) Line {
	line := Line{Path: strings.ToValidUTF8(path, "\uFFFD"), Size: int64(len(content)), SHA256: digestOf(content)}
	if line.Path != path {
		line.PathBytes = []byte(path)
	}
	return line
}

func digestOf(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func parseLine(text []byte) (Line, error) {
	var line Line
	if !utf8.Valid(text) {
		return line, errors.New("this is not UTF-8; save the manifest as UTF-8")
	}
	err := json.Unmarshal(text, &line)
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok && wrong.JSONPointer != "" {
		return line, fmt.Errorf(`%q has the wrong kind of value; "size" is a whole number, "signature" an object, and the rest text`, wrong.JSONPointer.LastToken())
	}
	digest, notHex := hex.DecodeString(line.SHA256)
	if err != nil || notHex != nil || len(digest) != sha256.Size || line.Path == "" || line.Size < 1 || line.Signature.Sig == "" {
		return line, errors.New(`this is not a JSON object on one line, with "path", "size", "sha256" and "signature"`)
	}
	line.SHA256 = strings.ToLower(line.SHA256)
	return line, nil
}

// isCut reports whether text is only the start of a line, as a killed run may leave at the end.
func isCut(text []byte) bool {
	start := []byte(`{"path":"`)
	_, err := jsontext.NewDecoder(bytes.NewReader(text)).ReadValue()
	return errors.Is(err, io.ErrUnexpectedEOF) && (bytes.HasPrefix(text, start) || bytes.HasPrefix(start, text))
}

func (l Line) appendTo(text []byte) ([]byte, error) {
	encoded, err := json.Marshal(l)
	return append(append(text, encoded...), '\n'), err
}

// ErrChanged is the fault of a file that is not what its line records.
var ErrChanged = errors.New("changed since it was signed")

var errMissing = errors.New("missing")

// read returns a file's content if it is what the line records.
func (l Line) read(name string) ([]byte, error) {
	info, err := statFile(name)
	switch {
	case err != nil:
		return nil, err
	case info.Size() != l.Size:
		return nil, fmt.Errorf("%w: it had %d bytes, and has %d", ErrChanged, l.Size, info.Size())
	case info.Size() > LargestFile:
		return nil, errors.New("too large: no server signs more than 1 GiB")
	}
	content, err := os.ReadFile(name)
	if err != nil {
		return nil, fileError(err)
	}
	if digestOf(content) != l.SHA256 {
		return nil, fmt.Errorf("%w: it has the same size, and other bytes", ErrChanged)
	}
	return content, nil
}

// statFile follows links. It refuses a pipe or a device, whose reading might never end.
func statFile(name string) (fs.FileInfo, error) {
	info, err := os.Stat(name)
	switch {
	case err != nil:
		return nil, fileError(err)
	case info.IsDir():
		return nil, errors.New("a folder, or a link to one, which is followed only if it is named")
	case !info.Mode().IsRegular():
		return nil, errors.New("not a regular file")
	}
	return info, nil
}

// fileError leaves out the path, which the report gives.
func fileError(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errMissing
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}
