package store

import (
	"cmp"
	"context"
	"encoding/hex"
	"log/slog"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
)

// maxClockLead is how far a host that changes a project, or appends to the ledger, may be ahead of PostgreSQL.
const maxClockLead = time.Minute

// Change is a transaction that holds the store's one write lock.
type Change struct {
	*Tx
	Caller acl.Caller
	At     time.Time // read once the lock is held
	Serial int64     // grows with each change, in the order of commits

	store   *Store
	origin  Origin
	records []Record
}

// Record adds an audit record, to be written with the change.
func (c *Change) Record(project, action, subject string, detail Detail) {
	c.records = append(c.records, Record{
		At: c.At.Truncate(time.Millisecond), Project: project, Actor: c.Caller.Actor(), ActorName: c.Caller.Name,
		Origin: c.origin, Action: action, Subject: subject, Detail: detail,
	})
}

// Change runs fn as one change. Slow work, such as a KMS call, belongs before it. On a server, the
// caches hold the change by the time that it returns.
func (s *Store) Change(ctx context.Context, caller acl.Caller, fn func(*Change) error) error {
	return s.ChangeHolding(ctx, caller, func(*Tx) error { return nil }, fn)
}

// ChangeHolding is Change for one that needs other locks too. They are taken first, so that no
// revocation queues behind a change that is waiting for them.
func (s *Store) ChangeHolding(ctx context.Context, caller acl.Caller, lock func(*Tx) error, fn func(*Change) error) error {
	if err := s.checkBar(ctx); err != nil {
		return err
	}
	change := &Change{Caller: caller, store: s, origin: OriginOf(ctx, caller)}
	var head []byte
	err := s.Write(ctx, func(tx *Tx) (err error) {
		if err := lock(tx); err != nil {
			return err
		}
		change.Serial, err = nextSerial(tx)
		if err != nil {
			return err
		}
		change.Tx, change.At = tx, s.Now().UTC()
		if err := s.admit(change); err != nil {
			return err
		}
		if err := fn(change); err != nil {
			return err
		}
		head, err = appendRecords(tx, change.records)
		return err
	})
	if err != nil {
		return err
	}
	s.first.CompareAndSwap(0, change.Serial)
	// The chain cannot show that its end was cut off. These lines can, so no log level silences them.
	for _, r := range change.records {
		line := slog.NewRecord(change.At, slog.LevelInfo, "audit", 0)
		line.Add("seq", r.Seq, "project", r.Project, "actor", r.Actor, "action", r.Action, "subject", r.Subject, "head", hex.EncodeToString(head))
		line.AddAttrs(r.Origin.Attr())
		_ = s.log.Handler().Handle(ctx, line)
	}
	_ = s.Sync(ctx) // the change stands whether or not this works, and the next poll picks it up
	return nil
}

// CheckClock refuses a host whose clock is fast. It would take the active key for expired, erase it,
// and start one that the other replicas cannot use yet.
func (c *Change) CheckClock() error {
	ahead, err := c.ClockLead(c.At)
	return cmp.Or(err, c.store.CheckLead(ahead, "rotate keys or change a project"))
}

// CheckLead refuses an action if this host's clock is well ahead of the database's.
func (s *Store) CheckLead(ahead time.Duration, action string) error {
	if ahead > maxClockLead && !s.clock.Simulated {
		return acl.Refuse(acl.StoreUnavailable,
			"this host's clock is %s ahead of the database's, so it may not %s; set whichever clock is wrong", ahead.Round(time.Second), action)
	}
	return nil
}

// ClockError returns how far this host's clock is ahead of the database's, which is negative for a slow one,
// or 0 if it is close enough. A revocation is never refused for a wrong clock, and takes this off its time instead.
func (s *Store) ClockError(ctx context.Context) (time.Duration, error) {
	if s.clock.Simulated {
		return 0, nil
	}
	ahead, err := Get(ctx, s, func(tx *Tx) (time.Duration, error) { return tx.ClockLead(s.Now()) })
	if err != nil || ahead.Abs() <= maxClockLead {
		return 0, err
	}
	return ahead, nil
}

// Resume makes this change the one after a serial, so that the rows of a restored store stay older
// than whatever is written next.
func (c *Change) Resume(serial int64) error {
	c.Serial = serial + 1
	_, err := c.Exec(`UPDATE changes SET serial = $1`, c.Serial)
	return err
}
