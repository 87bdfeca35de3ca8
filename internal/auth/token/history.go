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
