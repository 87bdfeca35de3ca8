package db_test

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func exec(ctx context.Context, d *db.DB, statement string) error {
	return d.Write(ctx, func(tx *db.Tx) error {
		_, err := tx.Exec(statement)
		return err
	})
}

const anyWrite = `UPDATE changes SET serial = serial + 1`

func TestBrokenConstraintIsNotCalledAnOutage(t *testing.T) {
	Databases(t, func(t *testing.T, c instance.Config) {
		Refused(t, exec(t.Context(), Must(open(t, c, true)), `INSERT INTO changes VALUES (1, 1)`), acl.StoreRejected, "is up")
	})
}

func TestUntrustedCertificateIsNotCalledAnOutage(t *testing.T) {
	t.Parallel()
	// With direct negotiation a connection begins as one for HTTPS does, and this one gets no further.
	server := httptest.NewUnstartedServer(nil)
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.TLS = &tls.Config{NextProtos: []string{"postgresql"}}
	server.StartTLS()
	defer server.Close()
	address := "postgres://app@" + server.Listener.Addr().String() + "/keys?sslnegotiation=direct&connect_timeout=60&sslmode=verify-full"
	_, err := db.OpenPostgres(t.Context(), address, nil, false)
	Refused(t, err, acl.StoreUnavailable, "sslrootcert")
}

func TestFullSQLiteIsNotCalledAnOutage(t *testing.T) {
	d := Must(open(t, instance.Config{DataDir: filepath.Join(t.TempDir(), "data")}, true))
	written(t, d, `PRAGMA max_page_count = 1`)
	Refused(t, exec(t.Context(), d, `CREATE TABLE large AS SELECT zeroblob(1000000)`), acl.StorageLow, "disk is full")
}

func TestFirstWriteAfterAFailoverLeavesTheReadOnlySessions(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	c := instance.Config{DatabaseURL: server.URL(t)}
	location := Must(url.Parse(c.DatabaseURL))
	Must(open(t, c, true))

	server.SetReadOnly(t, location.Path[1:], true)
	d := Must(open(t, c, false))
	Refused(t, exec(t.Context(), d, anyWrite), acl.StoreUnavailable, "read-only")
	Must(db.Value[int](d.Direct(t.Context()), `SELECT serial FROM changes`))

	// Of two hosts, the writable one is taken, wherever it stands.
	primary := pgtest.Start(t)
	primary.URL(t) // the first database of each server has the same name
	both := strings.Replace(c.DatabaseURL, server.Address, server.Address+","+primary.Address, 1)
	Must(0, exec(t.Context(), Must(open(t, instance.Config{DatabaseURL: both}, true)), anyWrite))

	server.SetReadOnly(t, location.Path[1:], false)
	Must(0, exec(t.Context(), d, anyWrite))
}

func TestFailureBehindAPoolerInTransactionModeNamesIt(t *testing.T) {
	t.Parallel()
	pooled := strings.Replace(pgtest.Start(t).Pooler(t, "transaction"), "@", ":"+pgtest.Password+"@", 1)
	c := instance.Config{DataDir: t.TempDir(), DatabaseURL: pooled, Log: slog.New(slog.DiscardHandler)}
	// The first process has the pooler's sessions to itself. The next meets what it left in them.
	_, err := instance.Init(t.Context(), c, instance.InitOptions{})
	var in *instance.Instance
	if err == nil {
		in, err = instance.Open(t.Context(), c)
	}
	if err == nil {
		defer in.Close()
		_, err = in.Projects.Rotate(t.Context(), acl.Operator, "void", project.WithNotice)
	}
	Refused(t, err, acl.StoreUnavailable, "pool_mode = session")
}

// heldWriter is a backup's destination that takes nothing until it is told to.
type heldWriter struct{ reached, resume chan struct{} }

func (w heldWriter) Write(p []byte) (int, error) {
	select {
	case w.reached <- struct{}{}:
	case <-w.resume:
	}
	<-w.resume
	return len(p), nil
}

func TestRevocationDoesNotWaitForABackupWhichScrubsAfterIt(t *testing.T) {
	t.Parallel()
	s := New(t, instance.Config{DataDir: filepath.Join(t.TempDir(), "data")})
	out, ended := heldWriter{make(chan struct{}), make(chan struct{})}, make(chan error)
	job := s.Open()
	go func() { ended <- job.Backup(t.Context(), out) }()
	<-out.reached

	// The deadline is what SQLite itself would wait for the backup.
	ctx, cancel := context.WithTimeout(t.Context(), db.Timeout-time.Second)
	defer cancel()
	key := Must(s.Projects.Get(ctx, acl.Operator, "void")).Ring.Keys[0]
	Must(s.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: key.ID, Reason: "stolen"}))
	Must(0, exec(ctx, s.Store.DB(), anyWrite))
	if !strings.Contains(s.Log(), "a backup or another reader") || written(t, s.Store.DB(), `PRAGMA busy_timeout`) != "10000" {
		t.Error("the log does not say that the seed is left, or later writes would not wait their turn")
	}

	close(out.resume)
	Must(0, <-ended)
	if size := Must(os.Stat(filepath.Join(s.Config.DataDir, "voidkeys.db-wal"))).Size(); size != 0 {
		t.Errorf("the write-ahead log still has %d bytes", size)
	}
}
