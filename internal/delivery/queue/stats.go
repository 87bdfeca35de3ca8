package queue

import (
	"context"
	"database/sql"
	"sync/atomic"
	"time"

	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// Stats describes the deliveries of one project.
type Stats struct {
	// Of the whole store.
	Active, Paused int           // endpoints
	Held           int           // those of the active ones that are held, and have deliveries waiting
	Waiting        int64         // deliveries
	Blocked        int64         // those of them whose snapshots may not be signed again
	Overdue        time.Duration // how long the most overdue delivery to an active endpoint has been due, those of replays aside

	// Attempts by this process.
	Succeeded, Failed int64
}

type attemptCounts struct{ succeeded, failed atomic.Int64 }

func (q *Queue) counts(project string) *attemptCounts {
	counts, _ := q.attempts.LoadOrStore(project, new(attemptCounts))
	return counts.(*attemptCounts)
}

func (q *Queue) count(project string, ok bool) {
	if ok {
		q.counts(project).succeeded.Add(1)
	} else {
		q.counts(project).failed.Add(1)
	}
}

// Stats returns the figures of each project that has had an endpoint. Without any, it reads nothing.
// After an error, all but Held, Waiting, Blocked and Overdue are still right.
func (q *Queue) Stats(ctx context.Context) (map[string]*Stats, error) {
	stats, now := map[string]*Stats{}, q.now()
	for e := range q.Endpoints.All() {
		if stats[e.Project] == nil {
			counts := q.counts(e.Project)
			stats[e.Project] = &Stats{Succeeded: counts.succeeded.Load(), Failed: counts.failed.Load()}
		}
		switch e.Status {
		case endpoint.Active:
			stats[e.Project].Active++
		case endpoint.Paused:
			stats[e.Project].Paused++
		}
	}
	if len(stats) == 0 {
		return stats, nil
	}
	return stats, q.store.DB().Direct(ctx).Each(func(rows *sql.Rows) error {
		var id string
		var waiting, blocked int64
		var due time.Time
		var l lane
		garbled := rows.Scan(&id, &waiting, &blocked, db.Time(&due), db.Time(&l.heldUntil)) != nil
		e, _ := q.Endpoints.Get(id)
		if garbled || e == nil || stats[e.Project] == nil {
			return nil
		}
		s := stats[e.Project]
		s.Waiting += waiting
		s.Blocked += blocked
		switch {
		case e.Status != endpoint.Active || q.Endpoints.HasPausedTenant(e):
		case l.held(now):
			s.Held++
		default:
			s.Overdue = max(s.Overdue, min(now.Sub(due), now.Sub(l.heldUntil)))
		}
		return nil
	}, `SELECT endpoint_id, count(*), coalesce(max(blocked.n), 0), coalesce(min(nullif(due_at, 0)), `+parked+`),
		coalesce((SELECT held_until FROM lanes WHERE lanes.endpoint_id = outbox.endpoint_id), 0)
		FROM outbox LEFT JOIN (SELECT endpoint_id AS id, count(*) AS n FROM deliveries WHERE blocked <> '' GROUP BY project, endpoint_id) AS blocked
		ON blocked.id = outbox.endpoint_id GROUP BY endpoint_id`)
}
