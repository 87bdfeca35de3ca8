package api

import (
	"context"
	"runtime/debug"
	"sync"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
)

const (
	// shares is how many tokens it takes to exhaust the budget. Since the largest request fits in
	// one share, no single token can keep another waiting.
	shares = 2

	// budgetWait is how long a request waits for memory. A burst of large bodies then queues
	// instead of failing, and a lasting shortage is still reported promptly.
	budgetWait = time.Second

	// connectionCost stands for the buffers, headers and stack of the connection that brings a body.
	connectionCost = 64 * kib
)

// budget counts the memory held by large request bodies.
type budget struct {
	mu    sync.Mutex
	share int64
	free  int64
	stale int64            // released, and perhaps not yet collected
	held  map[string]int64 // by token id; only tokens with a request in flight
	freed chan struct{}    // closed by the next release; nil while nobody waits
}

func newBudget(size int64) *budget {
	return &budget{share: size / shares, free: size, held: map[string]int64{}}
}

// cost is what a request is charged for holding n bytes. The largest allowed body may fill a share
// by itself, and must still fit.
func (b *budget) cost(n int64) int64 { return min(n+connectionCost, b.share) }

// take reserves n bytes for a token, and reports whether they came free in time.
func (b *budget) take(ctx context.Context, token string, n int64) bool {
	freed := b.try(token, n)
	if freed == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, budgetWait)
	defer cancel()
	for ; freed != nil; freed = b.try(token, n) {
		select {
		case <-freed:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// try reserves n bytes and returns nil, or returns a channel that says when to try again.
func (b *budget) try(token string, n int64) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if n <= b.free && b.held[token]+n <= b.share {
		b.free -= n
		b.held[token] += n
		// Left to itself, the collector lets the heap grow to twice what is held. Collecting under
		// the lock makes every new body wait until the old ones are gone. Their pages go back to the
		// system, since one small object that settles among them leaves a gap too short for a body.
		// Without this, the flood benchmark takes more than twice the budget.
		if b.stale > b.free {
			debug.FreeOSMemory()
			b.stale = 0
		}
		return nil
	}
	if b.freed == nil {
		b.freed = make(chan struct{})
	}
	return b.freed
}

func (b *budget) release(token string, n int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.free += n
	b.stale += n
	b.held[token] -= n
	if b.held[token] == 0 {
		delete(b.held, token)
	}
	if b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}

var errBudgetSpent = acl.Refuse(acl.Busy, "the memory for large bodies is in use; retry shortly, or send fewer large requests at once")

// ReserveForPage pays for a large body that the portal sends, until release is called.
func (a *API) ReserveForPage(ctx context.Context, token string, size int64) (release func(), err error) {
	cost := a.budget.cost(size * withCopy)
	if !a.budget.take(ctx, token, cost) {
		a.busy.Add(1)
		return nil, errBudgetSpent
	}
	return func() { a.budget.release(token, cost) }, nil
}

// reserve raises the memory charged to this call, so that it may hold size bytes in all.
func (c *call) reserve(size int64) error {
	total := c.api.budget.cost(size)
	if !c.api.budget.take(c.ctx(), c.Caller.ID, total-c.reserved) {
		return errBudgetSpent
	}
	c.reserved = total
	return nil
}

// reserveForBody pays for a stored body that the call will send.
func (c *call) reserveForBody(size int64) error {
	if size > smallBody {
		return c.reserve(size * withCopy)
	}
	return c.draw(c.api.replies, size*withCopy)
}

func (c *call) releaseMemory() {
	for _, release := range c.drawn {
		release()
	}
	if c.reserved > 0 {
		c.api.budget.release(c.Caller.ID, c.reserved)
		c.reserved = 0
	}
}
