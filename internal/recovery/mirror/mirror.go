// Package mirror keeps a copy of the ledger and of the key lists outside the store, in a folder or in S3.
//
//	ledger.json         the ledger's name, key and salt, and its earlier names
//	checkpoint, tile/…  a static log, as in c2sp.org/tlog-tiles
//	keys/PROJECT.json   each project's key list
//
// Any number of processes may write one mirror, and any of them may be killed or frozen at any point.
// They have no leader, and keep to three rules.
//
// The label and the tiles are made and never replaced. Whoever finds one there checks that it has the same bytes.
//
// The checkpoint and the key lists are replaced only if they are still as they were read, and they are read
// before the database is. So what replaces them is at least as new, and a mirror that is ahead of the database
// can only mean a rollback.
//
// Tiles come before their checkpoint, and a checkpoint before any key list that keeps a part of its tree. So while
// a damaged ledger holds up the checkpoint, key lists are written with no new kept tree.
package mirror

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/ledger"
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
	checkpoint stored
	label      ledger.Label // empty if it is absent or junk
}

func (p Place) state(ctx context.Context) (s state, err error) {
	s.checkpoint, err = p.read(ctx, ledger.CheckpointFile)
	if err != nil {
		return s, err
	}
	label, err := p.read(ctx, ledger.LabelFile)
	if json.Unmarshal(label.data, &s.label) != nil {
		s.label = ledger.Label{}
	}
	return s, err
}

// tree returns the mirror's tree, if the ledger extends it.
func (s state) tree(ctx context.Context, l *ledger.Ledger) (ledger.Tree, error) {
	if s.checkpoint.version == "" {
		return ledger.Tree{}, nil
	}
	return l.CheckMirror(ctx, s.checkpoint.data, s.label.Salt)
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
	if s.checkpoint.version == "" {
		return ErrEmpty, nil
	}
	_, err = s.tree(ctx, l)
	if errors.Is(err, ledger.ErrForeign) {
		return err, nil
	}
	return nil, err
}

// ErrEmpty is a mirror that answers, and has no checkpoint.
var ErrEmpty = errors.New("it has no checkpoint yet")

// advanced is what a mirror holds after advance.
type advanced struct {
	size     int64
	auditSeq int64         // of the last audit record whose entry it has
	own      bool          // the ledger was found to extend its checkpoint
	begun    bool          // it had no checkpoint
	partials []ledger.File // the partial tiles that were written, without their data
}

// advance brings the mirror's tree up to the size that the ledger has now, a batch at a time. Each batch
// ends with a checkpoint, so the next attempt by any process goes on from there.
func (p Place) advance(ctx context.Context, l *ledger.Ledger, progress ledger.Progress) (result advanced, err error) {
	for goal := int64(-1); ; {
		s, err := p.state(ctx)
		if err != nil {
			return result, err
		}
		from, err := s.tree(ctx, l)
		if err != nil {
			return result, err
		}
		empty := s.checkpoint.version == ""
		result.own = !empty
		batch, err := l.After(ctx, from)
		if err != nil {
			return result, err
		}
		if goal < 0 {
			goal, result.auditSeq, result.begun = batch.Total, batch.AuditSeq, empty
		}
		if err := p.writeLabel(ctx, s, batch.Label); err != nil {
			return result, err
		}
		if from.N >= goal && !empty {
			result.size = from.N
			return result, nil
		}
		if err := p.createAll(ctx, batch.Files); err != nil {
			return result, err
		}
		for _, file := range batch.Files {
			if file.FullAt > 0 {
				result.partials = append(result.partials, ledger.File{Path: file.Path, FullAt: file.FullAt})
			}
		}
		// The commit point. A crash before it leaves tiles that no checkpoint needs yet.
		err = p.put(ctx, ledger.CheckpointFile, batch.Checkpoint, s.checkpoint.version)
		if errors.Is(err, errRaced) && wait.For(ctx, racePause) {
			continue
		}
		if err != nil {
			return result, err
		}
		result.own = true
		progress.Tell("Entries written", batch.Size, max(goal, batch.Size))
		if batch.Size >= goal {
			result.size = batch.Size
			return result, nil
		}
	}
}

// writeLabel labels a mirror that has no label, so that of two ledgers only one ever writes to it.
func (p Place) writeLabel(ctx context.Context, s state, label ledger.Label) error {
	if s.label.Identity == label.Identity && bytes.Equal(s.label.Salt, label.Salt) {
		return nil
	}
	text, err := json.Marshal(label)
	if err != nil {
		return err
	}
	return p.create(ctx, ledger.LabelFile, append(text, '\n'))
}

func (p Place) createAll(ctx context.Context, files []ledger.File) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	for _, file := range files {
		group.Go(func() error { return p.create(ctx, file.Path, file.Data) })
	}
	return group.Wait()
}

// create makes a file, unless it is there with the same bytes.
func (p Place) create(ctx context.Context, path string, data []byte) error {
	for range maxRaces {
		if err := p.put(ctx, path, data, ""); !errors.Is(err, errRaced) {
			return err
		}
		found, err := p.read(ctx, path)
		switch {
		case err != nil || bytes.Equal(found.data, data):
			return err
		case found.version != "":
			return fmt.Errorf("%w: it has another %s, so give it a new place", ledger.ErrForeign, path)
		}
		wait.For(ctx, racePause) // the write that this one collided with has yet to land
	}
	return fmt.Errorf("cannot write %s: %w", path, errRaced)
}
