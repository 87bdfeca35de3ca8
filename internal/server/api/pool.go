package api

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/voidkeys/voidkeys/internal/acl"
)

const (
	// tinyBody is the most that a request may send without drawing on any pool. The limit on
	// connections bounds those.
	tinyBody = 4 * kib

	// poolSize is the size of the pool for small bodies, and of that for long replies.
	poolSize = 16 * mib
	poolWait = 1500 * time.Millisecond

	// What one item costs until its reply has been sent.
	itemCost    = 2 * kib
	receiptCost = 6 * kib

	// bundleCost is for the ledger's entries in one tile, and pageCost for a page of the portal with its form.
	bundleCost = 256 * itemCost
	pageCost   = 512 * kib
)

var errPoolBusy = acl.Refuse(acl.Busy, "the memory for requests is in use; retry shortly, or send fewer at once")

// pool is memory for which many requests may queue, in order of arrival. One token can hold half of it.
type pool struct {
	all    *semaphore.Weighted
	shares sync.Map // token id → *semaphore.Weighted
}

func newPool() *pool { return &pool{all: semaphore.NewWeighted(poolSize)} }

func (p *pool) share(token string) *semaphore.Weighted {
	share, found := p.shares.Load(token)
	if !found {
		share, _ = p.shares.LoadOrStore(token, semaphore.NewWeighted(poolSize/shares))
	}
	return share.(*semaphore.Weighted)
}

// take returns the function that gives the memory back, or errPoolBusy if it did not come free in time.
func (p *pool) take(ctx context.Context, token string, n int64) (release func(), err error) {
	n = min(n, poolSize/shares)
	share, deadline := p.share(token), time.Now().Add(poolWait)
	if !acquire(ctx, share, n, deadline) {
		return nil, errPoolBusy
	}
	if !acquire(ctx, p.all, n, deadline) {
		share.Release(n)
		return nil, errPoolBusy
	}
	return func() {
		p.all.Release(n)
		share.Release(n)
	}, nil
}

func acquire(ctx context.Context, s *semaphore.Weighted, n int64, deadline time.Time) bool {
	if s.TryAcquire(n) {
		return true
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	return s.Acquire(ctx, n) == nil
}

// draw takes memory from a pool until the call ends. A revocation never waits for any.
func (c *call) draw(p *pool, n int64) error {
	if c.Urgent {
		return nil
	}
	release, err := p.take(c.ctx(), c.Caller.ID, n)
	if err != nil {
		return err
	}
	c.drawn = append(c.drawn, release)
	return nil
}

// drawForBatch pays for the reply to a batch, which can be hundreds of times as long as the request.
func (c *call) drawForBatch(items int, withReceipts bool) error {
	if withReceipts {
		return c.draw(c.api.replies, int64(items)*receiptCost)
	}
	return c.draw(c.api.replies, int64(items)*itemCost)
}

// DrawForPage pays for one of a token's requests to the portal, until release is called.
func (a *API) DrawForPage(ctx context.Context, token string) (release func(), err error) {
	release, err = a.replies.take(ctx, token, pageCost)
	if err != nil {
		a.busy.Add(1)
	}
	return release, err
}
