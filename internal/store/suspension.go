package store

import (
	"cmp"
	"strconv"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// The records of a suspension's start and of its end.
const (
	ActionSuspended = "store.suspended"
	ActionResumed   = "store.resumed"
)

// Suspension stops every token and endpoint made up to one change, since the revocation of any of them may
// have been lost. Their own rows stay as they are, so each is as it was once the suspension ends.
type Suspension struct {
	Reason string // empty if the store is not suspended
	Since  time.Time
	Serial int64 // of the change that began or ended it

	id int64
}

// Active reports whether the store is suspended.
func (s Suspension) Active() bool { return s.Reason != "" }

// Covers reports whether it stops a token or an endpoint that was made by the change with a serial.
func (s Suspension) Covers(created int64) bool { return s.Active() && created <= s.Serial }

var suspensionTable = seal.NewTable("suspension", 1, func(s *Suspension) []seal.Column {
	return []seal.Column{
		seal.Col("id", &s.id), seal.Col("reason", &s.Reason), seal.Col("since", db.Time(&s.Since)), seal.Col("changed_serial", &s.Serial),
	}
})

// Suspend stops every token and endpoint that there is. The reason is a word or two, such as "restore".
// A change that loads rows calls it once its serial is past theirs.
func Suspend(c *Change, reason string) error {
	return saveSuspension(c, ActionSuspended, cmp.Or(reason, "recovery"))
}

// EndSuspension lets tokens and endpoints work again.
func EndSuspension(c *Change) error { return saveSuspension(c, ActionResumed, "") }

func saveSuspension(c *Change, action, reason string) error {
	detail := Detail{"serial": strconv.FormatInt(c.Serial, 10)}
	if reason != "" {
		detail["reason"] = reason
	}
	c.Record(acl.AllProjects, action, "store", detail)
	return suspensionTable.Save(c.Tx, &Suspension{id: 1, Reason: reason, Since: c.At.Truncate(time.Millisecond), Serial: c.Serial})
}

// ReadSuspension returns what the audit chain says, or the row if that has a later suspension. So neither ends one
// by being altered, deleted or put back. The row alone ends none: one from before a restore may have a higher serial.
func ReadSuspension(tx *Tx) (latest Suspension, err error) {
	// What comes before a rebuild is about the store whose log it took over.
	records, err := RecordsOf(tx, 0, ActionSuspended, ActionResumed, ActionRebuilt)
	if err != nil {
		return latest, err
	}
	if len(records) > 0 && records[len(records)-1].Action != ActionRebuilt {
		r := records[len(records)-1]
		latest = Suspension{Reason: r.Detail["reason"], Since: r.At}
		latest.Serial, _ = strconv.ParseInt(r.Detail["serial"], 10, 64)
	}
	rows, err := suspensionTable.Select(tx, "")
	for _, row := range seal.Good(rows) {
		if row.Active() && row.Serial > latest.Serial {
			latest = *row
		}
	}
	return latest, err
}

// SuspensionDamage returns an error if the suspension's row fails authentication.
func SuspensionDamage(tx *Tx) ([]error, error) { return suspensionTable.Damage(tx) }

// Suspension returns what a store that follows its database last read. In a command it is never active.
func (s *Store) Suspension() Suspension {
	if known := s.refresher.suspension.Load(); known != nil {
		return *known
	}
	return Suspension{}
}

// suspensionAt reads the suspension only if the store has moved, since each change to one has its record.
func (s *Store) suspensionAt(tx *Tx, now Position) (Suspension, error) {
	if last := s.refresher.last.Load(); last != nil && last.position == now {
		return s.Suspension(), nil
	}
	return ReadSuspension(tx)
}

// takeSuspension ends a suspension only for a later resumption, and not for a database that has gone back.
func (s *Store) takeSuspension(read Suspension) {
	known := s.Suspension()
	if !read.Active() && read.Serial <= known.Serial {
		return
	}
	s.refresher.suspension.Store(&read)
	switch {
	case read.Active() && !known.Active():
		s.log.Warn(`tokens are suspended and endpoints are held until "voidkeys resume" is run on the store`, "reason", read.Reason)
	case known.Active() && !read.Active():
		s.log.Info("tokens and endpoints are resumed")
	}
}
