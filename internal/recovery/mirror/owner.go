package mirror

import (
	"context"
	"errors"

	"github.com/voidkeys/voidkeys/internal/ledger"
)

// Used reports whether any store has written to the place. It looks for several files, since one may be lost.
func (p Place) Used(ctx context.Context) (bool, error) {
	for _, path := range []string{ledger.LabelFile, ledger.CheckpointFile, headFile, partPath(1)} {
		file, err := p.read(ctx, path)
		if file.version != "" || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}

// OfAnotherStore reports whether the mirror has a label and a checkpoint, and the ledger's store wrote neither.
// One that cannot be read, or has a single damaged file, shows nothing.
func (p Place) OfAnotherStore(ctx context.Context, l *ledger.Ledger) bool {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	s, err := p.state(ctx)
	if err != nil || s.checkpoint.version == "" || s.label.Name == "" || s.label.Authentic(l.Store().Key()) {
		return false
	}
	_, err = s.tree(ctx, l)
	return errors.Is(err, ledger.ErrUnsigned)
}
