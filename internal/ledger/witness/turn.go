package witness

import (
	"context"
	"database/sql"
	"time"

	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

const (
	// DefaultInterval is the least time between two requests to one witness, unless the operator says otherwise.
	DefaultInterval = 10 * time.Second
	// MinInterval and MaxInterval bound that setting. The second also bounds the rest that a witness can ask for.
	MinInterval, MaxInterval = lookEvery, 24 * time.Hour

	// maxBackOff is the longest wait after failures, unless the interval or the witness asks for more.
	maxBackOff = 10 * time.Minute
)

// turn is when a witness may next be asked. It is kept in the store, so it holds across replicas and restarts.
type turn struct {
	nextAt   time.Time
	failures int64 // in a row
}

// due ignores a time far ahead, which a wrong clock has left.
func (t turn) due(now time.Time) bool {
	return !t.nextAt.After(now) || t.nextAt.After(now.Add(2*MaxInterval))
}

// afterFailure doubles the wait with each failure, and obeys a witness that asks for a longer one.
func (t turn) afterFailure(now time.Time, interval, asked time.Duration) turn {
	backOff := min(interval<<min(max(t.failures, 0), 10), maxBackOff)
	return turn{nextAt: now.Add(max(interval, backOff, min(asked, MaxInterval))), failures: t.failures + 1}
}

// takeTurn reports whether this replica may ask now, and if so keeps the others from asking for an interval.
func (w *Witness) takeTurn(ctx context.Context) (taken bool, err error) {
	err = w.Store.Write(ctx, func(tx *store.Tx) error {
		if _, err := tx.Exec(`INSERT INTO witness_turns (witness, next_at, failures) VALUES ($1, 0, 0) ON CONFLICT DO NOTHING`, w.Name()); err != nil {
			return err
		}
		err := tx.Each(func(rows *sql.Rows) error {
			if rows.Scan(db.Time(&w.turn.nextAt), &w.turn.failures) != nil {
				w.turn = turn{}
			}
			return nil
		}, `SELECT next_at, failures FROM witness_turns WHERE witness = $1`+tx.ForUpdate(), w.Name())
		now := w.Store.Now()
		taken = w.turn.due(now)
		if err != nil || !taken {
			return err
		}
		w.turn.nextAt = now.Add(w.Interval)
		return w.saveTurn(tx)
	})
	return taken && err == nil, err
}

// endTurn tells the other replicas how a request went. If it cannot, they wait for the interval alone.
func (w *Witness) endTurn(ctx context.Context, failed bool, asked time.Duration) {
	switch {
	case failed:
		w.turn = w.turn.afterFailure(w.Store.Now(), w.Interval, asked)
	case w.turn.failures != 0:
		w.turn.failures = 0
	default:
		return
	}
	_ = w.Store.Write(ctx, w.saveTurn)
}

func (w *Witness) saveTurn(tx *store.Tx) error {
	_, err := tx.Exec(`UPDATE witness_turns SET next_at = $2, failures = $3 WHERE witness = $1`, w.Name(), w.turn.nextAt.UnixMilli(), w.turn.failures)
	return err
}
