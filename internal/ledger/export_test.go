package ledger

import (
	"context"
	"errors"
)

// The limits that tests fill.
const (
	NodeItems    = nodeItems
	MaxUnindexed = maxUnindexed
)

// FillAnonymousBound takes every turn of the open routes, until release is called.
func (l *Ledger) FillAnonymousBound() (release func()) {
	for range cap(l.anonymous) {
		l.anonymous <- struct{}{}
	}
	return func() {
		for range cap(l.anonymous) {
			<-l.anonymous
		}
	}
}

// FillLookupBound takes the turn of lookups for good.
func (l *Ledger) FillLookupBound() { l.lookups <- struct{}{} }

// Patrol does what a server does in some seconds.
func (l *Ledger) Patrol(ctx context.Context, rounds int64) error {
	for round := range rounds {
		if err := errors.Join(l.checkOneMore(ctx, round), l.Index(ctx)); err != nil {
			return err
		}
	}
	return nil
}

// Waiting is how many requests no append has taken in yet.
func (r *Recorder) Waiting() int { return len(r.waiting) }
