package project

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/wire/times"
)

// Doubt is a time in which a key may have made signatures that the ledger lacks.
type Doubt struct {
	Cause Cause     `json:"cause"`
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
}

// Cause is the reason for a Doubt.
type Cause string

// The causes.
const (
	LedgerOff   Cause = "off"
	LedgerGap   Cause = "gap"
	EntriesLost Cause = "lost"
	OlderKey    Cause = "older"
	LossyMode   Cause = "record"
	AuditLost   Cause = "unknown"
)

// DetailAuditCarried is "true" in the record of a rebuild that brought over the lost store's whole audit log.
const DetailAuditCarried = "auditCarried"

var causeTexts = map[Cause]string{
	AuditLost:   "the audit log was lost in a rebuild, so nothing shows that the ledger was always on",
	LedgerOff:   "the ledger was off",
	LedgerGap:   "signatures were given out and not recorded",
	EntriesLost: "entries may have been lost with the database",
	OlderKey:    "the key signed before this ledger began, or somewhere else",
	LossyMode:   `the ledger's mode was "record", in which a crash may have left signatures out`,
}

func (d Doubt) String() string {
	return fmt.Sprintf("from %s to %s, %s", d.From.Format(time.RFC3339), d.Until.Format(time.RFC3339), causeTexts[d.Cause])
}

// Grave reports whether a withdrawal needs the operator's word before it revokes the key.
func (d Doubt) Grave() bool { return d.Cause != LossyMode }

// Doubts is what the audit chain tells of them.
type Doubts struct {
	now   time.Time
	spans []span

	rebuild store.Record // the last so far
}

// span is a Doubt about the keys of a project, or of all, or about one key. Until is zero if it has not ended.
type span struct {
	Doubt
	project, keyID string
}

// modeDelay is how long a replica may take to learn that a ledger is on.
const modeDelay = time.Second

// Doubts reads them for the whole store.
func (ps *Projects) Doubts(ctx context.Context) (Doubts, error) {
	d := Doubts{now: ps.store.Now().UTC()}
	first, err := ps.ledger.Began(ctx)
	if err != nil {
		return d, err
	}
	records, err := store.Get(ctx, ps.store, func(tx *store.Tx) ([]store.Record, error) {
		return store.RecordsOf(tx, 0, "project.created", "project.updated", "key.adopted", "key.imported", "ledger.gap",
			store.ActionRestored, store.ActionRepaired, store.ActionRebuilt, store.ActionUpgraded)
	})
	for _, r := range records {
		d.add(r, first)
	}
	return d, err
}

func (d *Doubts) add(r store.Record, ledgerBegan time.Time) {
	add := func(cause Cause, keyID string, from, until time.Time) {
		d.spans = append(d.spans, span{Doubt{cause, from, until}, r.Project, keyID})
	}
	timeIn := func(name string) time.Time {
		t, _ := time.Parse(time.RFC3339, r.Detail[name]) // the zero time only widens the doubt
		return t
	}
	if r.Action == store.ActionRebuilt {
		d.rebuild = r
	}
	switch r.Action {
	case "key.adopted", "key.imported":
		if !r.At.Equal(d.rebuild.At) { // the records of one change have one time
			add(OlderKey, r.Subject, time.Time{}, r.At)
		} else if d.rebuild.Detail[DetailAuditCarried] != "true" {
			add(AuditLost, r.Subject, time.Time{}, r.At)
		}
	case "ledger.gap":
		add(LedgerGap, "", timeIn("first"), cmp.Or(timeIn("last"), r.At))
	case store.ActionRestored, store.ActionRepaired, store.ActionRebuilt:
		for _, from := range []string{store.DetailLostFrom, "backupCreatedAt"} { // the second is that of formats 1 and 2
			if r.Detail[from] != "" {
				add(EntriesLost, "", timeIn(from), cmp.Or(timeIn(store.DetailLostUntil), r.At))
			}
		}
	case store.ActionUpgraded:
		d.end(func(s span) bool { return s.Cause == LossyMode }, r.At)
	default:
		d.end(func(s span) bool { return s.project == r.Project }, r.At.Add(modeDelay))
		switch r.Detail["ledger"] {
		case keyring.Off.String():
			add(LedgerOff, "", r.At, time.Time{})
		case "record":
			add(LossyMode, "", r.At, time.Time{})
		case "": // written before there was a ledger
			add(OlderKey, "", time.Time{}, ledgerBegan)
			add(LossyMode, "", ledgerBegan, time.Time{})
		}
	}
}

func (d *Doubts) end(which func(span) bool, at time.Time) {
	for i, s := range d.spans {
		if s.Until.IsZero() && which(s) {
			d.spans[i].Until = at
		}
	}
}

// Of returns the doubts that fall within the time in which a key could sign.
func (d Doubts) Of(project string, key keyring.Key) (doubts []Doubt) {
	end := times.Earlier(key.ValidUntil, d.now)
	if !key.RevokedAt.IsZero() {
		end = times.Earlier(end, key.RevokedAt.Add(time.Second))
	}
	for _, s := range d.spans {
		doubt := s.Doubt
		doubt.From = times.Later(s.From, key.ValidFrom)
		doubt.Until = times.Earlier(s.Until, end)
		applies := (s.project == project || s.project == acl.AllProjects) && (s.keyID == "" || s.keyID == key.ID)
		if applies && !doubt.Until.Before(doubt.From) && !slices.Contains(doubts, doubt) {
			doubts = append(doubts, doubt)
		}
	}
	return doubts
}
