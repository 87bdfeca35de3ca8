package ledger

import (
	"context"
	"errors"

	"github.com/voidkeys/voidkeys/internal/store"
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

// Rename gives the ledger a new name, as a restore does.
func Rename(tx *store.Tx) error {
	h, err := readHead(tx)
	if err == nil {
		_, err = h.saveAs(tx, "", nil)
	}
	return err
}

// ListPacker returns a function that gives the form in which each list in turn is held, once it has read that back.
func ListPacker() func(list []byte) (body []byte, err error) {
	var last *listFile
	bodies := map[string][]byte{}
	return func(list []byte) (_ []byte, err error) {
		f := packList(list, last)
		bodies[f.sha256] = f.body
		last, err = unpackList(f.sha256, func(hash string) ([]byte, error) { return bodies[hash], nil })
		return f.body, err
	}
}
