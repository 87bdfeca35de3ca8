package db

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	postgresConnections = 16
	migrationLock       = 0x766f69646b657973 // "voidkeys"
)

// byIndex also rules out bitmap scans, which never mark an index's dead entries and so visit them again and again,
// and compiling, which a scan that cannot be avoided would otherwise seem costly enough to deserve.
const byIndex = `SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true), set_config('jit', 'off', true)`

// strayAt finds a password with a bare "@" or "/". Its rest would be taken for the host or the database, and so
// go to a resolver and into errors.
var strayAt = regexp.MustCompile(`^postgres(ql)?://[^@/]*[@/][^?]*@`)

func parseURL(url string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil || strayAt.MatchString(url) {
		// pgx's error quotes the URL, and hides the password only where it can find it.
		return nil, errors.New("--database-url cannot be used; write postgres://USER@HOST:PORT/DATABASE, with any password " +
			"after USER and a colon, percent-encode special characters, and check its options and the files that they name")
	}
	return config, nil
}

// OpenPostgres opens the database at a URL. Without create, one with no schema is ErrEmpty and is left untouched.
// A password that is not nil replaces the one in the URL.
func OpenPostgres(ctx context.Context, url string, password Password, create bool) (*DB, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 5 * time.Second
	}
	// Of several hosts, the first to answer may be a standby.
	otherHost := func(f *pgconn.FallbackConfig) bool { return f.Host != config.Host || f.Port != config.Port }
	if config.ValidateConnect == nil && slices.ContainsFunc(config.Fallbacks, otherHost) {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	// Each query is planned for the tables as they are. A plan kept from when the outbox was empty would
	// read all of a backlog for each of its rows.
	config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	pool := sql.OpenDB(connector(config, password, stdlib.OptionBeforeConnect(rereadFiles(url))))
	pool.SetMaxOpenConns(postgresConnections)
	pool.SetMaxIdleConns(postgresConnections)
	pool.SetConnMaxIdleTime(time.Minute)
	d := &DB{writer: pool, reader: pool, engine: engine{
		name:          "postgres",
		hasTable:      `SELECT count(to_regclass($1))`,
		clock:         `SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint`,
		forUpdate:     ` FOR UPDATE`,
		skipLocked:    ` FOR UPDATE SKIP LOCKED`,
		in:            inArray,
		rowsPerInsert: 32,
		execMany:      execPipelined,
		beginRead:     `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`,
		beginWrite:    `BEGIN`,
		impatient:     `SET LOCAL idle_in_transaction_session_timeout = '2s'`,
		byIndex:       byIndex,
		pipelined:     true,
		planOnce:      []any{pgx.QueryExecModeCacheStatement},
		peek:          true,
		lock:          func(ctx context.Context) (func(), error) { return advisoryLock(ctx, pool) },
	}}
	return d.migrated(ctx, create)
}

// rereadFiles gives each new connection the certificates that a URL names as they are then, since they may have been renewed.
// Files that cannot be used just now leave those of the start.
func rereadFiles(url string) func(context.Context, *pgx.ConnConfig) error {
	return func(_ context.Context, config *pgx.ConnConfig) error {
		if fresh, err := pgconn.ParseConfig(url); err == nil {
			config.TLSConfig, config.Fallbacks = fresh.TLSConfig, fresh.Fallbacks
		}
		return nil
	}
}

// NamePostgres names the database at a URL by its name, host and port alone.
func NamePostgres(url string) string {
	config, err := parseURL(url)
	if err != nil {
		return "the database at --database-url"
	}
	return fmt.Sprintf("the database %s at %s:%d", cmp.Or(config.Database, config.User), config.Host, config.Port)
}

func advisoryLock(ctx context.Context, pool *sql.DB) (unlock func(), err error) {
	tx, err := pool.BeginTx(ctx, nil)
	if err != nil {
		return nil, unavailable(err)
	}
	unlock = func() { _ = tx.Rollback() }
	// This transaction idles while another connection migrates.
	_, err = tx.ExecContext(ctx, `SET LOCAL idle_in_transaction_session_timeout = '10min'`)
	if err == nil {
		_, err = tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1)`, int64(migrationLock))
	}
	if err != nil {
		unlock()
		return nil, unavailable(err)
	}
	return unlock, nil
}
