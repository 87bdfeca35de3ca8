package mirror

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// ExportLedger is Export without the key lists.
func (p Place) ExportLedger(ctx context.Context, l *ledger.Ledger, progress ledger.Progress) (int64, error) {
	result, err := p.advance(ctx, l, progress)
	return result.size, err
}

// Export writes the ledger and every key list once, and returns the size of the mirror's tree. A place
// that holds an earlier export of the same ledger gets only what is new.
func (p Place) Export(ctx context.Context, s *store.Store, l *ledger.Ledger, progress ledger.Progress) (int64, error) {
	read := func(ctx context.Context, _ []string) (map[string]list, error) {
		rows, err := store.Get(ctx, s, project.All)
		lists, now := map[string]list{}, s.Now()
		for _, p := range seal.Good(rows) {
			lists[p.Name()] = list{KeyList: p.KeyList(now), at: now}
		}
		return lists, err
	}
	lists, err := read(ctx, nil)
	if err != nil {
		return 0, err
	}
	for range maxRaces {
		result, err := p.sync(ctx, l, false, slices.Collect(maps.Keys(lists)), read, progress)
		if err != nil || !result.again {
			return result.size, err
		}
		wait.For(ctx, racePause)
	}
	return 0, fmt.Errorf("cannot write the key lists: %w", errRaced)
}
