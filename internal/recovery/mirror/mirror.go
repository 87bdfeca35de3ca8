// Package mirror keeps a copy of the ledger, the key lists and the store outside the database, in a folder or in S3.
//
//	ledger.json         the ledger's name, key and salt, and its earlier names
//	checkpoint, tile/…  a static log, as in c2sp.org/tlog-tiles
//	keys/PROJECT.json   each project's key list
//	keys/sha256/…       the key lists that entries name, as HASH.json, or as HASH.patch if they are over 8 kB
//	store/head.json     the wrapped store key, and the last part's mark
//	store/whole/ID/N    a whole: a backup of the saved store, in pieces of 4 MiB
//	store/parts/0/001…  numbered parts, a thousand to a folder
//
// A patch is JSON. Its "base" is the hash of a whole list, and each of its "parts" is the bytes of that list "from"
// one offset "to" another, followed by some "text".
//
// A part is one line of JSON, its mark, and then a backup of the rows that changed since the part before. The mark names the
// whole that the part builds on, and the audit records at which it begins and ends. A reader takes that whole and the parts
// after it. Parts are written before the checkpoint that has their audit entries, so a missing one is noticed.
// A new whole is written after 256 parts, or one part for each 16 KiB of the last whole if that is more, and when a part or
// a piece is bad. Earlier wholes and parts stay, for a rebuild as of an old checkpoint, and are not checked.
//
// Pieces, parts and the head's mark are encrypted with AES-256-GCM: a random 12-byte nonce comes first, and the file's path is
// the associated data. The key is HKDF-SHA256 of the store key, with no salt and the info "voidkeys v1 box mirror".
//
// Any number of processes may write one mirror, and any of them may be killed or frozen at any point.
// They have no leader, and keep to three rules.
//
// A file is made only if it is absent, and replaced only if it is still as it was read. Parts are never replaced.
//
// The mirror is read before the database is. So what is written is at least as new, and a mirror that is ahead of
// the database can only mean a rollback. Nothing is written or mended then.
//
// The label comes first, so a new name shuts out the processes that have the old one. Then come parts and tiles, then
// the checkpoint, and then any key list that keeps a part of its tree. So while a damaged ledger holds up the
// checkpoint, key lists are written with no new kept tree.
package mirror

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ledger/proof"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

const (
	// writers is how many files are read or written at once.
	writers = 8
	// maxRaces bounds the tries at a file whose writers keep colliding.
	maxRaces  = 10
	racePause = 50 * time.Millisecond
	// checkTimeout is how long a start waits for the mirror.
	checkTimeout = 5 * time.Second
)

// stored is a file as it was read. Its version is "" if it is absent.
type stored struct {
	data    []byte
	version string
}

func (p Place) read(ctx context.Context, path string) (stored, error) {
	data, version, err := p.get(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return stored{}, nil
	}
	return stored{data, version}, err
}

// state is how far a mirror has come.
type state struct {
	checkpoint, labelFile stored
	label                 ledger.Label // empty if it is absent or junk
}

func (p Place) state(ctx context.Context) (s state, err error) {
	s.checkpoint, err = p.read(ctx, ledger.CheckpointFile)
	if err != nil {
		return s, err
	}
	s.labelFile, err = p.read(ctx, ledger.LabelFile)
	if json.Unmarshal(s.labelFile.data, &s.label) != nil {
		s.label = ledger.Label{}
	}
	return s, err
}

// labelled reports whether the label is, to the byte, as a store with a key wrote it.
func (s state) labelled(key *seal.Key) bool {
	text, err := labelText(s.label)
	return err == nil && bytes.Equal(text, s.labelFile.data) && s.label.Authentic(key)
}

// tree returns the mirror's tree, if the ledger extends it.
func (s state) tree(ctx context.Context, l *ledger.Ledger) (ledger.Tree, error) {
	return l.CheckMirror(ctx, s.checkpoint.data, s.label)
}

// badPQSignature reports whether the checkpoint is damaged after its Ed25519 signature, which is all that tree needs.
// One of format 2 ends there, and one of an earlier name is about to be replaced.
func (s state) badPQSignature(storeKey *seal.Key) bool {
	_, signatures, _ := bytes.Cut(s.checkpoint.data, []byte("\n\n"))
	_, second, _ := bytes.Cut(signatures, []byte("\n"))
	key, err := proof.ParseKey(s.label.PQKey)
	if err != nil || len(second) == 0 || proof.Origin(s.checkpoint.data) != key.Name() {
		return false
	}
	return key.CheckCheckpoint(s.checkpoint.data) != nil && s.label.Authentic(storeKey)
}

// compare refuses a store that lacks a change which has been saved.
func (e end) compare(ctx context.Context, s *store.Store) error {
	return readSnapshot(ctx, s, func(now *snapshot) error {
		if _, err := now.compare(e.mark); !errors.Is(err, errUncompared) {
			return err
		}
		return nil // the damage has its own alarm
	})
}

// Check compares a ledger with its mirror, and writes nothing there. The error is an IntegrityFailure if the
// store was rolled back. A mirror that cannot be read, or is not this ledger's, shows nothing, and unusable says why.
func (p Place) Check(ctx context.Context, l *ledger.Ledger) (unusable, err error) {
	reading, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	s, err := p.state(reading)
	if err != nil {
		return err, nil
	}
	saved, err := vault{p, l.Store().Key()}.end(reading)
	if err != nil {
		return err, nil
	}
	_, err = s.tree(ctx, l)
	if err != nil && !errors.Is(err, ledger.ErrForeign) {
		return nil, err
	}
	if err := saved.compare(ctx, l.Store()); err != nil {
		return nil, err
	}
	if s.checkpoint.version == "" {
		return ErrEmpty, nil
	}
	return err, nil
}

// ErrEmpty is a mirror that answers, and has no checkpoint.
var ErrEmpty = errors.New("it has no checkpoint yet")

// create makes a file, unless it is there with the same bytes. If it has others, mayReplace says what becomes of it.
func (p Place) create(ctx context.Context, path string, data []byte, mayReplace func() error) error {
	var found stored
	for range maxRaces {
		err := p.put(ctx, path, data, found.version)
		if !errors.Is(err, errRaced) {
			return err
		}
		found, err = p.read(ctx, path)
		switch {
		case err != nil || bytes.Equal(found.data, data):
			return err
		case found.version == "":
			wait.For(ctx, racePause) // the write that this one collided with has yet to land
		default:
			if err := mayReplace(); err != nil {
				return fmt.Errorf("the mirror has another %s: %w", path, err)
			}
		}
	}
	return fmt.Errorf("cannot write %s: %w", path, errRaced)
}
