package mirror

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/signer/live"
	"github.com/voidkeys/voidkeys/internal/store"
)

const (
	lookEvery   = 250 * time.Millisecond // for news, in memory
	passGap     = time.Second            // between the starts of passes, which bounds what a busy server costs
	searchEvery = 10 * time.Second       // for news that only the database or the clock has
	passEvery   = 5 * time.Minute        // with no news
	stopTimeout = 3 * time.Second        // for the last pass

	// The pause after a failure doubles from the first to the longest.
	firstRetry   = 500 * time.Millisecond
	longestRetry = 15 * time.Second
	remindEvery  = 5 * time.Minute // of a failure that lasts

	// listsPerPass keeps a store with many projects from holding up the checkpoint when a server starts.
	listsPerPass = 256
	// partialsStay is how long a partial tile outlasts the coming of the full one, for readers of an older checkpoint.
	partialsStay = 10 * time.Minute
)

// Keeper keeps a mirror up to date from a server. Nothing waits for it.
type Keeper struct {
	writer writer
	store  *store.Store
	view   *live.View

	size     atomic.Int64
	mended   atomic.Int64
	failure  atomic.Pointer[error]     // of the last pass
	upToDate atomic.Pointer[time.Time] // when the mirror last had everything
	own      atomic.Bool               // a pass has found that the mirror is this ledger's
	wholeDue chan struct{}

	mu    sync.Mutex
	lists map[string][]byte // that the mirror is known to have

	// These belong to the goroutine that writes.
	rolledBack store.Alarm
	auditSeq   int64 // of the last audit record that the mirror is up to date with
	partials   []partial
	logged     time.Time // the present failure
}

// partial is a partial tile that this server wrote, and will remove.
type partial struct {
	ledger.File
	fullSince time.Time
}

// NewKeeper returns a keeper that has yet to Start.
func NewKeeper(place Place, s *store.Store, l *ledger.Ledger, view *live.View) *Keeper {
	k := &Keeper{
		store: s, view: view, wholeDue: make(chan struct{}, 1),
		rolledBack: store.Alarm{Store: s, Name: "mirror"}, lists: map[string][]byte{},
	}
	k.writer = k.newWriter(place, l)
	k.upToDate.Store(new(time.Now()))
	return k
}

func (k *Keeper) newWriter(place Place, l *ledger.Ledger) writer {
	saver := newSaver(place, k.store)
	saver.vet, saver.mended = k.vet, k.noteMended
	return writer{Place: place, ledger: l, saver: saver}
}

// Size is the number of entries that the mirror is known to have.
func (k *Keeper) Size() int64 { return k.size.Load() }

// Failing reports whether the last pass failed.
func (k *Keeper) Failing() bool { return k.LastError() != nil }

