package ledger

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/store"
)

const (
	// Patience is how long a caller waits for its entry before it is refused.
	Patience = 4 * time.Second

	// batchSize is how many signatures an append aims for at most. It bounds how long the append lock is held.
	batchSize = 2048
	// fullBatch is how many requests are worth a commit of their own.
	fullBatch = 64
	// tipLife is how long appends go on from memory before one reads the ledger, and the database's clock, again.
	tipLife   = time.Second
	tidyEvery = 250 * time.Millisecond
	// failureMemory is how long a recorder that nobody asks for anything goes on saying that it is failing.
	failureMemory = 10 * time.Second
)

var (
	errStopping = acl.Refuse(acl.StoreUnavailable, "the server is stopping, and records no more signatures; try again")
	// ErrSlow refuses a caller whose Patience has run out.
	ErrSlow = acl.Refuse(acl.StoreUnavailable, "the ledger did not record the signature in time, so it was not given out; check the database, then try again")
)

// Recorder appends a server's signatures. All that arrive while one append is under way share the next.
type Recorder struct {
	*Ledger
	waiting chan *waiter
	stopped chan struct{}
	failing atomic.Bool

	// These belong to the goroutine that appends.
	tip      *tip // after the last append, or nil if that failed
	alone    bool // nobody else had appended before the last append that looked
	failedAt time.Time
}

// waiter is a request whose caller waits for the commit.
type waiter struct {
	Request
	ctx          context.Context
	wantsReceipt bool
	done         chan answer // has room for the one answer
}

func (w *waiter) gaveUp() bool { return w.ctx.Err() != nil }

type answer struct {
	receipts []string
	err      error
}

// NewRecorder returns a recorder that has yet to Start.
func NewRecorder(l *Ledger) *Recorder {
	return &Recorder{Ledger: l, waiting: make(chan *waiter, batchSize), stopped: make(chan struct{})}
}

// Start records signatures, follows the audit chain, and indexes and patrols the ledger, until stop is called.
// The store must be following its database.
func (r *Recorder) Start() (stop func()) { return wait.Start(context.Background(), r.run, r.patrol) }

// Failing reports whether the last append failed.
func (r *Recorder) Failing() bool { return r.failing.Load() }

// Commit returns nil once the request's entries are committed. After an error, which may be ErrStale,
// the signatures must not be given out.
func (r *Recorder) Commit(ctx context.Context, req Request) error {
	_, err := r.await(&waiter{Request: req, ctx: ctx})
	return err
}

// CommitWithReceipts is Commit that also returns a receipt for each signature.
func (r *Recorder) CommitWithReceipts(ctx context.Context, req Request) ([]string, error) {
	return r.await(&waiter{Request: req, ctx: ctx, wantsReceipt: true})
}

func (r *Recorder) await(w *waiter) ([]string, error) {
	if err := r.Damage(); err != nil {
		return nil, err
	}
	w.done = make(chan answer, 1)
	for queue := r.waiting; ; queue = nil {
		select {
		case queue <- w:
		case got := <-w.done:
			return got.receipts, got.err
		case <-w.ctx.Done():
			return nil, ErrSlow
		case <-r.stopped:
			return nil, errStopping
		}
	}
}

func (r *Recorder) run(ctx context.Context) {
	defer close(r.stopped)
	tick := time.NewTicker(tidyEvery)
	defer tick.Stop()
	for idle := true; ; {
		select {
		case first := <-r.waiting:
			idle = false
			r.letOthersJoin()
			if batch := r.gather([]*waiter{first}); len(batch) > 0 {
				r.serve(batch)
			}
		case <-tick.C:
			if idle {
				r.tidy()
			}
			idle = true
		case <-ctx.Done():
			if !r.Failing() {
				r.tidy()
			}
			return
		}
	}
}

// letOthersJoin gives way to the requests that are being signed, for as long as that brings more of them. A commit
// costs as much CPU time as several signatures do. A lone caller loses nothing, since nobody else is there to run.
func (r *Recorder) letOthersJoin() {
	for before := -1; len(r.waiting) > before && before < fullBatch; runtime.Gosched() {
		before = len(r.waiting)
	}
}

// gather adds those who are waiting to a batch, and takes out those who have given up.
func (r *Recorder) gather(batch []*waiter) []*waiter {
	size := 0
	for _, w := range batch {
		size += len(w.Signatures)
	}
	for size < batchSize && len(r.waiting) > 0 {
		w := <-r.waiting
		batch = append(batch, w)
		size += len(w.Signatures)
	}
	return slices.DeleteFunc(batch, (*waiter).gaveUp)
}

// tidy makes an append of no signatures, if there are audit records, key lists or hashes for it to write.
func (r *Recorder) tidy() {
	current := r.tip != nil && r.tip.position.AuditSeq() == r.store.AuditSeq() && r.tip.head.untiled == 0 && r.lister.current(r.tip)
	if !current && time.Since(r.failedAt) > failureMemory {
		r.serve(nil)
	}
}

