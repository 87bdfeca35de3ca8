package queue

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/store"
)

var errOnlyAdminReleases = acl.Refuse(acl.MissingScope,
	`the token that published this event was revoked with a cascade, so sending it again needs the "admin" scope; ask an admin`)

// Retry makes a delivery due now. A pending one has its next attempt early, and a finished one gets one more.
// During an attempt it adds none, and says so.
// With signAgain, which is for admins, a snapshot that the queue may not sign again is signed in the caller's name.
func (q *Queue) Retry(ctx context.Context, caller acl.Caller, project, id string, signAgain bool) (Delivery, error) {
	d, err := q.Get(ctx, caller, project, id)
	if err != nil {
		return Delivery{}, err
	}
	r := resend{caller: caller, once: true, signAgain: signAgain}
	r.forecasts, err = q.forecasts(ctx, []*Delivery{&d})
	if err != nil {
		return Delivery{}, err
	}
	_, err = q.Edit(ctx, caller, project, d.EndpointID, func(c *store.Change, e *endpoint.Endpoint) (err error) {
		// The row's own lock keeps the sweeper, which needs no lane for that, from deleting it meanwhile.
		d, err = loadDelivery(c.Tx, caller, project, id, c.ForUpdate())
		if err != nil {
			return err
		}
		if d.Erased {
			return errErased
		}
		if d.withheldFrom(caller) {
			return errOperatorCancelled
		}
		if d.Status != Pending && d.ID <= e.RoutedAfter {
			return acl.Refuse(acl.InvalidRequest, "the endpoint's tenantId has changed since this delivery was made; publish the event again, with a new id")
		}
		detail := store.Detail{"endpointId": d.EndpointID, "was": string(d.Status)}
		sent, err := r.prepare(c, []*Delivery{&d})
		switch {
		case err != nil:
			return err
		case sent.refused > 0:
			return errOnlyAdminReleases
		case sent.signedAgain > 0:
			detail["signedAgain"] = "true"
		}
		d.Warning = cascadeWarning(sent.cascaded)
		leases, err := dueTimes(c.Tx, true, []string{id})
		if err != nil {
			return err
		}
		d.Attempting = leases[id].After(c.At)
		if d.Attempting {
			detail["was"] = "attempting"
		}
		c.Record(project, "delivery.retried", id, detail)
		if e.Ordered {
			if err := givePositions(c.Tx, sent.pending); err != nil {
				return err
			}
		}
		if err := enqueue(c.Tx, c.At, sent.pending); err != nil {
			return err
		}
		return q.showWaits(c.Tx, sent.pending)
	})
	if acl.CodeOf(err) == acl.EndpointNotFound {
		err = acl.Refuse(acl.EndpointNotFound, "this delivery's endpoint has been deleted; publish the event again, with a new id")
	}
	if err != nil {
		return Delivery{}, err
	}
	return d, d.showAttempts(q.store.Key(), caller)
}

// foreseeRetry fills in what a retry would meet, so that none is offered in vain. Retry still decides, under its locks.
func (q *Queue) foreseeRetry(tx *store.Tx, caller acl.Caller, d *Delivery) error {
	switch e, _ := q.Endpoints.Get(d.EndpointID); {
	case d.Erased:
		d.NoRetry = erasedReason
	case d.withheldFrom(caller):
		d.NoRetry = cancelledByOperator
	case e == nil || e.Status == endpoint.Deleted:
		d.NoRetry = "its endpoint was deleted"
	case !caller.ReachesTenant(e.TenantID) || d.Status != Pending && d.ID <= e.RoutedAfter:
		d.NoRetry = "its endpoint has changed hands"
	case q.stopped.Get(d.publisher) != nil && !caller.Can(acl.Admin, d.project):
		d.NoRetry = "an administrator stopped all that its publisher sent"
	}
	leases, err := dueTimes(tx, true, []string{d.ID})
	d.UnderWay = leases[d.ID].After(q.now())
	return err
}

// resend is a caller's wish to have deliveries sent again, by a retry or a replay.
type resend struct {
	caller    acl.Caller
	once      bool
	signAgain bool
	forecasts map[string]forecast
}

// resent is what comes of a resend.
type resent struct {
	pending              []*Delivery
	refused              int    // left as they are, since their publishers were revoked with a cascade
	void                 int    // left as they are, since they would only be blocked
	blocked, signedAgain int    // of the pending
	delivered, missed    int    // likewise, by what they were
	cascaded             string // one of their publishers that was revoked with a cascade
}

// prepare makes pending the deliveries that the caller may send again. It saves nothing.
func (r resend) prepare(c *store.Change, all []*Delivery) (sent resent, err error) {
	cascaded, err := cascadedPublishers(c.Tx, all)
	if err != nil {
		return sent, err
	}
	for _, d := range all {
		// A backfill, or a replay of all that has arrived, must not bring back what was withdrawn, even for an admin.
		f, sweeping := r.forecasts[d.eventRef], d.Status == unsent || (d.Status == Delivered && !r.once)
		switch {
		case cascaded[d.publisher] && (sweeping || !r.caller.Can(acl.Admin, d.project)):
			sent.refused++
			continue
		case f.block != "" && sweeping && !r.signAgain:
			sent.void++
			continue
		case d.Status == Delivered:
			sent.delivered++
		case d.Status == unsent:
			sent.missed++
		}
		if cascaded[d.publisher] || r.signAgain { // it would go in the caller's name
			if err := RefuseStopped(c.Tx, r.caller); err != nil {
				return resent{}, err
			}
		}
		if d.Status != Pending {
			d.requeue(c.At, r.once)
		}
		if cascaded[d.publisher] {
			d.releasedBy, sent.cascaded = r.caller.ID, d.publisher
		}
		d.Blocked = ""
		switch {
		case f.block == "":
		case r.signAgain:
			d.signAs, d.replaces = r.caller.ID, f.sig
			sent.signedAgain++
		case d.signAs == "" || d.replaces != f.sig:
			d.Blocked = string(f.block)
			sent.blocked++
		}
		sent.pending = append(sent.pending, d)
	}
	return sent, nil
}

// cascadedPublishers says of each of the deliveries' publishers whether it was revoked with a cascade.
func cascadedPublishers(tx *store.Tx, of []*Delivery) (cascaded map[string]bool, err error) {
	cascaded = map[string]bool{}
	for _, d := range of {
		if _, asked := cascaded[d.publisher]; asked {
			continue
		}
		cascaded[d.publisher], err = IsStopped(tx, d.publisher)
		if err != nil {
			return nil, err
		}
	}
	return cascaded, nil
}
