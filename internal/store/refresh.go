package store

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

const (
	pollEvery   = 500 * time.Millisecond
	patrolEvery = 3                     // polls
	refreshGap  = 20 * time.Millisecond // bounds what unknown tokens and names can cost the database
	syncWait    = 3 * time.Second
	loadTimeout = time.Minute
)

// refresher is the state of the goroutine that keeps the caches current.
type refresher struct {
	following atomic.Bool
	last      atomic.Pointer[reading]
	header    atomic.Pointer[seal.Header] // the last good one
	badHeader bool
	applying  int64 // the last audit record of the snapshot that the caches are taking

	suspension atomic.Pointer[Suspension]

	mu   sync.Mutex
	next *refreshRequest // asked for, and not begun
	wake chan struct{}
}

// reading says that the caches held everything up to a position, at a time.
type reading struct {
	position Position
	at       time.Time
}

// refreshRequest is one refresh, shared by all who asked for it before it began.
type refreshRequest struct {
	done chan struct{}
	err  error
}

// Follow fills the caches, and keeps them current until stop is called.
func (s *Store) Follow(ctx context.Context) (stop func(), err error) {
	if err := s.load(ctx); err != nil {
		return nil, err
	}
	s.refresher.following.Store(true)
	stopPolling := wait.Start(ctx, s.keepCurrent)
	return func() {
		s.refresher.following.Store(false)
		stopPolling()
	}, nil
}

func (s *Store) load(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	header, err := Get(ctx, s, seal.ReadHeader)
	if err != nil {
		return err
	}
	s.refresher.header.Store(&header)
	return s.refresh(ctx, false)
}

// Header returns the last good header of a store that follows its database.
func (s *Store) Header() seal.Header { return *s.refresher.header.Load() }

// Confirmed returns when the database last confirmed the caches.
func (s *Store) Confirmed() time.Time { return s.refresher.last.Load().at }

// AuditSeq returns the number of the last audit record that a store which follows its database has seen.
func (s *Store) AuditSeq() int64 { return s.refresher.last.Load().position.seq }

// Serial returns that of a change up to which the caches hold every one.
func (s *Store) Serial() int64 { return s.refresher.last.Load().position.Serial }

var errNoAnswer = acl.Refuse(acl.StoreUnavailable, "the database is not answering, so what is not in memory cannot be looked up; try again")

// Sync waits for a refresh that begins after the call. Unless the store follows its database, there is none to wait for.
func (s *Store) Sync(ctx context.Context) error {
	r := &s.refresher
	if !r.following.Load() {
		return nil
	}
	r.mu.Lock()
	if r.next == nil {
		r.next = &refreshRequest{done: make(chan struct{})}
		select {
		case r.wake <- struct{}{}:
		default:
		}
	}
	request := r.next
	r.mu.Unlock()

	select {
	case <-request.done:
		return request.err
	case <-time.After(syncWait):
	case <-ctx.Done():
	}
	return errNoAnswer
}

func (s *Store) keepCurrent(ctx context.Context) {
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	failing, polls, ended := false, 0, time.Time{}
	for {
		patrol := false
		select {
		case <-ctx.Done():
			return
		case <-poll.C:
			polls++
			patrol = polls%patrolEvery == 0
		case <-s.refresher.wake:
			time.Sleep(refreshGap - time.Since(ended))
		}
		err := s.poll(ctx, patrol)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil && !failing:
			s.log.Error("the database is not answering; serving from memory", "error", err)
		case err == nil && failing:
			s.log.Info("the database is answering again")
		}
		failing, ended = err != nil, time.Now()
	}
}

// poll refreshes if someone has asked for that, a patrol is due, or the position has moved.
func (s *Store) poll(ctx context.Context, patrol bool) error {
	r := &s.refresher
	r.mu.Lock()
	request := r.next
	r.next = nil
	r.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, db.Timeout)
	defer cancel()
	if request != nil {
		defer close(request.done)
		request.err = s.refresh(ctx, patrol)
		return request.err
	}
	began := s.Now()
	current, err := s.isCurrent(ctx)
	if err != nil {
		return err
	}
	if patrol || !current {
		return s.refresh(ctx, patrol)
	}
	r.last.Store(&reading{r.last.Load().position, began})
	return nil
}

// refresh brings every cache up to one snapshot of the database.
func (s *Store) refresh(ctx context.Context, patrol bool) error {
	next := reading{at: s.Now()}
	var header seal.Header
	var headerErr error
	var suspension Suspension
	updates := make([]func(), len(s.caches))
	err := s.Read(ctx, func(tx *Tx) (err error) {
		next.position, err = ReadPosition(tx)
		if err != nil {
			return err
		}
		header, headerErr = seal.ReadHeader(tx)
		if acl.CodeOf(headerErr) == acl.StoreUnavailable {
			return headerErr
		}
		suspension, err = s.suspensionAt(tx, next.position)
		if err != nil {
			return err
		}
		since, err := s.unreadSince(tx, next.position)
		for i := 0; i < len(s.caches) && err == nil; i++ {
			updates[i], err = s.caches[i].read(tx, since, patrol)
		}
		return err
	})
	if err != nil {
		return err
	}
	r := &s.refresher
	s.report("table", "store", r.badHeader, headerErr)
	r.badHeader = headerErr != nil
	if headerErr == nil {
		r.header.Store(&header)
	}
	r.applying = next.position.seq
	// A suspension begins before the rows that came with it are seen, and ends only after what was revoked during it.
	if suspension.Active() {
		s.takeSuspension(suspension)
	}
	for _, apply := range updates {
		apply()
	}
	s.takeSuspension(suspension)
	r.last.Store(&next)
	return nil
}

// unreadSince returns the serial after which rows are new to the caches. At the first load, and when
// the database has gone back, that is all of them.
func (s *Store) unreadSince(tx *Tx, now Position) (int64, error) {
	last := s.refresher.last.Load()
	if last == nil {
		return allRows, nil
	}
	if forwards, err := now.follows(tx, last.position); !forwards {
		return allRows, err
	}
	return last.position.Serial, nil
}
