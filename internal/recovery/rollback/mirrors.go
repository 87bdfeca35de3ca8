package rollback

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/store"
)

// What a store knows of its mirrors is in the audit chain, from which nothing can be taken unnoticed.
const (
	actionMirrorAdded  = "mirror.added"
	actionMirrorWaived = "mirror.waived"
)

// clockLeeway is how far the clock of the host that waives may be behind a server's.
const clockLeeway = time.Minute

// mirrors is those that a store has had.
type mirrors struct {
	names []string
	// partial is set for a store of format 1 or 2, which did not record them.
	partial bool
}

func readMirrors(tx *store.Tx) (had mirrors, err error) {
	records, err := store.RecordsOf(tx, 0, actionMirrorAdded, store.ActionUpgraded, store.ActionRebuilt)
	for _, r := range records {
		switch r.Action {
		case store.ActionRebuilt:
			had = mirrors{}
		case store.ActionUpgraded:
			had.partial = true
		default:
			had.names = append(had.names, r.Subject)
		}
	}
	return had, err
}

// neverHad reports whether the store knows that a mirror is new to it. One place can have two names, so
// to a store that has had any mirror, another is new only if it is seen to be empty.
func (had mirrors) neverHad(name string, unusable error) bool {
	if had.partial || slices.Contains(had.names, name) {
		return false
	}
	return len(had.names) == 0 || errors.Is(unusable, mirror.ErrEmpty)
}

var errKnownMirror = errors.New("another server has recorded the mirror")

// remember records a mirror that the store has been compared with, once.
func remember(ctx context.Context, s *store.Store, name string) error {
	err := s.Change(ctx, acl.System, func(c *store.Change) error {
		had, err := readMirrors(c.Tx)
		if err != nil {
			return err
		}
		if slices.Contains(had.names, name) {
			return errKnownMirror
		}
		c.Record(acl.AllProjects, actionMirrorAdded, name, nil)
		return nil
	})
	if errors.Is(err, errKnownMirror) {
		return nil
	}
	return err
}

// WaiveMirror lets the servers that are waiting for their mirror sign without it. It means nothing to a server that
// starts later, so a store that is rolled back to the time of an outage does not bring the waiver with it.
func WaiveMirror(ctx context.Context, s *store.Store) error {
	return s.Change(ctx, acl.Operator, func(c *store.Change) error {
		c.Record(acl.AllProjects, actionMirrorWaived, "store", nil)
		return nil
	})
}

// waivedSince reports whether there is a waiver after both an audit record and a time.
func waivedSince(tx *store.Tx, seq int64, at time.Time) (bool, error) {
	records, err := store.RecordsOf(tx, seq, actionMirrorWaived)
	return slices.ContainsFunc(records, func(r store.Record) bool { return r.At.After(at.Add(-clockLeeway)) }), err
}
