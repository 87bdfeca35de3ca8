package delivery

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	"github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// behindProxy returns a replica that has delivered one event over a network that can fail.
func behindProxy(t *testing.T, databaseURL string) (*cluster, *pgtest.Proxy, *sink) {
	proxy, s := pgtest.NewProxy(t, databaseURL), newSink(t)
	c := newCluster(t, proxy.URL, 1)
	c.aim("acme", s.url)
	c.publish("acme", "first", 0)
	c.finished()
	return c, proxy, s
}

func TestDeliveryGoesOnAfterAFailoverSilencesAPoll(t *testing.T) {
	t.Parallel()
	ctx, databaseURL := t.Context(), pgtest.URL(t)
	c, proxy, s := behindProxy(t, databaseURL)
	// The lock keeps a poll open until the network fails under it.
	conn := storetest.Must(pgx.Connect(ctx, databaseURL))
	defer conn.Close(ctx)
	storetest.Must(conn.Exec(ctx, `BEGIN; LOCK TABLE outbox`))
	bintest.Eventually(t, "a poll to wait for the lock", func() bool {
		storetest.Must(conn.Exec(ctx, `SELECT pg_stat_clear_snapshot()`))
		return storetest.Must(conn.Exec(ctx, `SELECT FROM pg_stat_activity
			WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE '%outbox%'`)).RowsAffected() > 0
	})
	proxy.Freeze()
	storetest.Must(conn.Exec(ctx, `ROLLBACK`))
	proxy.Thaw()

	c.publish("acme", "second", 0)
	bintest.Eventually(t, "the second event", func() bool { events, _ := s.tally(); return events == 2 })
}

func TestServerStopsThoughTheDatabaseIsSilentAndAnAttemptIsUnrecorded(t *testing.T) {
	t.Parallel()
	c, proxy, s := behindProxy(t, pgtest.URL(t))
	s.during(t, func() { c.publish("acme", "second", 0) }, proxy.Freeze)
	c.servers[0].Stop()
}

func TestAttemptIsRecordedOnceThoughItsCommitSeemsToFail(t *testing.T) {
	t.Parallel()
	c, proxy, s := behindProxy(t, pgtest.URL(t))
	s.during(t, func() { c.publish("acme", "second", 0) }, func() { proxy.FailNextCommit(pgtest.LoseReply) })
	c.finished()
	c.servers[0].Stop() // which waits for the second try at recording
	c.start(0)
	d := c.deliveries("eventId=second")[0]
	if _, requests := s.tally(); requests != 2 || d.Status != queue.Delivered || len(d.Attempts) != 1 {
		t.Errorf("%d requests for two events: %+v", requests, d)
	}
}

func TestStoppingServerRecordsAnAttemptThatGetsNoAnswer(t *testing.T) {
	t.Parallel()
	c, s := newCluster(t, "", 1), newSink(t)
	c.aim("acme", s.url)
	s.during(t, func() { c.publish("acme", "only", 0) }, c.servers[0].Stop)
	c.start(0)
	if d := c.deliveries("")[0]; len(d.Attempts) != 1 || d.Attempts[0].Error != "no reply within 10s" {
		t.Errorf("%+v", d)
	}
}
