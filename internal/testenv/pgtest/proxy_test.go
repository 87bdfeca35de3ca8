package pgtest

import (
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestProxyLosesOnlyTheReplyToACommitHoweverItIsSent(t *testing.T) {
	const insert = `INSERT INTO t VALUES (1)`
	url := Start(t).URL(t)
	proxy := NewProxy(t, url)
	connect := func(url string) *pgx.Conn {
		conn, err := pgx.Connect(t.Context(), url)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close(t.Context()) })
		return conn
	}
	pipeline := func(conn *pgx.Conn, statements ...string) error {
		var batch pgx.Batch
		for _, statement := range statements {
			batch.Queue(statement)
		}
		return conn.SendBatch(t.Context(), &batch).Close()
	}
	direct := connect(url)
	if err := pipeline(direct, `CREATE TABLE t (n INT)`); err != nil {
		t.Fatal(err)
	}
	for i, statements := range [][]string{{insert}, {`BEGIN`, insert, `COMMIT`}} {
		conn := connect(proxy.URL)
		proxy.FailNextCommit(LoseReply)
		if err := pipeline(conn, `BEGIN`, insert, `ROLLBACK`, `SELECT 1`); err != nil {
			t.Fatalf("with no commit: %v", err)
		}
		lost := pipeline(conn, statements...)
		var rows int
		err := direct.QueryRow(t.Context(), `SELECT count(*) FROM t`).Scan(&rows)
		if lost == nil || err != nil || rows != i+1 || proxy.Armed() {
			t.Errorf("%q gave %v, and left %d rows (%v)", statements, lost, rows, err)
		}
	}
}
