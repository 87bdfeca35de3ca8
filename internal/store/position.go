package store

import (
	"context"
	"database/sql"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/voidkeys/voidkeys/internal/store/db"
)

// Position is a point in the store's history. The serial alone would not name one: after an older
// dump is loaded, the same serials are given out again.
type Position struct {
	Serial int64 // of the latest change

	seq  int64 // of the last audit record
	head string
}

// AuditSeq returns the number of the last audit record.
func (p Position) AuditSeq() int64 { return p.seq }

// The casts keep a value of the wrong type, which SQLite allows, from stopping every refresh.
const positionQuery = `
	SELECT CAST(serial AS BIGINT), coalesce(CAST(seq AS BIGINT), 0), coalesce(mac, '')
	FROM changes LEFT JOIN (SELECT seq, mac FROM audit WHERE seq <= ` + maxNumber + ` ORDER BY seq DESC LIMIT 1) AS last ON true`

func (p *Position) scan(row db.Scanner) error {
	var head []byte
	err := row.Scan(&p.Serial, &p.seq, &head)
	p.head = string(head)
	return err
}

// ReadPosition returns the position that a transaction sees.
func ReadPosition(tx db.Querier) (p Position, err error) {
	err = tx.Each(func(rows *sql.Rows) error { return p.scan(rows) }, positionQuery)
	return p, err
}

// AskPosition is ReadPosition for a query that shares its round trip with others.
func AskPosition(tx *Tx, p *Position) { tx.AskOften(p.scan, positionQuery) }

// AtSerial is a condition in SQL, for seal.Table.Swap, that the latest change has the serial in its parameter.
const AtSerial = `(SELECT serial FROM changes WHERE id = 1) = $?`

// ChangedSince returns the serial at which each project and token was last written, and each person signed out, if that is after a serial.
// It is not authenticated, and says only whose rows to check again.
func ChangedSince(tx *Tx, after int64) (map[string]int64, error) {
	// No refresh gets past a serial that is yet to come. The limit is read with the rows, since one from
	// earlier would hide a row that has been written once more meanwhile.
	const between = ` WHERE changed_serial > $1 AND changed_serial <= (SELECT serial FROM changes WHERE id = 1)`
	changed := map[string]int64{} // no project's name can be a token's id
	return changed, tx.Each(func(rows *sql.Rows) error {
		var id string
		var serial int64
		if rows.Scan(&id, &serial) == nil { // a row of the wrong types is for the caches to refuse
			changed[id] = max(changed[id], serial)
		}
		return nil
	}, `SELECT name, changed_serial FROM projects`+between+` UNION ALL SELECT id, changed_serial FROM tokens`+between+
		` UNION ALL SELECT actor, changed_serial FROM sessions`+between+` AND kind = 'person' AND ended_at > 0`+
		` UNION ALL SELECT id, changed_serial FROM stopped_tokens`+between+
		` UNION ALL SELECT id, changed_serial FROM (SELECT actors.id, suspension.changed_serial FROM suspension
			CROSS JOIN (SELECT id FROM tokens UNION ALL SELECT actor FROM sessions WHERE kind = 'person') AS actors) AS suspended`+between, after)
}

// follows reports whether the database got to p by going forwards from an earlier position.
func (p Position) follows(tx *Tx, earlier Position) (bool, error) {
	if p == earlier {
		return true, nil
	}
	head, err := db.Value[string](tx, `SELECT mac FROM audit WHERE seq = $1`, earlier.seq)
	return p.Serial > earlier.Serial && head == earlier.head, err
}

// catchUps lets callers of CatchUp take turns, and counts them.
type catchUps struct {
	turn   *semaphore.Weighted
	asked  atomic.Int64
	served int64 // the callers up to this one had asked before a check that succeeded began
}

// CatchUp returns once the caches hold every change that was committed before the call. If they do already
// it costs one statement, which callers who wait together share.
func (s *Store) CatchUp(ctx context.Context) error {
	c := &s.catchUps
	number := c.asked.Add(1)
	ctx, cancel := context.WithTimeout(ctx, syncWait)
	defer cancel()
	if c.turn.Acquire(ctx, 1) != nil {
		return errNoAnswer
	}
	defer c.turn.Release(1)
	if number <= c.served {
		return nil
	}
	waiting := c.asked.Load()
	current, err := s.isCurrent(ctx)
	if err == nil && !current {
		err = s.Sync(ctx)
	}
	if err == nil {
		c.served = waiting
	}
	return err
}

func (s *Store) isCurrent(ctx context.Context) (bool, error) {
	var position Position
	err := s.db.AskOften(ctx, position.scan, positionQuery)
	return position == s.refresher.last.Load().position, err
}