// LastError returns why the last pass failed, or nil.
func (k *Keeper) LastError() error {
	if failure := k.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Age is the time since the mirror last had everything that this server knew of, or since the server started.
func (k *Keeper) Age() time.Duration { return time.Since(*k.upToDate.Load()) }

// Mended counts the files that this server found lost or altered, and put right.
func (k *Keeper) Mended() int64 { return k.mended.Load() }

// Start keeps the mirror until stop is called, which makes one more pass. The store must be following its database.
func (k *Keeper) Start() (stop func()) {
	stopWork := wait.Start(context.Background(), k.run, k.patrol, k.compact)
	return func() {
		stopWork()
		last, cancel := context.WithTimeout(context.Background(), stopTimeout)
		defer cancel()
		// This is no alarm: the mirror may only be slower than a stop can wait for.
		if _, err := k.Pass(last); err != nil {
			k.store.Log().Warn("the mirror may lack the latest entries until another server writes it", "error", err)
		}
	}
}

func (k *Keeper) run(ctx context.Context) {
	for retry := firstRetry; ; {
		began := time.Now()
		again, err := k.Pass(ctx)
		if ctx.Err() != nil {
			return
		}
		k.report(err)
		if err != nil {
			wait.For(ctx, retry)
			retry = min(2*retry, longestRetry)
			continue
		}
		retry = firstRetry
		k.upToDate.Store(&began)
		if wait.For(ctx, passGap-time.Since(began)) && !again {
			k.awaitNews(ctx)
		}
	}
}

// awaitNews makes no request to the mirror.
func (k *Keeper) awaitNews(ctx context.Context) {
	began, searched := time.Now(), time.Now()
	for k.auditSeq == k.store.AuditSeq() && k.writer.ledger.Size() <= k.Size() {
		if time.Since(searched) >= searchEvery {
			// Another replica may have been killed before it mirrored its signatures, and a key may have begun or ended.
			info, err := k.writer.ledger.Info(ctx)
			if err == nil && info.Size > k.Size() || len(k.staleLists()) > 0 {
				return
			}
			searched = time.Now()
		}
		k.upToDate.Store(new(time.Now()))
		if time.Since(began) >= passEvery || !wait.For(ctx, lookEvery) {
			k.writer.saver.forget()
			return
		}
	}
}

func (k *Keeper) report(err error) {
	wasFailing := k.Failing()
	k.failure.Store(&err)
	switch {
	case err != nil && (!wasFailing || time.Since(k.logged) >= remindEvery):
		k.store.Log().Error("cannot keep the ledger's mirror", "error", err)
		k.logged = time.Now()
	case err == nil && wasFailing:
		k.store.Log().Info("keeping the ledger's mirror again")
	}
	if err == nil || acl.CodeOf(err) == acl.IntegrityFailure {
		k.rolledBack.Set(err)
	}
}

// Pass brings the mirror up to date once, and reports whether it left key lists for the next. It must
// not run beside another.
func (k *Keeper) Pass(ctx context.Context) (again bool, err error) {
	auditSeq, stale := k.store.AuditSeq(), k.staleLists()
	taken := stale[:min(len(stale), listsPerPass)]
	result, err := k.writer.sync(ctx, k.own.Load(), taken, k.readLists)
	k.own.Store((k.own.Load() || result.own) && !errors.Is(err, ledger.ErrForeign) && !errors.Is(err, ledger.ErrBehind))
	k.mu.Lock()
	if result.begun { // whatever was known of it may have been deleted
		again = len(k.lists) > 0
		clear(k.lists)
	}
	maps.Copy(k.lists, result.lists)
	k.mu.Unlock()
	for _, bad := range result.mended {
		k.noteMended(bad)
	}
	if k.writer.saver.last.wholeDue() {
		select {
		case k.wholeDue <- struct{}{}:
		default:
		}
	}
	k.removePartials(ctx, result.advanced)
	if result.size > 0 {
		k.size.Store(result.size)
	}
	// A record whose entry has yet to be appended calls for another pass.
	k.auditSeq = min(auditSeq, result.auditSeq)
	return again || result.again || len(taken) < len(stale), err
}

// staleLists returns the projects whose list has changed, and then those that this server has yet to look at.
func (k *Keeper) staleLists() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	var changed, unknown []string
	now := k.view.Now()
	for p := range k.view.Projects() {
		switch mirrored, known := k.lists[p.Name()]; {
		case p.Fault != nil:
		case !known:
			unknown = append(unknown, p.Name())
		case !bytes.Equal(mirrored, p.Published(now).Keys.Body):
			changed = append(changed, p.Name())
		}
	}
	return append(changed, unknown...)
}

// vet refuses a project that the caches have found altered or put back.
func (k *Keeper) vet(ctx context.Context, name string) error {
	if err := k.store.CatchUp(ctx); err != nil {
		return err
	}
	p, err := k.view.Project(ctx, name)
	if err != nil {
		return err
	}
	return p.Fault
}

// readLists is a listReader. It answers from the caches, which refuse a ring that has gone back.
func (k *Keeper) readLists(ctx context.Context, projects []string) (map[string]list, error) {
	if err := k.store.CatchUp(ctx); err != nil {
		return nil, err
	}
	lists, now := map[string]list{}, k.view.Now()
	for _, name := range projects {
		p, err := k.view.Project(ctx, name)
		if err != nil || p.Fault != nil { // another replica may have seen a later version before the damage
			continue
		}
		lists[name] = list{KeyList: p.KeyList(now), at: now}
	}
	return lists, nil
}

// removePartials removes partial tiles that have long been full, which would otherwise take many times the room of
// the entries. One that is left behind, by a restart or for want of permission, does no harm.
func (k *Keeper) removePartials(ctx context.Context, result advanced) {
	for _, file := range result.partials {
		k.partials = append(k.partials, partial{File: file})
	}
	now := k.store.Now()
	for i := range k.partials {
		if p := &k.partials[i]; p.fullSince.IsZero() && result.size >= p.FullAt {
			p.fullSince = now
		}
	}
	ctx, cancel := context.WithTimeout(ctx, passGap/2) // the rest can wait, and the next checkpoint cannot
	defer cancel()
	k.partials = slices.DeleteFunc(k.partials, func(p partial) bool {
		if result.size < p.FullAt || now.Sub(p.fullSince) < partialsStay || ctx.Err() != nil {
			return false
		}
		if err := k.writer.remove(ctx, p.Path); err != nil {
			k.store.Log().Debug("a partial tile stays in the mirror", "error", err)
		}
		return true
	})
}
