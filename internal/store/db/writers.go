package db

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/semaphore"
)

// writerQueue gives out SQLite's one write lock fairly. Left to itself, a server that writes without a
// pause would keep a command's revocation out for as long as its load lasts: SQLite only lets the
// command try again now and then.
type writerQueue struct {
	local  *semaphore.Weighted // the writers of this process, in order of arrival
	next   *flock.Flock        // held by the process that writes next, until it has SQLite's lock
	closed atomic.Bool         // so that a late writer makes no lock file in a folder that is being removed
}

// queueWait is how long a writer waits to be next. The file is there only for fairness, so a writer
// that cannot have it goes on without.
const queueWait = 2 * time.Second

func newWriterQueue(path string) *writerQueue {
	return &writerQueue{local: semaphore.NewWeighted(1), next: flock.New(path, flock.SetPermissions(0o600))}
}

func (q *writerQueue) enter(ctx context.Context) error {
	if err := q.local.Acquire(ctx, 1); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, queueWait)
	defer cancel()
	if !q.closed.Load() {
		_, _ = q.next.TryLockContext(ctx, time.Millisecond)
	}
	return nil
}

// AwaitWriters waits for this process's writes that are ahead in SQLite's queue. One who gathers a batch
// only after that, and not before, needs fewer commits.
func (d *DB) AwaitWriters(ctx context.Context) {
	if d.writers != nil && d.writers.local.Acquire(ctx, 1) == nil {
		d.writers.local.Release(1)
	}
}

func (q *writerQueue) begun() { _ = q.next.Unlock() }

func (q *writerQueue) leave() {
	q.begun()
	q.local.Release(1)
}
