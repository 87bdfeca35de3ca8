package queue

import (
	"context"
	"time"

	"github.com/voidkeys/voidkeys/internal/host/wait"
)

const (
	// wipeWait is how long the reply to an erasure waits for SQLite's files to be wiped.
	wipeWait = 5 * time.Second
	// wipeRest is how many times as long as a wipe took the wiper then rests, since each reads the whole store.
	wipeRest = 10
	// wipeRetry is the wait after a failure. A wipe that a backup holds up delays writers for a moment each time.
	wipeRetry = 15 * time.Second

	wipedMessage = "erased events are gone from the store's files"
)

// wipeNow reports whether the files were wiped in time. If not, it leaves that to the wiper.
func (q *Queue) wipeNow(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, wipeWait)
	defer cancel()
	for range 3 { // it gives way to other writers and readers
		if q.store.DB().Wipe(ctx) == nil {
			return true
		}
	}
	q.wipeOwed.Store(true)
	trySend(q.wipeSoon, struct{}{})
	return false
}

// runWiper finishes an upgrade's encryption, and removes the remains of deleted rows from SQLite's files.
// It begins with both, since the last process may have died before it could.
func (q *Queue) runWiper(ctx context.Context) {
	for {
		began, owed := time.Now(), q.wipeOwed.Swap(false)
		err := EncryptOlder(ctx, q.store)
		wipeBegan := time.Now()
		if err == nil {
			err = q.store.DB().Wipe(ctx)
		}
		rest := wipeRest * time.Since(wipeBegan)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			q.store.Log().Warn("the store may still hold plain or deleted events; it will be tried again", "error", err)
			q.wipeOwed.CompareAndSwap(false, owed)
			trySend(q.wipeSoon, struct{}{})
			rest = max(rest, wipeRetry)
		case owed:
			q.store.Log().Info(wipedMessage, "erasedBefore", began)
		}
		wait.For(ctx, rest)
		select {
		case <-q.wipeSoon:
		case <-ctx.Done():
			return
		}
	}
}
