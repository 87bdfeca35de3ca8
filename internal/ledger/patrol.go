package ledger

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/voidkeys/voidkeys/internal/store"
)

const (
	patrolEvery = time.Second
	// indexAfter is how many entries may gather before the index takes them in without waiting for the next patrol.
	indexAfter = indexStep * tileWidth
)

// upkeep is how the rest of a process tells its patrol what needs doing. Nobody waits for that.
type upkeep struct {
	behind           chan struct{}
	brokenNodes      chan brokenNode
	lackingSummaries chan span

	indexed atomic.Int64 // entries that the index had when last looked at
	repairs atomic.Int64
}

func newUpkeep() upkeep {
	return upkeep{behind: make(chan struct{}, 1), brokenNodes: make(chan brokenNode, 1), lackingSummaries: make(chan span, 1)}
}

func offer[T any](c chan T, value T) {
	select {
	case c <- value:
	default:
	}
}

func (u *upkeep) grown(size int64) {
	if size-u.indexed.Load() >= indexAfter {
		offer(u.behind, struct{}{})
	}
}

// Repairs counts the times that this process has found the index or a summary damaged.
func (l *Ledger) Repairs() int64 { return l.upkeep.repairs.Load() }

// Unindexed is how many entries the index has yet to take in, as far as this process knows.
func (l *Ledger) Unindexed() int64 { return max(l.Size()-l.upkeep.indexed.Load(), 0) }

// patrol keeps the index up to date, finds damage that no request has met, mends what follows from the entries,
// and notices when other damage has been undone. Damage is noted by read, and an outage is reported by the store.
func (l *Ledger) patrol(ctx context.Context) {
	tick := time.NewTicker(patrolEvery)
	defer tick.Stop()
	for round := int64(0); ctx.Err() == nil; {
		behind := l.upkeep.behind
		if l.Index(ctx) != nil {
			behind = nil // it is tried again at the next round
		}
		select {
		case <-ctx.Done():
		case <-behind:
		case broken := <-l.upkeep.brokenNodes:
			_ = l.mendIndex(ctx, broken)
		case lacking := <-l.upkeep.lackingSummaries:
			_ = l.mendSummariesFrom(ctx, lacking)
		case <-tick.C:
			_ = l.checkOneMore(ctx, round)
			_ = l.saveSightings(ctx)
			round++
		}
	}
}

// checkOneMore checks the ledger's end, one bundle with its summaries, and one path through the index. So a
// round costs the same however large the ledger is.
func (l *Ledger) checkOneMore(ctx context.Context, round int64) error {
	var lacking []span
	err := l.read(ctx, func(v *view) error {
		bundles := bundleCount(v.head.size)
		if err := v.checkEnd(); err != nil || bundles == 0 {
			return err
		}
		index, err := v.readIndex()
		if err != nil {
			return err
		}
		lacking, err = v.checkBundle(bundles-1-round%bundles, index.size)
		if err != nil {
			return err
		}
		// With its digits reversed, the round's number leads to every node of each depth in turn.
		path := fmt.Appendf(nil, "%08x", round)
		slices.Reverse(path)
		return newTrie(v.tx, index.indexRoot).check(string(path))
	})
	if err := l.mendIndex(ctx, err); err != nil {
		return err
	}
	return l.mendSummaries(ctx, lacking)
}

// checkBundle checks a bundle's entries and tile. If it is among the entries that are indexed, it returns the
// spans that it completes and that have no summary.
func (v *view) checkBundle(number, indexed int64) (lacking []span, err error) {
	if _, err := v.bundle(number); err != nil || number >= indexed/tileWidth {
		return nil, err
	}
	return v.lacking(completedBy(number))
}

// mendSummariesFrom goes on from a span to those beside it, until it meets one that has its summary.
func (l *Ledger) mendSummariesFrom(ctx context.Context, p span) (err error) {
	for mended := true; mended && err == nil; p.number++ {
		mended, err = l.mendSummary(ctx, p)
	}
	return err
}

func (l *Ledger) mendSummaries(ctx context.Context, spans []span) (err error) {
	for i := 0; i < len(spans) && err == nil; i++ {
		_, err = l.mendSummary(ctx, spans[i])
	}
	return err
}

// mendSummary makes the summary of a span that is indexed and has none, after those of its parts.
func (l *Ledger) mendSummary(ctx context.Context, p span) (mended bool, err error) {
	var lacking []span
	read := l.reader(ctx)
	err = read(func(v *view) error {
		index, err := v.readIndex()
		if err == nil && p.to() <= index.size {
			lacking, err = v.lacking([]span{p})
		}
		return err
	})
	if err != nil || len(lacking) == 0 {
		return false, err
	}
	if p.level > 0 {
		if err := l.mendSummaries(ctx, p.parts()); err != nil {
			return false, err
		}
	}
	var s *summary
	err = read(func(v *view) (err error) {
		s, err = v.summarize(p)
		return err
	})
	if err != nil || s == nil {
		return false, err
	}
	if err := l.store.Write(ctx, func(tx *store.Tx) error { return summaries.Save(tx, s) }); err != nil {
		return false, err
	}
	l.upkeep.repairs.Add(1)
	l.store.Log().Warn("a summary of the ledger was damaged, and has been made again", "firstEntry", p.from())
	return true, nil
}
