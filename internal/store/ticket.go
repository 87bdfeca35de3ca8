package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// Ticket is an unguessable text that stands for one act, such as sending a form or following a link.
// Of all who present it, on any replica, one gets to use it. The store holds only its hash.
type Ticket string

func (t Ticket) id() string {
	sum := sha256.Sum256([]byte(t))
	return hex.EncodeToString(sum[:])
}

// box needs the ticket, so a result cannot be read with the database and the store key alone.
func (s *Store) box(t Ticket) seal.Box { return s.key.Box("ticket " + string(t)) }

// Use reports whether this is the ticket's first use. The use is remembered for at least as long as keep.
func (s *Store) Use(ctx context.Context, t Ticket, keep time.Duration) (first bool, err error) {
	// Anyone may present a spent link, as often as they like. That must not keep other writers waiting.
	spent, err := Get(ctx, s, func(tx *Tx) (bool, error) {
		return db.Value[bool](tx, `SELECT true FROM used_tickets WHERE id = $1 AND expires_at >= $2`, t.id(), db.Millis(s.Now()))
	})
	if spent || err != nil {
		return false, err
	}
	err = s.Write(ctx, func(tx *Tx) error {
		now := s.Now()
		if _, err := tx.Exec(`DELETE FROM used_tickets WHERE expires_at < $1`, db.Millis(now)); err != nil {
			return err
		}
		added, err := tx.Exec(`INSERT INTO used_tickets (id, expires_at) VALUES ($1, $2) ON CONFLICT (id) DO NOTHING`, t.id(), db.Millis(now.Add(keep)))
		first = added == 1
		return err
	})
	return first, err
}

// SaveResult keeps what came of a ticket's use, for those who present it again.
func (s *Store) SaveResult(ctx context.Context, t Ticket, result secret.Value, keep time.Duration) error {
	return s.Write(ctx, func(tx *Tx) error {
		_, err := tx.Exec(`INSERT INTO used_tickets (id, expires_at, result) VALUES ($1, $2, $3)
			ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at, result = excluded.result`,
			t.id(), db.Millis(s.Now().Add(keep)), s.box(t).Seal(result, t.id()))
		return err
	})
}

// Result returns what SaveResult kept, or reports false if there is nothing yet.
func (s *Store) Result(ctx context.Context, t Ticket) (result secret.Value, saved bool, err error) {
	sealed, err := Get(ctx, s, func(tx *Tx) ([]byte, error) {
		return db.Value[[]byte](tx, `SELECT result FROM used_tickets WHERE id = $1`, t.id())
	})
	result, saved = s.box(t).Open(sealed, t.id())
	return result, saved, err
}
