package queue

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// announcedAs gives the type of event that an audit record's action is announced as.
var announcedAs = map[string]string{
	"key.created":     event.KeyPublished,
	"key.revoked":     event.KeyRevoked,
	"key.kept":        event.KeyRevoked,
	"endpoint.paused": event.EndpointPaused,
}

// mayUnblock lists the actions after which a project's blocked deliveries may be free to go.
var mayUnblock = []string{"key.kept", "project.updated"}

// runAnnouncer makes events of audit records, after their changes have committed. So it can never hold
// one up, and a command's changes are announced too. Replicas take turns on one row.
func (q *Queue) runAnnouncer(ctx context.Context) {
	done, failing := int64(-1), false
	for wait.For(ctx, pollEvery) {
		// The caches hold everything up to this record, and so the endpoints that subscribed before it.
		for last := q.store.AuditSeq(); done != last && !q.Endpoints.Empty(); {
			reached, err := q.announce(ctx, last)
			if err != nil && !failing && ctx.Err() == nil {
				q.store.Log().Error("announcements are held up", "error", err)
			}
			failing = err != nil
			if failing {
				break
			}
			done = reached
		}
	}
}

// announce goes through some of the records up to last, and returns how far that has been done.
func (q *Queue) announce(ctx context.Context, last int64) (reached int64, err error) {
	var batch []*publication
	err = q.store.Write(ctx, func(tx *store.Tx) error {
		after, err := db.Value[int64](tx, `SELECT CAST(audit_seq AS BIGINT) FROM announced`+tx.ForUpdate())
		if err != nil {
			return err
		}
		records, err := store.RecordsBetween(tx, after, last, chunk)
		if err != nil {
			return err
		}
		reached = last
		now, rows := q.now(), 0
		changed := map[string]bool{}
		for i, r := range records {
			if slices.Contains(mayUnblock, r.Action) {
				changed[r.Project] = true
			}
			if p := q.announcement(r, now); p != nil {
				batch = append(batch, p)
				rows += len(p.audience)
			}
			if rows >= maxBatchRows || i == chunk-1 {
				reached = r.Seq
				break
			}
		}
		if _, err := storeEvents(tx, now, batch); err != nil {
			return err
		}
		for name := range changed {
			if err := wakeBlocked(tx, now, "project", name); err != nil {
				return err
			}
		}
		// A replica that lags may move this mark back. Those records are then met again, and their events are
		// dropped as duplicates.
		return setAnnounced(tx, reached)
	})
	for _, p := range batch {
		q.Wake(p.audience...)
	}
	return reached, err
}

func setAnnounced(tx *store.Tx, seq int64) error {
	_, err := tx.Exec(`INSERT INTO announced (id, audit_seq) VALUES (1, $1) ON CONFLICT (id) DO UPDATE SET audit_seq = excluded.audit_seq`, seq)
	return err
}

// announcement returns nil for a record that is of no interest to any endpoint.
func (q *Queue) announcement(r store.Record, now time.Time) *publication {
	eventType := announcedAs[r.Action]
	if eventType == "" || r.Detail[project.WithRevocation] != "" || now.Sub(r.At) > q.options.Retention {
		return nil
	}
	// The record's number would tell a tenant how much others do.
	about := event.Announcement{ID: fmt.Sprintf("voidkeys-%x", r.MAC[:12]), Type: eventType, At: r.At, Subject: r.Subject}
	if paused, _ := q.Endpoints.Get(r.Subject); paused != nil {
		about.TenantID, about.HubID = paused.Owner()
	} else if eventType == event.EndpointPaused {
		return nil // its row is bad, so whose it is cannot be known
	}
	ev := about.Event()
	audience := slices.DeleteFunc(q.Endpoints.Subscribers(r.Project, ev), func(e *endpoint.Endpoint) bool { return e.CreatedAt.After(r.At) })
	if len(audience) == 0 {
		return nil
	}
	return &publication{event: ev, stored: ev.Stored(r.Project, newID(now), now), caller: acl.System, audience: audience}
}

// Restored prepares a store that was just loaded from a backup, and that nothing else is using yet.
// Its leases end, and what the restore itself records will be announced.
func Restored(tx *store.Tx, now time.Time) error {
	if _, err := tx.Exec(`UPDATE outbox SET due_at = $1, leased = false WHERE leased`, now.UnixMilli()); err != nil {
		return err
	}
	_, err := tx.Exec(`UPDATE announced SET audit_seq = (SELECT coalesce(max(seq), 0) FROM audit)`)
	return err
}
