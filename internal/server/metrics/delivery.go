package metrics

import (
	"context"
	"time"

	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
)

// backlogWait is the longest that a scrape waits for the database.
const backlogWait = 2 * time.Second

var (
	endpoints     = describe("voidkeys_endpoints", "Endpoints in the store.", "project", "status")
	attempts      = describe("voidkeys_delivery_attempts_total", "Attempts at delivery by this server.", "project", "result")
	held          = describe("voidkeys_endpoints_held", "Active endpoints whose deliveries wait, because they seem down or asked for a rest.", "project")
	pausedTenants = describe("voidkeys_tenants_paused", "Tenants whose endpoints an operator has held.", "project")
	waiting       = describe("voidkeys_deliveries_waiting", "Pending deliveries in the store.", "project")
	blocked       = describe("voidkeys_deliveries_blocked", "Pending deliveries whose snapshots may not be signed again.", "project")
	overdue       = describe("voidkeys_delivery_overdue_seconds", "The longest that a delivery to an active endpoint has been due and not begun.", "project")
)

// collectDelivery leaves the backlog out when the database does not answer, since 0 would say that all is well.
func collectDelivery(out samples, q *queue.Queue) {
	ctx, cancel := context.WithTimeout(context.Background(), backlogWait)
	defer cancel()
	stats, err := q.Stats(ctx)
	paused := q.Endpoints.CountPausedTenants()
	for project, s := range stats {
		out.value(endpoints, float64(s.Active), project, string(endpoint.Active))
		out.value(endpoints, float64(s.Paused), project, string(endpoint.Paused))
		out.value(pausedTenants, float64(paused[project]), project)
		out.count(attempts, float64(s.Succeeded), project, "ok")
		out.count(attempts, float64(s.Failed), project, "failed")
		if err == nil {
			out.value(held, float64(s.Held), project)
			out.value(waiting, float64(s.Waiting), project)
			out.value(blocked, float64(s.Blocked), project)
			out.seconds(overdue, s.Overdue, project)
		}
	}
}
