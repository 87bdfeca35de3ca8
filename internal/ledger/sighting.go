package ledger

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// A sighting is a head that a server remembers, and has written down because the ledger failed a check. After a
// failover nothing else in the database shows that entries are gone, and after damage to the head it proves them.
type sighting struct {
	key string // the ledger's name and the tree's root
	head
}

var sightings = seal.NewTable("ledger_sightings", 1, func(s *sighting) []seal.Column {
	return []seal.Column{
		seal.Col("id", &s.key), seal.Col("name", &s.name), seal.Col("salt", &s.salt), seal.Col("previous", &s.previous),
		seal.Col("named_at", &s.namedAt), seal.Col("size", &s.size), seal.Col("root", &s.root), seal.Col("last_at", db.Time(&s.lastAt)),
	}
})

// remembered returns the heads that a process holds the ledger to.
func remembered(s *seen, appended *head) (known []*head) {
	if s != nil {
		known = append(known, &s.head)
	}
	if appended != nil {
		known = append(known, appended)
	}
	return known
}

// saveSightings writes down what this process remembers, if the ledger is damaged.
func (l *Ledger) saveSightings(ctx context.Context) error {
	if l.Damage() == nil {
		return nil
	}
	return l.store.Write(ctx, func(tx *store.Tx) error {
		for _, h := range remembered(l.seen.Load(), l.appended.Load()) {
			if err := sightings.Save(tx, &sighting{fmt.Sprintf("%s %x", h.name, h.root), *h}); err != nil {
				return err
			}
		}
		return nil
	})
}

// readSightings returns the authentic ones that no repair has overtaken, newest first.
func readSightings(tx *store.Tx, present *head) (found []*head, err error) {
	rows, err := sightings.Select(tx, `ORDER BY last_at DESC, size DESC`)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	for _, s := range seal.Good(rows) {
		found = append(found, &s.head)
	}
	if present == nil {
		return found, nil
	}
	renamed, err := renamedAt(tx, present)
	return slices.DeleteFunc(found, func(h *head) bool { return !h.sameKey(present) && renamed.After(h.lastAt) }), err
}

func (h *head) sameKey(other *head) bool { return bytes.Equal(h.salt, other.salt) }

// The audit record of a repair that renamed the ledger has these in its detail.
const (
	detailKey       = "ledgerKey"
	detailRenamedAt = "ledgerRenamedAt"
)

// renamedAt returns when a repair gave the ledger the key that a head has, or the zero time if none did.
func renamedAt(tx *store.Tx, h *head) (time.Time, error) {
	key, err := newCheckpointKey(tx.Key, h.name, h.salt)
	if err != nil {
		return time.Time{}, err
	}
	records, err := store.RecordsOf(tx, 0, store.ActionRepaired)
	for _, r := range records {
		if r.Detail[detailKey] == key.identity.Key {
			return time.Parse(timeLayout, r.Detail[detailRenamedAt])
		}
	}
	return time.Time{}, err
}

// followRepair lets go of what this process remembers of an earlier ledger, if a repair has replaced that one, and then
// returns errOvertaken. The repair must be later than every entry that is let go of. Otherwise whoever had saved the
// rows of a repaired ledger could put them in at any time, and so undo all that was recorded since.
func (o *opening) followRepair(v *view) error {
	present := &v.head
	earlier := slices.DeleteFunc(remembered(o.seen, o.appended), present.sameKey)
	if len(earlier) == 0 {
		return nil
	}
	renamed, err := renamedAt(o.tx, present)
	if err != nil || slices.ContainsFunc(earlier, func(h *head) bool { return !renamed.After(h.lastAt) }) {
		return err
	}
	key, err := newCheckpointKey(o.tx.Key, present.name, present.salt)
	if err != nil {
		return err
	}
	l := o.ledger
	if (o.seen == nil || !o.seen.head.sameKey(present)) && l.seen.CompareAndSwap(o.seen, &seen{*present, key}) {
		l.renamings.Add(1)
		l.store.Log().Warn("the ledger was repaired, and goes on under a new name", "name", present.name, "entries", present.size)
	}
	if o.appended != nil && !o.appended.sameKey(present) {
		l.appended.CompareAndSwap(o.appended, nil)
	}
	return errOvertaken
}

// Renamings counts the times that this process has followed a repair to a new name.
func (l *Ledger) Renamings() int64 { return l.renamings.Load() }
