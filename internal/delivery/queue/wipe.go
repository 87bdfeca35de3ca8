package queue

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/voidkeys/voidkeys/internal/host/wait"
)

const (
	// wipeWait is how long the reply to an erasure waits for SQLite's files to be wiped.
	wipeWait = 5 * time.Second
	// wipeRest follows each step of a wipe that no erasure waits for. A store whose retention never stops
	// is wiped all the time, and so that reads 4 MiB a second, whatever the store's size.
	wipeRest = 500 * time.Millisecond
	// The waits after a failure. The last is long, since each try that a backup holds up delays writers for a moment.
	firstWipeRetry, lastWipeRetry = 100 * time.Millisecond, 15 * time.Second

	wipedMessage = "erased events are gone from the store's files"
)

// urgentWipe is the next wipe, for which some erasures are waiting.
type urgentWipe struct {
	asked time.Time // by the first of them
	done  chan struct{}
}

// wipeRequests is how the wiper is told that there is work.
type wipeRequests struct {
	signal chan struct{}
	urgent atomic.Pointer[urgentWipe]
}

func (w *wipeRequests) soon() { trySend(w.signal, struct{}{}) }

// now asks for a wipe at full speed, and reports whether that ended in time. It goes on either way.
func (w *wipeRequests) now(ctx context.Context) bool {
	var next *urgentWipe
	for next == nil { // if the wiper takes it meanwhile
		w.urgent.CompareAndSwap(nil, &urgentWipe{time.Now(), make(chan struct{})})
		next = w.urgent.Load()
	}
	w.soon()
	select {
	case <-next.done:
		return true
	case <-time.After(wipeWait):
	case <-ctx.Done():
	}
	return false
}

// runEncrypter finishes an upgrade's encryption. It asks for a wipe even if there was nothing to do,
// since the last process may have died before it could finish one.
func (q *Queue) runEncrypter(ctx context.Context) {
	q.keepTrying(ctx, func() error { return EncryptOlder(ctx, q.store) })
	q.wipes.soon()
}

// runWiper removes the remains of deleted rows from SQLite's files.
func (q *Queue) runWiper(ctx context.Context) {
	for {
		select {
		case <-q.wipes.signal:
			q.wipe(ctx)
		case <-ctx.Done():
			return
		}
	}
}

func (q *Queue) wipe(ctx context.Context) {
	began, urgent := time.Now(), q.wipes.urgent.Swap(nil)
	rest := func() {
		if urgent == nil && q.wipes.urgent.Load() == nil {
			wait.For(ctx, wipeRest)
		}
	}
	q.keepTrying(ctx, func() error { return q.store.DB().WipePages(ctx, rest) })
	q.keepTrying(ctx, func() error { return q.store.DB().EmptyLog(ctx) })
	if urgent == nil || ctx.Err() != nil {
		return
	}
	close(urgent.done)
	if time.Since(urgent.asked) >= wipeWait {
		q.store.Log().Info(wipedMessage, "erasedBefore", began)
	}
}

// keepTrying returns once a step has succeeded, or ctx has ended.
func (q *Queue) keepTrying(ctx context.Context, step func() error) {
	for pause := firstWipeRetry; ; pause = min(2*pause, lastWipeRetry) {
		err := step()
		if err == nil || !wait.For(ctx, pause) {
			return
		}
		if pause == lastWipeRetry {
			q.store.Log().Warn("the store may still hold plain or deleted events; it will be tried again", "error", err)
		}
	}
}
