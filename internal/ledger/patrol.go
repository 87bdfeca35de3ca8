package ledger

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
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
	lackingSummaries chan int64

	indexed atomic.Int64 // entries that the index had when last looked at
	repairs atomic.Int64
}

func newUpkeep() upkeep {
	return upkeep{behind: make(chan struct{}, 1), brokenNodes: make(chan brokenNode, 1), lackingSummaries: make(chan int64, 1)}
}

func offer[T any](c chan T, value T) {
	select {
	case c <- value:
	default:
	}
}

func (u *upkeep) doubtSummary(number int64) {
	if number < u.indexed.Load()/tileWidth {
		offer(u.lackingSummaries, number)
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
		case number := <-l.upkeep.lackingSummaries:
			_ = l.mendSummariesFrom(ctx, number)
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
	var mended []*summary
	err := l.read(ctx, func(v *view, _ *checkpointKey) error {
		bundles := bundleCount(v.head.size)
		if err := v.checkEnd(); err != nil || bundles == 0 {
			return err
		}
		index, err := v.readIndex()
		if err != nil {
			return err
		}
		mended, err = v.checkBundle(bundles-1-round%bundles, index.size)
		if err != nil {
			return err
		}
		// With its digits reversed, the round's number leads to every node of each depth in turn.
		path := fmt.Appendf(nil, "%08x", round)
		slices.Reverse(path)
		return newTrie(v.tx, index.indexRoot).descend(string(path), func(node) {})
	})
	if err := l.mendIndex(ctx, err); err != nil {
		return err
	}
	return l.saveMended(ctx, mended)
}

// mendSummariesFrom goes on from a bundle until it meets one whose summaries are right.
func (l *Ledger) mendSummariesFrom(ctx context.Context, number int64) error {
	for ; ; number++ {
		var mended []*summary
		err := l.read(ctx, func(v *view, _ *checkpointKey) error {
			index, err := v.readIndex()
			if err == nil && number < index.size/tileWidth {
				mended, err = v.checkBundle(number, index.size)
			}
			return err
		})
		if err == nil {
			err = l.saveMended(ctx, mended)
		}
		if err != nil || len(mended) == 0 {
			return err
		}
	}
}

// checkBundle checks a bundle's entries and tile. If it is among the entries that are indexed, it returns the
// right version of each of its summaries that is wrong.
func (v *view) checkBundle(number, indexed int64) (mended []*summary, err error) {
	leaves, err := v.leaves(number)
	if err != nil || number >= indexed/tileWidth {
		return nil, err
	}
	rows, err := summaries.Select(v.tx, `WHERE number = $1`, number)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(summariesOf(number, leaves), func(right *summary) bool {
		return slices.ContainsFunc(seal.Good(rows), func(stored *summary) bool { return reflect.DeepEqual(stored, right) })
	}), nil
}

func (l *Ledger) saveMended(ctx context.Context, mended []*summary) error {
	if len(mended) == 0 {
		return nil
	}
	if err := l.store.Write(ctx, func(tx *store.Tx) error { return summaries.SaveAll(tx, mended) }); err != nil {
		return err
	}
	l.upkeep.repairs.Add(1)
	l.store.Log().Warn("a summary of the ledger was damaged, and has been made again", "firstEntry", mended[0].number*tileWidth)
	return nil
}
