package mirror

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/ledger"
)

// writer brings a mirror up to date. One goroutine uses it at a time.
type writer struct {
	Place
	ledger   *ledger.Ledger
	saver    *saver // nil to leave the saved store out
	progress ledger.Progress
}

// advanced is what a mirror holds after advance.
type advanced struct {
	size     int64
	auditSeq int64         // of the last audit record whose entry it has
	own      bool          // the ledger was found to extend its checkpoint
	begun    bool          // it had no checkpoint under the ledger's name
	partials []ledger.File // the partial tiles that were written, without their data
	mended   []*BadFile
	unsaved  error // why the saved store is behind, which holds up nothing else
}

// advance brings the mirror's tree up to the size that the ledger has now, a batch at a time. Each batch
// ends with a checkpoint, so the next attempt by any process goes on from there.
func (w writer) advance(ctx context.Context) (result advanced, err error) {
	for goal, races := int64(-1), 0; races < maxRaces; {
		s, err := w.state(ctx)
		if err != nil {
			return result, err
		}
		from, err := s.tree(ctx, w.ledger)
		signed := err == nil
		if errors.Is(err, ledger.ErrUnsigned) {
			from, err = w.findTree(ctx, s)
		}
		if err != nil {
			return result, err
		}
		result.own = signed
		batch, err := w.ledger.After(ctx, from)
		if err != nil {
			return result, err
		}
		if goal < 0 {
			goal, result.auditSeq = batch.Total, batch.AuditSeq
			result.begun = !signed || s.label.Key != batch.Label.Key
		}
		if races > 0 && from.N >= goal && !result.begun && s.label.Key == batch.Label.Key {
			result.size = from.N // another process has got there, and chasing it would never end
			return result, nil
		}
		err = w.writeBatch(ctx, s, signed, batch, &result)
		if errors.Is(err, errRaced) && wait.For(ctx, racePause) {
			races++
			continue
		}
		if err != nil {
			return result, err
		}
		result.own = true
		w.progress.Tell("Entries written", batch.Size, max(goal, batch.Size))
		if batch.Size >= goal {
			result.size = batch.Size
			return result, nil
		}
	}
	return result, fmt.Errorf("cannot write %s: %w", ledger.CheckpointFile, errRaced)
}

// findTree returns the tree from which to go on in a place that has no checkpoint of this store's. That is a new
// place, or a mirror of this ledger in which nothing is newer than the store.
func (w writer) findTree(ctx context.Context, s state) (ledger.Tree, error) {
	key := w.ledger.Store().Key()
	saved, err := vault{w.Place, key}.end(ctx)
	switch known := saved.Number > 0 || s.label.Authentic(key); {
	case err != nil:
		return ledger.Tree{}, err
	case !known && (saved.exists() || s.checkpoint.version != "" || s.labelFile.version != ""):
		return ledger.Tree{}, fmt.Errorf("%w: %w, so give it a new place", ledger.ErrForeign, ledger.ErrUnsigned)
	case !known:
		return ledger.Tree{}, nil
	}
	if err := saved.compare(ctx, w.ledger.Store()); err != nil {
		return ledger.Tree{}, err
	}
	tree, hasAll, err := w.ledger.FindTree(ctx, func(path string) ([]byte, error) {
		file, err := w.read(ctx, path)
		return file.data, err
	})
	if err == nil && !hasAll {
		err = fmt.Errorf("%w: it has lost its checkpoint, and has entries that the ledger lacks, so keep it and give servers a new place", ledger.ErrForeign)
	}
	return tree, err
}

func (w writer) writeBatch(ctx context.Context, s state, signed bool, batch ledger.Batch, result *advanced) error {
	if err := w.writeLabel(ctx, s, signed, batch.Label, result); err != nil {
		return err
	}
	if w.saver != nil {
		if result.begun {
			w.saver.forget()
		}
		result.unsaved = w.saver.save(ctx)
		if errors.Is(result.unsaved, ledger.ErrBehind) {
			return result.unsaved
		}
	}
	if bytes.Equal(s.checkpoint.data, batch.Checkpoint) {
		return nil
	}
	if err := w.createAll(ctx, batch.Files, func() error { return w.stillAt(ctx, s, signed) }); err != nil {
		return err
	}
	for _, file := range batch.Files {
		if file.FullAt > 0 {
			result.partials = append(result.partials, ledger.File{Path: file.Path, FullAt: file.FullAt})
		}
	}
	// The commit point. A crash before it leaves tiles that no checkpoint needs yet.
	err := w.put(ctx, ledger.CheckpointFile, batch.Checkpoint, s.checkpoint.version)
	damaged := !signed && s.labelFile.version != "" || s.badPQSignature(w.ledger.Store().Key())
	if err == nil && damaged {
		result.mended = append(result.mended, badFile(ledger.CheckpointFile, s.checkpoint))
	}
	return err
}

// stillAt allows a tile to be replaced if the mirror is still this ledger's, and has the checkpoint that it had. Then
// the tile is past that checkpoint, and was left by a process that was killed before its entries were lost.
func (w writer) stillAt(ctx context.Context, before state, signed bool) error {
	if !signed {
		return ledger.ErrForeign
	}
	now, err := w.state(ctx)
	if err != nil {
		return err
	}
	if now.checkpoint.version != before.checkpoint.version {
		return errRaced
	}
	_, err = now.tree(ctx, w.ledger)
	return err
}

// writeLabel makes the label, or replaces one that is damaged or of an earlier name. Of two ledgers, only one
// ever writes to a mirror.
func (w writer) writeLabel(ctx context.Context, s state, signed bool, label ledger.Label, result *advanced) error {
	text, err := labelText(label)
	if err != nil || bytes.Equal(s.labelFile.data, text) {
		return err
	}
	key := w.ledger.Store().Key()
	if s.label.Authentic(key) && s.label.Key != label.Key && !label.Had(s.label.Name) {
		return fmt.Errorf("%w: it has the name %q, which this ledger never had", ledger.ErrForeign, s.label.Name)
	}
	err = w.put(ctx, ledger.LabelFile, text, s.labelFile.version)
	if err == nil && signed && !s.labelled(key) {
		result.mended = append(result.mended, badFile(ledger.LabelFile, s.labelFile))
	}
	return err
}

func labelText(label ledger.Label) ([]byte, error) {
	text, err := json.Marshal(label)
	return append(text, '\n'), err
}

func (p Place) createAll(ctx context.Context, files []ledger.File, mayReplace func() error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	for _, file := range files {
		group.Go(func() error { return p.create(ctx, file.Path, file.Data, mayReplace) })
	}
	return group.Wait()
}
