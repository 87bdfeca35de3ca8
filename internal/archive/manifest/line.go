// Package manifest signs and verifies whole archives. A manifest is a text file of JSON lines:
//
//	{"path":"2024/a.json","size":18,"sha256":"…","signature":{"alg":…,"keyId":…,"sig":…},"receipt":"…"}
//	{"path":"film.mov","size":5368709120,"sha256":"…"}
//	{"path":"old.json","forgotten":true}
//	{"seal":"voidkeys-seal-v1\n…","folders":["."],"exclude":[".DS_Store"],"signature":{…}}
//
// Where several lines have one path, the last is current and the others are history. A seal covers the
// current lines above it, and nothing vouches for those below the last one. Lines are appended, or the
// manifest is replaced whole, so a crash can at worst cut the last line short.
//
// A line may have other members. A path that is not UTF-8 is also in "pathBytes", in base64. A link to no file has "link":true,
// and the size and hash of its target's name, with slashes and in Unicode form NFC. If all paths begin with "..", as an
// unsealed manifest's may, the root stands for the deepest folder that holds them all.
//
// "seal" is the signed text, which verifies as a snapshot does, and its SHA-256 is the seal's digest. It is the line
// voidkeys-seal-v1, and then a line of JSON with "name", "number", "time" and "contents". A new manifest starts with seal 0,
// of no files. "contents" is the SHA-256 of these lines, each ended by a line feed, with all hex in lower case:
//
//  1. "folder HEX" for each of "folders", and then "exclude HEX" for each of "exclude", in their order. HEX is the text's bytes.
//  2. "signed HASH" or "unsigned HASH" for each current file above the seal, in order of HASH. That is the SHA-256 of
//     "file SIZE SHA256 PATH", or of "link SIZE SHA256 PATH".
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
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/voidkeys/voidkeys/sdk/go/client"
)

// LargestFile is the highest limit on a snapshot's size that a server can have.
const LargestFile = 1 << 30

// Line records a file, that a file is forgotten, or a seal.
type Line struct {
	Path string `json:"path,omitzero"`
	// PathBytes is the exact path, if that is not UTF-8 and so cannot be a JSON string.
	PathBytes []byte `json:"pathBytes,omitzero"`
	// Link marks a link that leads to no file. Size and SHA256 are then those of its target's name.
	Link      bool   `json:"link,omitzero"`
	Size      *int64 `json:"size,omitzero"`
	SHA256    string `json:"sha256,omitzero"`
	Forgotten bool   `json:"forgotten,omitzero"`

	Statement string `json:"seal,omitzero"`
	Scope

	Signature client.Signature `json:"signature,omitzero"`
	Receipt   string           `json:"receipt,omitzero"`
	// Others are the members that somebody else has added.
	Others jsontext.Value `json:",embed"` //nolint:staticcheck // It knows an earlier name of this option.
}

// IsSeal reports whether the line is a seal, and not about a file.
func (l Line) IsSeal() bool { return l.Path == "" && l.Statement != "" }

func (l Line) isSigned() bool { return l.Signature.Sig != "" }

// at returns the line with a path.
func (l Line) at(path string) Line {
	l.Path = validText(path)
	if l.Path != path {
		l.PathBytes = []byte(path)
	}
	return l
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// IsDigest reports whether text is a SHA-256 in hex.
func IsDigest(text string) bool {
	digest, err := hex.DecodeString(text)
	return err == nil && len(digest) == sha256.Size
}

func parseLine(text []byte) (Line, error) {
	var line Line
	if !utf8.Valid(text) {
		return line, errors.New("this is not UTF-8; save the manifest as UTF-8")
	}
	err := json.Unmarshal(text, &line)
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok && wrong.JSONPointer != "" {
		return Line{}, fmt.Errorf(`%q has the wrong kind of value; "size" is a whole number, "signature" an object, and "path" and "sha256" are text`, wrong.JSONPointer.LastToken())
	}
	if err != nil || !line.isWhole() {
		return Line{}, errors.New(`this is not a JSON object on one line, with "path", "size" and "sha256", or with "seal" and "signature"`)
	}
	line.SHA256 = strings.ToLower(line.SHA256)
	return line, nil
}

func (l Line) isWhole() bool {
	switch {
	case l.Path == "":
		return l.IsSeal() && l.isSigned()
	case l.Forgotten:
		return true
	}
	return l.Size != nil && *l.Size >= 0 && IsDigest(l.SHA256)
}

// isCut reports whether text is only the start of a line, as a killed run may leave at the end.
func isCut(text []byte) bool {
	_, err := jsontext.NewDecoder(bytes.NewReader(text)).ReadValue()
	begins := func(start string) bool {
		return bytes.HasPrefix(text, []byte(start)) || strings.HasPrefix(start, string(text))
	}
	return errors.Is(err, io.ErrUnexpectedEOF) && slices.ContainsFunc([]string{`{"path":"`, `{"seal":"`}, begins)
}

func (l Line) appendTo(text []byte) ([]byte, error) {
	encoded, err := json.Marshal(l)
	if len(encoded) >= longestLine {
		return text, errors.New("a line of the manifest would pass 1 MiB; name fewer folders, such as the one that holds them")
	}
	return append(append(text, encoded...), '\n'), err
}
