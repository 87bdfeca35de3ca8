package queue

import (
	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

const erasedReason = "its event was erased"

var (
	errErased    = acl.Refuse(acl.EventErased, "this event was erased, so it cannot be read or sent; publish a new one, with an id of its own")
	errEventGone = acl.Refuse(acl.EventNotFound, "this event is no longer stored; it may have just passed --retention")
)

// eventRow is an event as the database holds it. Only a row of format 1 or 2 has its content in Stored.
type eventRow struct {
	event.Stored
	hasSnapshot bool
	content     []byte // encrypted
}

var eventRows = seal.NewTable("events", 1, func(r *eventRow) []seal.Column {
	return []seal.Column{
		seal.Col("ref", &r.Ref), seal.Col("project", &r.Project), seal.Col("id", &r.ID), seal.Col("plain_digest", &r.Digest),
		seal.Col("members", &r.Members), seal.Col("document", &r.Document), seal.Col("snapshot", &r.Snapshot),
		seal.Added("tenants", db.Lines(&r.Tenants)), seal.Added("key_id", &r.KeyID), seal.Added("sig", &r.Sig),
		seal.Added("has_snapshot", &r.hasSnapshot), seal.Added("erased", &r.Erased), seal.Added("content", &r.content),
	}
})

func (r *eventRow) owner() string { return "content of event " + r.Ref }

func encryptEvent(key *seal.Key, ev *event.Stored) *eventRow {
	r := &eventRow{Stored: *ev, hasSnapshot: len(ev.Snapshot) > 0}
	if plain := r.TakeContent(); !ev.Erased {
		r.content = key.Encrypt(plain, r.owner())
	}
	return r
}

// decrypt fills in Stored.
func (r *eventRow) decrypt(key *seal.Key) error {
	if len(r.content) == 0 {
		return nil
	}
	plain, err := key.Decrypt(r.content, r.owner())
	if err != nil {
		return err
	}
	return r.SetContent(plain)
}

// eventTable is eventRows with the content in plain. Its methods are those of seal.Table.
type eventTable struct{}

var events eventTable

func (eventTable) InsertAll(tx *store.Tx, all []*event.Stored) error {
	rows := make([]*eventRow, len(all))
	for i, ev := range all {
		rows[i] = encryptEvent(tx.Key, ev)
	}
	return eventRows.InsertAll(tx, rows)
}

func (eventTable) Save(tx *store.Tx, ev *event.Stored) error {
	return eventRows.Save(tx, encryptEvent(tx.Key, ev))
}

func (eventTable) Select(tx *store.Tx, clause string, args ...any) ([]seal.Row[event.Stored], error) {
	rows, err := eventRows.Select(tx, clause, args...)
	plain := make([]seal.Row[event.Stored], len(rows))
	for i, row := range rows {
		if row.Err == nil {
			row.Err = row.Value.decrypt(tx.Key)
		}
		plain[i] = seal.Row[event.Stored]{Value: row.Value.Stored, Err: row.Err}
	}
	return plain, err
}

// loadEvent refuses an event that is damaged, erased or gone.
func loadEvent(tx *store.Tx, ref, lock string) (event.Stored, error) {
	rows, err := events.Select(tx, `WHERE ref = $1`+lock, ref)
	switch {
	case err != nil:
		return event.Stored{}, err
	case len(rows) == 0:
		return event.Stored{}, errEventGone
	case rows[0].Err == nil && rows[0].Value.Erased:
		return event.Stored{}, errErased
	}
	return rows[0].Value, rows[0].Err
}

// EachGood passes over the events that were erased.
func (eventTable) EachGood(tx *store.Tx, fn func(*event.Stored), clause string, args ...any) error {
	return eventRows.EachGood(tx, func(row *eventRow) {
		if !row.Erased && row.decrypt(tx.Key) == nil {
			fn(&row.Stored)
		}
	}, clause, args...)
}
