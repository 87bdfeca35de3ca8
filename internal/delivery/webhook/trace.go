package webhook

import (
	"strconv"

	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// Trace is the token.Tracer for webhooks. It finds the endpoints that a token created or ever redirected, the
// events that it published, and their pending deliveries. It needs no running replica.
func Trace(c *store.Change, r *token.Revocation, tokenID string, stop bool) error {
	rows, err := endpoint.Table.Select(c.Tx, `WHERE ($1 IN (created_by, aimed_by) OR replace(aimed_earlier, $2, '') <> aimed_earlier)
		AND status <> 'deleted' ORDER BY created_serial`, tokenID, db.Line(tokenID))
	if err != nil {
		return err
	}
	for _, e := range seal.Good(rows) {
		if stop {
			if err := e.Pause(c, "the token that set it up, "+tokenID+", was revoked"); err != nil {
				return err
			}
		}
		r.Created = append(r.Created, token.Creation{Kind: "endpoint", ID: e.ID, Name: e.URL, Project: e.Project, Stopped: e.Status == endpoint.Paused})
	}
	projects, err := queue.ProjectsWithEventsBy(c.Tx, tokenID)
	if err != nil {
		return err
	}
	for _, project := range projects {
		r.Published = append(r.Published, token.Publications{Project: project, Actor: tokenID, URL: "/api/projects/" + project + "/events?actor=" + tokenID})
	}
	backlogs, err := queue.BacklogsOf(c.Tx, tokenID)
	if err != nil {
		return err
	}
	stopped, err := queue.IsStopped(c.Tx, tokenID)
	for _, b := range backlogs {
		count := strconv.Itoa(b.Deliveries)
		r.Created = append(r.Created, token.Creation{Kind: "deliveries", ID: tokenID, Name: count + " waiting", Project: b.Project, Stopped: stop || stopped})
		if stop {
			c.Record(b.Project, "deliveries.cancelled", tokenID, store.Detail{"deliveries": count})
		}
	}
	if err != nil || !stop {
		return err
	}
	return queue.Stop(c, tokenID)
}
