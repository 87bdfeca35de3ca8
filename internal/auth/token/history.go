package token

import (
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// History is the tokens that the audit chain says were revoked, each with the number of its record.
type History map[string]int64

// Add takes the chain's next record.
func (h History) Add(r store.Record) {
	if r.Action == "token.revoked" {
		h[r.Subject] = r.Seq
	}
}

// Check refuses a store in which one of those tokens works again. A row that is bad or gone works for nobody.
func (h History) Check(tx *store.Tx) error {
	rows, err := table.Select(tx, `WHERE revoked_at = 0`)
	for _, t := range seal.Good(rows) {
		if err := h.vet(tx, t); err != nil {
			return err
		}
	}
	return err
}

func (h History) vet(tx *store.Tx, t *Token) error {
	if seq, revoked := h[t.ID]; revoked && t.RevokedAt.IsZero() {
		return store.RolledBack(tx.Key, "token %s was revoked by audit record %d, and its older row is back", t.ID, seq)
	}
	return nil
}

// HoldTo has a server refuse a token that is older than its history, whenever its row turns up.
func (ts *Tokens) HoldTo(h History) { ts.cache.VetFirst(h.vet) }

// Missing returns the ids of the tokens that the audit chain says were made, and that have no row. A rebuild brings none over.
func Missing(tx *store.Tx) (ids []string, err error) {
	records, err := store.RecordsOf(tx, 0, "token.created", store.ActionRebuilt)
	if err != nil {
		return nil, err
	}
	rows, err := table.Select(tx, "")
	held := make(map[string]bool, len(rows))
	for _, row := range rows {
		held[row.Value.ID] = true
	}
	for _, r := range records {
		if r.Action == store.ActionRebuilt {
			ids = nil
		} else if !held[r.Subject] {
			ids = append(ids, r.Subject)
		}
	}
	return ids, err
}
