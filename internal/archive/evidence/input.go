package evidence

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/archive/manifest"
	"github.com/voidkeys/voidkeys/internal/wire/bounded"
	"github.com/voidkeys/voidkeys/internal/wire/textfile"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// Input is a snapshot as somebody saved it.
type Input struct {
	Name      string
	Snapshot  []byte
	Digest    Digest
	Signature receiver.Signature // zero if none was saved with it
	FromBody  bool               // the file is a webhook body
}

// companions are the endings of files that go with a snapshot, and are not one.
var companions = []string{".sig", ".sig.old", ".tlog-proof"}

// Paths gives each file that is named, and those in each folder that is, with an error for any that cannot be listed.
// It leaves out signatures, receipts and the evidence file itself, and within a folder whatever is hidden.
func Paths(named []string, evidenceFile string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		evidence, _ := os.Stat(evidenceFile)
		isEvidence := func(path string) bool {
			info, err := os.Stat(path)
			return err == nil && evidence != nil && os.SameFile(info, evidence)
		}
		more := true
		for _, root := range named {
			if info, err := os.Stat(root); err == nil && info.IsDir() {
				root += string(filepath.Separator) // so that a link to a folder is followed if it is named
			}
			_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
				hidden := path != root && isHidden(filepath.Base(path))
				switch {
				case !more:
					return fs.SkipAll
				case err != nil:
					more = yield(path, bounded.WithoutPath(err))
				case hidden && entry.IsDir():
					return fs.SkipDir
				case !hidden && !entry.IsDir() && !isCompanion(path) && !isEvidence(path):
					more = yield(path, nil)
				}
				return nil
			})
		}
	}
}

// isHidden also knows the files that Windows hides, such as Thumbs.db, whose names have no dot in front.
func isHidden(name string) bool { return strings.HasPrefix(name, ".") || manifest.IsLitter(name) }

func isCompanion(path string) bool {
	return slices.ContainsFunc(companions, func(ending string) bool { return strings.HasSuffix(path, ending) })
}

// ReadInput reads a snapshot with the signature beside it, which for a.json is a.json.sig or else a.sig.
// A file with neither is a webhook body if it carries a snapshot, unless isSnapshot knows the file itself as one.
// The error does not repeat the name.
func ReadInput(name string, isSnapshot func(Digest) bool) (Input, error) {
	content, err := readRegular(name, bounded.Document)
	if err != nil {
		return Input{}, err
	}
	in := Input{Name: name, Snapshot: content, Digest: sha256.Sum256(content)}
	for _, beside := range []string{name + ".sig", strings.TrimSuffix(name, filepath.Ext(name)) + ".sig"} {
		saved, err := readRegular(beside, bounded.Text)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			in.Signature, err = ReadSignature(saved)
		}
		if err != nil {
			return in, fmt.Errorf("%s: %w", filepath.Base(beside), err)
		}
		return in, nil
	}
	// A body's snapshot is in base64, which no change of text encoding alters.
	body, err := textfile.Decode(content)
	if err != nil || !bytes.Contains(body, []byte(`"snapshotSignature"`)) || isSnapshot(in.Digest) {
		return in, nil //nolint:nilerr // What is not text is a snapshot.
	}
	snapshot, signature, err := receiver.ExtractSnapshot(body)
	if err != nil {
		return in, nil //nolint:nilerr // So is what only resembles a body.
	}
	return Input{name, snapshot, sha256.Sum256(snapshot), signature, true}, nil
}

// ReadSignature reads a saved signature object.
func ReadSignature(saved []byte) (signature receiver.Signature, err error) {
	text, err := textfile.Decode(saved)
	if err != nil {
		return signature, err
	}
	if n := bytes.Count(text, []byte(`"sig"`)); n > 1 {
		return signature, fmt.Errorf("this holds %d signatures; keep only the line of the snapshot to be verified", n)
	}
	if json.Unmarshal(text, &signature) != nil || signature.Sig == "" {
		return signature, errors.New(`this is not a signature, which is the {"alg","keyId","sig"} object that "voidkeys sign" prints`)
	}
	return signature, nil
}

func readRegular(name string, limit int64) ([]byte, error) {
	if err := requireRegular(name); err != nil {
		return nil, err
	}
	content, err := bounded.ReadFile(name, limit)
	return content, bounded.WithoutPath(err)
}

// errNotRegular refuses a pipe or a device, whose reading might never end.
var errNotRegular = errors.New("not a regular file")

func requireRegular(name string) error {
	info, err := os.Stat(name)
	if err == nil && !info.Mode().IsRegular() {
		return errNotRegular
	}
	return bounded.WithoutPath(err)
}