// serve makes one append, and answers those who wait for it. A stop does not cut it short, since that would
// leave its outcome unknown.
func (r *Recorder) serve(batch []*waiter) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	leaves, err := r.appendFromMemory(ctx, batch)
	if leaves == nil && err == nil {
		batch, leaves, err = r.appendUnderLock(ctx, batch)
	}
	r.noteOutcome(err)
	if err != nil {
		for _, w := range batch {
			w.done <- answer{err: err}
		}
		return
	}
	r.answer(batch, leaves)
	r.tip.forgetFullTiles()
}

// appendFromMemory builds on the last append and reads nothing, so it is two statements and one round trip. They
// take effect only if the head and the store's serial are still as remembered. Otherwise it returns no leaves.
func (r *Recorder) appendFromMemory(ctx context.Context, batch []*waiter) (leaves []leaf, err error) {
	t, now := r.tip, r.store.Now()
	if t == nil || !r.alone || len(batch) == 0 || now.Sub(t.at).Abs() > tipLife {
		return nil, nil
	}
	if slices.ContainsFunc(batch, func(w *waiter) bool { return w.Checked != t.position.Serial }) {
		return nil, nil
	}
	requests := requestsOf(batch)
	if len(r.lister.unlisted(requests, t.head.nextAt(now))) > 0 {
		return nil, nil
	}
	leaves, err = t.newLeaves(now, nil, nil, requests)
	if err != nil {
		return nil, err
	}
	err = r.store.Write(ctx, func(tx *store.Tx) error {
		t.tx = tx
		return t.appendIfUnchanged(leaves, false)
	})
	switch {
	case err == nil && t.swapped == 1:
		r.noteAppended(&t.head)
		return leaves, nil
	case err == nil, acl.CodeOf(err) == acl.StoreRejected: // a row is in the way, which an append that looks will name
		r.tip = nil
		return nil, nil
	}
	return nil, err
}

// appendUnderLock reads the ledger and appends to it. It takes in those who come while it waits for the lock,
// refuses those who are stale, and returns the rest.
//
// A revocation may come between the reading and a latecomer's request, so with latecomers the append depends on
// the serial. If that has moved it begins again and takes in no more, so a stream of changes cannot hold it up.
func (r *Recorder) appendUnderLock(ctx context.Context, batch []*waiter) (_ []*waiter, leaves []leaf, err error) {
	last, open := r.tip, true
	r.tip, leaves, err = r.appendLocked(ctx, func(t *tip) ([]Request, error) {
		r.alone = last != nil && last.head.size == t.head.size
		if open && len(r.waiting) > 0 {
			batch, t.joined, open = r.gather(batch), true, false
		}
		batch = slices.DeleteFunc(batch, (*waiter).gaveUp)
		isStale, err := t.staleTest(requestsOf(batch))
		if err != nil {
			return nil, err
		}
		var fresh []*waiter
		for _, w := range batch {
			if isStale(w.Request) {
				w.done <- answer{err: ErrStale}
			} else {
				fresh = append(fresh, w)
			}
		}
		batch = fresh
		return requestsOf(batch), nil
	})
	return batch, leaves, err
}

func requestsOf(batch []*waiter) []Request {
	requests := make([]Request, len(batch))
	for i, w := range batch {
		requests[i] = w.Request
	}
	return requests
}

func (r *Recorder) noteOutcome(err error) {
	wasFailing := r.failing.Swap(err != nil)
	if err != nil {
		r.tip, r.failedAt = nil, time.Now()
	} else {
		r.failedAt = time.Time{}
	}
	switch {
	case err != nil && !wasFailing:
		r.store.Log().Error("cannot append to the ledger; signing has stopped", "error", err)
	case err == nil && wasFailing:
		r.store.Log().Info("appending to the ledger again")
	}
}

// answer tells a batch that its entries, which are the last of the tree, are committed.
func (r *Recorder) answer(batch []*waiter, leaves []leaf) {
	tree := r.tip.head.tree()
	index := tree.N - int64(len(leaves))
	proved := map[*waiter]answer{}
	for _, w := range batch {
		own := leaves[:len(w.Signatures)]
		if w.wantsReceipt {
			proved[w] = r.tip.prove(own, index)
		} else {
			w.done <- answer{}
		}
		leaves, index = leaves[len(own):], index+int64(len(own))
	}
	if len(proved) > 0 {
		go r.addCheckpoint(tree, proved)
	}
}

// prove returns receipts that lack their checkpoint, for leaves that have just been appended from an index on.
func (t *tip) prove(leaves []leaf, first int64) (got answer) {
	for i, l := range leaves {
		receipt, err := proveEntry(t.view, t.head.size, first+int64(i), l.line, nil)
		if err != nil {
			return answer{err: err}
		}
		got.receipts = append(got.receipts, receipt)
	}
	return got
}

// addCheckpoint finishes receipts. It takes a reading of the ledger, which the next append need not wait for.
func (r *Recorder) addCheckpoint(tree Tree, proved map[*waiter]answer) {
	checkpoint, err := r.checkpointOf(context.Background(), tree)
	for w, got := range proved {
		for i := range got.receipts {
			got.receipts[i] += string(checkpoint)
		}
		w.done <- answer{got.receipts, cmp.Or(got.err, err)}
	}
}
