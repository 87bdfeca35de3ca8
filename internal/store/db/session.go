package db

import (
	"context"
	"database/sql/driver"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	// pingTimeout leaves most of Timeout for the transaction, on a new connection.
	pingTimeout = 2 * time.Second
	// pingGoodFor spares a busy connection a round trip for each use.
	pingGoodFor = 100 * time.Millisecond
)

// sessions keeps dead connections to PostgreSQL out of use. A failover or a firewall silences all of
// a pool's connections at once, and finding that out one timeout at a time would hide a revocation
// for minutes. So the first that fails its ping takes all of its generation with it.
//
// Nor is a read-only connection used twice: after a failover, a new one may reach the new primary.
type sessions struct{ generation atomic.Int64 }

// What is noted on each connection.
const (
	generationKey = "voidkeys.generation"
	pingedKey     = "voidkeys.pinged"
)

func (s *sessions) options() []stdlib.OptionOpenDB {
	// The driver's own ping would use up the transaction's whole deadline.
	never := func(context.Context, stdlib.ShouldPingParams) bool { return false }
	return []stdlib.OptionOpenDB{stdlib.OptionAfterConnect(s.prepare), stdlib.OptionShouldPing(never), stdlib.OptionResetSession(s.check)}
}

// prepare overrides server defaults that would break a promise: commits are durable, a writer sees
// what was committed while it waited for a lock, and a frozen replica's locks end.
func (s *sessions) prepare(ctx context.Context, conn *pgx.Conn) error {
	conn.PgConn().CustomData()[generationKey] = s.generation.Load()
	ctx, cancel := context.WithTimeout(ctx, Timeout) // the pool also connects in the background, with no deadline
	defer cancel()
	_, err := conn.Exec(ctx, `
		SET idle_in_transaction_session_timeout = '15s';
		SET default_transaction_isolation = 'read committed';
		SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`)
	return err
}

// check runs before a connection is used again. On ErrBadConn the pool takes another, unseen by the caller.
func (s *sessions) check(ctx context.Context, conn *pgx.Conn) error {
	generation, notes := s.generation.Load(), conn.PgConn().CustomData()
	if notes[generationKey] != generation {
		return driver.ErrBadConn
	}
	if pinged, _ := notes[pingedKey].(time.Time); time.Since(pinged) < pingGoodFor {
		return nil
	}
	ping, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	readOnly, err := isReadOnly(ping, conn.PgConn())
	if err == nil && !readOnly {
		notes[pingedKey] = time.Now()
		return nil
	}
	if err != nil && ctx.Err() == nil { // a caller that gave up says nothing about the database
		s.generation.CompareAndSwap(generation, generation+1)
	}
	return driver.ErrBadConn
}

// isReadOnly takes one round trip, so it serves as the ping too.
func isReadOnly(ctx context.Context, conn *pgconn.PgConn) (bool, error) {
	results, err := conn.Exec(ctx, `SHOW transaction_read_only`).ReadAll()
	if err != nil {
		return false, err
	}
	return string(results[0].Rows[0][0]) == "on", nil
}
