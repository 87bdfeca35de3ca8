package mirror

import (
	"cmp"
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

// ExportLedger is Export without the key lists, for a store whose keys cannot be trusted.
func (p Place) ExportLedger(ctx context.Context, l *ledger.Ledger, progress ledger.Progress) (int64, error) {
	saved, err := vault{p, l.Store().Key()}.end(ctx)
	if err == nil {
		err = saved.compare(ctx, l.Store())
	}
	if err != nil {
		return 0, err
	}
	w := writer{Place: p, ledger: l, progress: progress}
	result, err := w.advance(ctx)
	if err != nil {
		return 0, err
	}
	return result.size, w.mend(ctx, p, logMended(l.Store()))
}

// Export writes the ledger and every key list once, and returns the size of the mirror's tree. A place that holds an
// earlier export of the same ledger gets what is new, and has its bad files mended. The saved store is left out,
// unless the place has one already.
func (p Place) Export(ctx context.Context, s *store.Store, l *ledger.Ledger, progress ledger.Progress) (int64, error) {
	w := writer{Place: p, ledger: l, progress: progress}
	saved, err := vault{p, s.Key()}.end(ctx)
	if err != nil {
		return 0, err
	}
	if saved.exists() {
		w.saver = newSaver(p, s)
	}
	size, err := w.once(ctx, func(string) bool { return true })
	if err != nil {
		return 0, err
	}
	return size, w.mend(ctx, p, logMended(s))
}

// Update does from a command what a server's pass does. After a restore or a repair, it takes the mirror over.
func (p Place) Update(ctx context.Context, s *store.Store, l *ledger.Ledger, progress ledger.Progress) error {
	// A command has no caches to tell it of a row that was put back.
	if _, err := holdToPast(ctx, s); err != nil {
		return err
	}
	saved, err := vault{p, s.Key()}.end(ctx)
	if err != nil {
		return err
	}
	var changed map[string]int64
	err = readSnapshot(ctx, s, func(now *snapshot) (err error) {
		since := saved.Reach.Serial
		if first := s.FirstChange(); first > 0 {
			since = min(since, first-1) // a server may have saved this process's rows, and not yet written their lists
		}
		if !now.hasName(saved.mark) {
			since = 0
		}
		changed, err = store.ChangedSince(now.Tx, since)
		return err
	})
	if err != nil {
		return err
	}
	w := writer{Place: p, ledger: l, saver: newSaver(p, s), progress: progress}
	_, err = w.once(ctx, func(project string) bool { return changed[project] > 0 })
	return err
}

// once is sync for the projects that are wanted, until no list is left over.
func (w writer) once(ctx context.Context, wanted func(project string) bool) (size int64, err error) {
	s := w.ledger.Store()
	read := func(ctx context.Context, _ []string) (map[string]list, error) { return storedLists(ctx, s) }
	lists, err := read(ctx, nil)
	if err != nil {
		return 0, err
	}
	maps.DeleteFunc(lists, func(project string, _ list) bool { return !wanted(project) })
	for range maxRaces {
		result, err := w.sync(ctx, false, slices.Collect(maps.Keys(lists)), read)
		for _, bad := range result.mended {
			logMended(s)(bad)
		}
		if err != nil || !result.again {
			return result.size, err
		}
		wait.For(ctx, racePause)
	}
	return 0, fmt.Errorf("cannot write the key lists: %w", cmp.Or(ctx.Err(), errRaced))
}

// storedLists returns the list of each project that passes authentication.
func storedLists(ctx context.Context, s *store.Store) (map[string]list, error) {
	rows, err := store.Get(ctx, s, project.All)
	lists, now := map[string]list{}, s.Now()
	for _, p := range seal.Good(rows) {
		lists[p.Name()] = list{KeyList: p.KeyList(now), at: now}
	}
	return lists, err
}
