package replicas

import (
	"database/sql"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func throughSQLiteFaults(t *testing.T) {
	t.Parallel()
	d := newDrill(t, newFleet(t, ""))
	database := Must(sql.Open("sqlite", d.Data("voidkeys.db")+"?_busy_timeout=60000&_txlock=immediate"))
	defer database.Close()
	outage := func() {
		lock := Must(database.BeginTx(t.Context(), nil))
		defer func() { _ = lock.Rollback() }()
		refusesInTime(t, d.client(d.pick()), "void")
	}
	// SQLite's lock cannot be taken from a frozen process, so the others may have to wait.
	freeze := func() { d.frozen(d.pick(), func() { time.Sleep(200 * time.Millisecond) }) }
	fill := func() {
		d.nearlyFill(database, `SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size`)
	}
	d.run(d.kill, d.kill, d.kill, outage, freeze, freeze, fill)
}

func throughPostgresFaults(t *testing.T) {
	t.Parallel()
	postgres := pgtest.Start(t)
	url := postgres.URL(t)
	proxy := pgtest.NewProxy(t, url)
	d := newDrill(t, newFleet(t, url), "--database-url", proxy.URL)
	failAppend := func(fault pgtest.CommitFault) {
		proxy.FailNextAppend(fault)
		bintest.Eventually(t, "an append to fail", func() bool { return !proxy.Armed() || t.Failed() })
	}
	loseReply := func() { failAppend(pgtest.LoseReply) }
	stallHoldingTheLock := func() {
		failAppend(pgtest.Stall)
		d.replaceTheStuck()
	}
	outage := func() {
		postgres.Crash()
		defer postgres.Recover(t)
		refusesInTime(t, d.client(d.pick()), "void")
	}
	freeze := func() {
		i := d.pick()
		d.frozen(i, func() { d.goesOn(next(i)) })
	}
	fill := func() {
		database := Must(sql.Open("pgx", url))
		defer database.Close()
		d.nearlyFill(database, `SELECT pg_database_size(current_database())`)
	}
	d.run(d.kill, d.kill, d.kill, loseReply, loseReply, loseReply, stallHoldingTheLock, outage, freeze, fill)
}

// refusesInTime is for a replica that cannot commit. The bound allows for a busy machine, and is short of the database's own timeout.
func refusesInTime(t *testing.T, c *bintest.Client, project string) {
	t.Helper()
	began := time.Now()
	unavailable(t, c.Post("/api/projects/"+project+"/sign", snapshot))
	if took := time.Since(began); took > 2*ledger.Patience {
		t.Errorf("the refusal took %s", took)
	}
	c.Get("/api/projects/" + project + "/keys").Want(http.StatusOK)
}

func (d *drill) kill() { d.restart(d.pick()) }

// replaceTheStuck waits until some replica signs again, and restarts those that have not.
func (d *drill) replaceTheStuck() {
	var before [drillReplicas]int64
	for i := range before {
		before[i] = d.rounds[i].Load()
	}
	var stuck []int
	began := time.Now()
	bintest.Eventually(d.t, "a replica to sign", func() bool {
		stuck = slices.DeleteFunc([]int{0, 1, 2}, func(i int) bool { return d.rounds[i].Load() > before[i]+1 })
		return len(stuck) < drillReplicas || d.t.Failed()
	})
	d.t.Logf("signing went on after %s", time.Since(began))
	for _, i := range stuck {
		d.restart(i)
	}
}

// nearlyFill gives one replica a limit that a runaway token comes near, and then one that the store has passed.
func (d *drill) nearlyFill(database *sql.DB, sizeQuery string) {
	d.stop() // the producers would take room through the replicas that have no limit
	var used int64
	Must(0, database.QueryRowContext(d.t.Context(), sizeQuery).Scan(&used))
	i := d.pick()
	d.restart(i, "--max-store-size", fmt.Sprint(used+1<<20))
	_, runawayToken := d.newToken()
	_, modestToken := d.newToken()
	runaway, modest := d.replicas[i].Client(runawayToken), d.replicas[i].Client(modestToken)

	flood := byBatch
	flood.snapshots = 20
	got, reply := flood.ask(d.t, runaway)
	for ; got != nil; got, reply = flood.ask(d.t, runaway) {
		d.keep(got)
	}
	if reply.Status != http.StatusTooManyRequests {
		d.t.Fatalf("the runaway token got %d: %s", reply.Status, reply.Body)
	}
	for _, w := range recordedWays {
		if got, reply = w.ask(d.t, modest); got == nil {
			d.t.Fatalf("%s answered the modest token with %d: %s", w.path, reply.Status, reply.Body)
		}
		d.keep(got)
	}

	d.start()
	d.restart(i, "--max-store-size", fmt.Sprint(used))
	for _, w := range recordedWays {
		if _, reply = w.ask(d.t, d.client(i)); reply.Text("code") != "storage_low" {
			d.t.Fatalf("%s answered for a full store with %d: %s", w.path, reply.Status, reply.Body)
		}
	}
	d.restart(i)
}
