package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"regexp"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/wire"
)

const (
	// A list grows with each key, so a project's lists together would grow with the square of their number. One that is
	// longer than shortList is therefore held as a patch to an earlier one, if that is patchGain times shorter.
	shortList = 8 << 10
	patchGain = 16
	// maxList bounds what a patch from a mirror can make.
	maxList = 64 << 20
)

// listFile is a key list as the store and a mirror hold it.
type listFile struct {
	sha256 string
	body   []byte    // the list, or a patch
	base   *listFile // nil unless body is a patch; it is never a patch itself
	list   []byte
}

// patch makes a list from another, which is named by its SHA-256.
type patch struct {
	Base  string `json:"base"`
	Parts []part `json:"parts"`
}

// part is a range of the base's bytes, followed by some text.
type part struct {
	From int    `json:"from,omitzero"`
	To   int    `json:"to,omitzero"`
	Text string `json:"text,omitzero"`
}

var validHash = regexp.MustCompile(`^[0-9a-f]{64}$`)

func listPath(hash, extension string) string { return "keys/sha256/" + hash + extension }

// files returns what a reader needs to have the list, or nothing for nil.
func (f *listFile) files() []File {
	if f == nil {
		return nil
	}
	if f.base == nil {
		return []File{{Path: listPath(f.sha256, ".json"), Data: f.body}}
	}
	return append(f.base.files(), File{Path: listPath(f.sha256, ".patch"), Data: f.body})
}

// packList returns a list in the form in which to hold it. earlier may be nil.
func packList(list []byte, earlier *listFile) *listFile {
	f := &listFile{sha256: wire.Digest(list), body: list, list: list}
	if earlier == nil || len(list) <= shortList {
		return f
	}
	base := earlier
	if base.base != nil {
		base = base.base
	}
	body, err := json.Marshal(patch{base.sha256, diff(base.list, list)})
	if err == nil && len(body)*patchGain <= len(list) && base.sha256 != f.sha256 {
		f.body, f.base = body, base
	}
	return f
}

// diff compares two lists piece by piece. A piece ends with an object, such as a key or an exception.
func diff(base, list []byte) []part {
	end := []byte("}")
	offsets, offset := map[string]int{}, 0
	for piece := range bytes.SplitAfterSeq(base, end) {
		offsets[string(piece)] = offset
		offset += len(piece)
	}
	parts := []part{{}}
	for piece := range bytes.SplitAfterSeq(list, end) {
		last := &parts[len(parts)-1]
		from, found := offsets[string(piece)]
		switch {
		case last.Text == "" && bytes.HasPrefix(base[last.To:], piece):
			last.To += len(piece)
		case found:
			parts = append(parts, part{From: from, To: from + len(piece)})
		default:
			last.Text += string(piece)
		}
	}
	return parts
}

// apply returns nil if the patch does not fit.
func (p patch) apply(base []byte) (list []byte) {
	for _, part := range p.Parts {
		if part.From < 0 || part.From > part.To || part.To > len(base) || len(list) > maxList {
			return nil
		}
		list = append(append(list, base[part.From:part.To]...), part.Text...)
	}
	return list
}

// errNoList is wrapped by the error for a key list that is absent, or does not give its hash.
var errNoList = errors.New("is missing or damaged")

// unpackList returns the list that has a hash. fetch returns the body that is held under a hash, or fs.ErrNotExist.
func unpackList(hash string, fetch func(hash string) ([]byte, error)) (*listFile, error) {
	lacking := fmt.Errorf("%.100s %w", listPath(hash, ".json"), errNoList)
	get := func(hash string) (*listFile, error) {
		if !validHash.MatchString(hash) {
			return nil, lacking
		}
		body, err := fetch(hash)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, lacking
		}
		return &listFile{sha256: hash, body: body, list: body}, err
	}
	f, err := get(hash)
	if err != nil || wire.Digest(f.list) == hash {
		return f, err
	}
	var p patch
	if json.Unmarshal(f.body, &p) != nil {
		return nil, lacking
	}
	f.base, err = get(p.Base)
	if err != nil {
		return nil, err
	}
	f.list = p.apply(f.base.list)
	if wire.Digest(f.list) != hash || wire.Digest(f.base.list) != p.Base {
		return nil, lacking
	}
	return f, nil
}
