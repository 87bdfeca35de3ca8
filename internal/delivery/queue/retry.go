package queue

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// Retry makes a delivery due now. A pending one has its next attempt early, and a finished one gets one more.
func (q *Queue) Retry(ctx context.Context, caller acl.Caller, project, id string) (Delivery, error) {
	d, err := q.Get(ctx, caller, project, id)
	if err != nil {
		return Delivery{}, err
	}
	_, err = q.Edit(ctx, caller, project, d.EndpointID, func(c *store.Change, e *endpoint.Endpoint) (err error) {
		// The row's own lock keeps the sweeper, which needs no lane for that, from deleting it meanwhile.
		d, err = loadDelivery(c.Tx, caller, project, id, c.ForUpdate())
		if err != nil {
			return err
		}
		if d.Status != Pending && d.ID <= e.RoutedAfter {
			return acl.Refuse(acl.InvalidRequest, "the endpoint's tenantId or hubId has changed since this delivery was made; publish the event again, with a new id")
		}
		d.Warning, err = vetPublishers(c, []*Delivery{&d})
		if err != nil {
			return err
		}
		c.Record(project, "delivery.retried", id, store.Detail{"endpointId": d.EndpointID, "was": string(d.Status)})
		if d.Status != Pending {
			d.requeue(c.At, caller.ID, true)
		}
		return enqueue(c.Tx, c.At, []*Delivery{&d})
	})
	if acl.CodeOf(err) == acl.EndpointNotFound {
		err = acl.Refuse(acl.EndpointNotFound, "this delivery's endpoint has been deleted; publish the event again, with a new id")
	}
	if err != nil {
		return Delivery{}, err
	}
	return d, d.showAttempts(caller)
}

// vetPublishers guards against sending again what a revoked token published. The key that is active
// now would sign it, so a forgery would outlive the revocation of the key that first did. Only an admin may, and is warned.
func vetPublishers(c *store.Change, again []*Delivery) (warning string, err error) {
	publishers, err := publishersOf(c.Tx, again)
	if err != nil {
		return "", err
	}
	for _, publisher := range publishers {
		revoked, err := token.Revoked(c.Tx, publisher)
		switch {
		case err != nil:
			return "", err
		case revoked && !c.Caller.Has(acl.Admin):
			return "", acl.Refuse(acl.MissingScope, `the token that published an event here has been revoked, so sending it again needs the "admin" scope; `+
				"ask an admin, or replay from a later time")
		case revoked:
			return "an event that " + publisher + " published is being sent again, signed with the key that is active now, though that token " +
				"has been revoked; if it may be forged, pause the endpoint", nil
		}
	}
	return "", nil
}

// Replayed is what Replay did.
type Replayed struct {
	Deliveries int    `json:"deliveries"`
	Warning    string `json:"warning,omitzero"`
}

// Replay gives an endpoint's failed deliveries, created since a time, a fresh set of retries.
// After an error some may have been replayed, and calling it again does the rest.
func (q *Queue) Replay(ctx context.Context, caller acl.Caller, project, id string, since time.Time) (replayed Replayed, err error) {
	const limit = 1000 // for each change, and its audit record
	var leftOut bool
	// Going by id, a delivery that fails again meanwhile is not met twice.
	for after, more := firstID(since), true; more && err == nil; {
		_, err = q.Edit(ctx, caller, project, id, func(c *store.Change, e *endpoint.Endpoint) error {
			if after < e.RoutedAfter && !caller.IsTenant() {
				earlier, err := Filter{EndpointID: id, Status: Failed}.newest(c.Tx, project, after, e.RoutedAfter+"0", 1)
				if err != nil {
					return err
				}
				leftOut = len(earlier) > 0
			}
			rows, err := deliveries.Select(c.Tx, `WHERE endpoint_id = $1 AND status = 'failed' AND id > $2 ORDER BY id LIMIT $3`+c.ForUpdate(),
				id, max(after, e.RoutedAfter), limit)
			more = len(rows) == limit
			if len(rows) == 0 {
				return err
			}
			after = rows[len(rows)-1].Value.ID
			rows, err = reachable(c.Tx, caller, rows)
			if len(rows) == 0 || err != nil {
				return err
			}
			failed := seal.Good(rows)
			warning, err := vetPublishers(c, failed)
			if err != nil {
				return err
			}
			for _, d := range failed {
				d.requeue(c.At, caller.ID, false)
			}
			replayed = Replayed{replayed.Deliveries + len(failed), cmp.Or(replayed.Warning, warning)}
			c.Record(project, "endpoint.replayed", id, store.Detail{"since": since.UTC().Format(time.RFC3339), "deliveries": strconv.Itoa(len(failed))})
			return enqueue(c.Tx, c.At, failed)
		})
	}
	if leftOut {
		replayed.Warning = strings.TrimPrefix(replayed.Warning+". Failed deliveries from before the endpoint's tenantId or hubId changed were left out; "+
			"publish those events again, with new ids", ". ")
	}
	return replayed, err
}
