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
	lookEvery   = time.Second      // for a new audit record, in memory
	passEvery   = 20 * time.Second // without one
	retryEvery  = 3 * time.Second
	stopTimeout = 3 * time.Second // for the last pass

	// listsPerPass keeps a store with many projects from holding up the checkpoint when a server starts.
	listsPerPass = 256
	// partialsStay is how long a partial tile outlasts the coming of the full one, for readers of an older checkpoint.
	partialsStay = 10 * time.Minute
)

// Keeper keeps a mirror up to date from a server. Nothing waits for it.
type Keeper struct {
	place  Place
	store  *store.Store
	ledger *ledger.Ledger
	view   *live.View

	size    atomic.Int64
	failing atomic.Bool

	// These belong to the goroutine that writes.
	rolledBack store.Alarm
	own        bool              // a pass has found that the mirror is this ledger's
	auditSeq   int64             // of the last audit record that the mirror is up to date with
	lists      map[string][]byte // that the mirror is known to have
	partials   []partial
}

// partial is a partial tile that this server wrote, and will remove.
type partial struct {
	ledger.File
	fullSince time.Time
}

// NewKeeper returns a keeper that has yet to Start.
func NewKeeper(place Place, s *store.Store, l *ledger.Ledger, view *live.View) *Keeper {
	return &Keeper{
		place: place, store: s, ledger: l, view: view,
		rolledBack: store.Alarm{Store: s, Name: "mirror"}, lists: map[string][]byte{},
	}
}

// Size is the number of entries that the mirror is known to have.
func (k *Keeper) Size() int64 { return k.size.Load() }

// Failing reports whether the last pass failed.
func (k *Keeper) Failing() bool { return k.failing.Load() }

// Start keeps the mirror until stop is called, which makes one more pass. The store must be following its database.
func (k *Keeper) Start() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { k.run(ctx) })
	return func() {
		cancel()
		running.Wait()
		last, cancel := context.WithTimeout(context.Background(), stopTimeout)
		defer cancel()
		// This is no alarm: the mirror may only be slower than a stop can wait for.
		if _, err := k.Pass(last); err != nil {
			k.store.Log().Warn("the mirror may lack the latest entries until another server writes it", "error", err)
		}
	}
}

func (k *Keeper) run(ctx context.Context) {
	var next time.Time
	for delay := time.Duration(0); wait.For(ctx, delay); {
		delay = lookEvery
		if time.Now().Before(next) && k.auditSeq == k.store.AuditSeq() {
			continue
		}
		again, err := k.Pass(ctx)
		if ctx.Err() != nil {
			return
		}
		k.report(err)
		switch {
		case err != nil:
			next, delay = time.Time{}, retryEvery
		case again:
			next = time.Time{}
		default:
			next = time.Now().Add(passEvery)
		}
	}
}

func (k *Keeper) report(err error) {
	switch wasFailing := k.failing.Swap(err != nil); {
	case err != nil && !wasFailing:
		k.store.Log().Error("cannot keep the ledger's mirror", "error", err)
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
	result, err := k.place.sync(ctx, k.ledger, k.own, taken, k.readLists, nil)
	k.own = (k.own || result.own) && !errors.Is(err, ledger.ErrForeign)
	if result.begun { // whatever was known of it has been deleted
		again = len(k.lists) > 0
		clear(k.lists)
	}
	maps.Copy(k.lists, result.lists)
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
	ctx, cancel := context.WithTimeout(ctx, lookEvery) // the rest can wait, and the next checkpoint cannot
	defer cancel()
	k.partials = slices.DeleteFunc(k.partials, func(p partial) bool {
		if result.size < p.FullAt || now.Sub(p.fullSince) < partialsStay || ctx.Err() != nil {
			return false
		}
		if err := k.place.remove(ctx, p.Path); err != nil {
			k.store.Log().Debug("a partial tile stays in the mirror", "error", err)
		}
		return true
	})
}
