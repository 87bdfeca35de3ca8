package verify

import (
	"context"
	"fmt"

	"github.com/voidkeys/voidkeys/internal/archive/evidence"
	"github.com/voidkeys/voidkeys/internal/host/memo"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ledger/proof"
)

const rememberedCheckpoints = 16

// Resolve returns a trust that has all that follows from the ledger's key: the keys to which that has signed over and,
// if it has a mirror but no key list, the project's last list there. A mirror that has never recorded one gives none.
func (t Trust) Resolve(ctx context.Context) (Trust, error) {
	if t.LedgerKey == nil {
		return t, nil
	}
	t.signed = memo.New[string, struct{}](rememberedCheckpoints)
	if t.Mirror == nil {
		t.LedgerKey = new(t.LedgerKey.Following(t.Keys.handovers(ctx)))
		return t, nil
	}
	source, err := t.Mirror.Open()
	if err != nil {
		return t, err
	}
	t.LedgerKey = new(t.LedgerKey.Following(append(source.Handovers(), t.Keys.handovers(ctx)...)))
	if t.Keys == nil {
		t.Keys, err = lastKeys(source, *t.LedgerKey, t.Project)
	}
	return t, withName(t.Mirror.Name, err)
}

func lastKeys(source *ledger.Source, key proof.Key, project string) (*Keys, error) {
	checkpoint, tree, err := source.Checkpoint()
	if err != nil {
		return nil, err
	}
	if err := key.CheckCheckpoint(checkpoint); err != nil {
		return nil, fmt.Errorf("--ledger-key does not vouch for the mirror's receipts: %w", err)
	}
	list, found, err := source.KeyList(tree, project)
	if err != nil || !found {
		return nil, err
	}
	keys, err := SavedKeys(File{Content: list.JSON})
	keys.recordedAt = list.At
	return keys, err
}

// handovers returns those that the list's server shows, if it has one. Without them only the pinned key counts,
// which is safe, so a failure is no error.
func (k *Keys) handovers(ctx context.Context) []string {
	if k == nil {
		return nil
	}
	server, err := evidence.ServerOf(k.url)
	if err != nil {
		return nil
	}
	info, err := server.Info(ctx)
	if err != nil {
		return nil
	}
	return ledger.Handovers(info.Previous)
}
