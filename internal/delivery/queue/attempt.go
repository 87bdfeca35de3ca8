package queue

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// send signs the headers afresh and posts. An error is a fault of ours, and counts as no attempt.
func (q *Queue) send(ctx context.Context, o *outcome, e *endpoint.Endpoint, d *Delivery, ev *loadedEvent) (err error) {
	caller := acl.QueueFor(d.publisher, d.project)
	variant := event.Variant{TenantID: ev.tenantFor(e), NullDocument: e.Format == endpoint.Void || d.EventType == event.TestType}
	if e.Ordered {
		variant.Sequence = d.sequence
	}
	if len(ev.Snapshot) > 0 {
		o.auditSeq = q.store.AuditSeq()
		variant.Signature, err = q.signatureOf(ctx, d, ev.Stored)
		if errors.As(err, &o.blocked) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	if o.lease.Sub(q.now()) < leastLease {
		return nil // the ledger took long, so the delivery goes back for a new lease
	}
	body, a := ev.Body(e.ID, variant), &Attempt{At: q.now(), URL: e.URL, variant: variant}
	signed, err := q.signedHeaders(ctx, caller, e, d, a.At, body)
	if err != nil {
		return err
	}
	own, opened := e.OwnHeaders(q.secrets)
	if !opened {
		return q.store.Key().Tampered("the headers of endpoint %s do not open", e.ID)
	}
	header := endpoint.RequestHeader(own, signed)
	a.Headers, a.forOperator = make(map[string]string, len(signed)), d.TenantID != "" && e.Tenant() == ""
	for _, h := range signed {
		a.Headers[h.Name] = h.Value
	}
	a.Timestamp, a.KeyID = wire.SignedWith(signed)
	a.KeyID = cmp.Or(variant.Signature.KeyID, a.KeyID)
	o.excused = a.KeyID != "" && q.keyIsUnannounced(ctx, d.project, a.At)

	began := time.Now()
	reply := q.Client(e).Post(ctx, e.URL, header, body, slices.Collect(maps.Values(own))...)
	switch {
	case reply.Status == 0 && ctx.Err() != nil:
		return errors.New("the server is stopping")
	case reply.OwnFault:
		return errors.New(reply.Error)
	}
	a.DurationMS, a.StatusCode, a.Excerpt, a.Error = time.Since(began).Milliseconds(), reply.Status, reply.Excerpt, reply.Error
	o.attempt, o.retryAfter = a, reply.RetryAfter
	q.count(d.project, a.OK())
	if !a.OK() {
		q.store.Log().WarnContext(ctx, "attempt failed", "project", d.project, "endpoint", e.ID, "delivery", d.ID, "status", reply.Status, "error", reply.Error)
	}
	return nil
}

func (q *Queue) signedHeaders(ctx context.Context, caller acl.Caller, e *endpoint.Endpoint, d *Delivery, at time.Time, body []byte) ([]wire.Header, error) {
	shared, opened := q.secrets.Open(e.SecretAt(at), e.ID)
	if !opened {
		return nil, q.store.Key().Tampered("the secret of endpoint %s does not open", e.ID)
	}
	switch e.Format {
	case endpoint.Standard:
		// Its libraries hold one secret, so until a new one takes over, either will do.
		if next, changing := q.secrets.Open(e.NextSecret, e.ID); changing && at.Before(e.SecretActivatesAt) {
			return wire.StandardHeaders(shared, d.ID, at, body, next)
		}
		return wire.StandardHeaders(shared, d.ID, at, body)
	case endpoint.Quorvyn:
		signed, err := q.signer.Webhook(ctx, caller, d.project, body)
		if err != nil {
			return nil, err
		}
		return wire.QuorvynHeaders(shared, d.EventType, d.ID, signed, body), nil
	}
	return wire.VoidHeaders(shared, at, body), nil
}

// keyIsUnannounced reports whether a receiver may rightly hold a list that lacks the active key. Nobody
// holds a list from before a project's first key.
func (q *Queue) keyIsUnannounced(ctx context.Context, project string, now time.Time) bool {
	p, err := q.view.Project(ctx, project)
	if err != nil {
		return false
	}
	key, active := p.Ring.Active(now)
	return active && key.Unannounced && key.ID != p.Ring.Keys[0].ID && now.Sub(key.ValidFrom) < time.Duration(p.Ring.Policy.KeysMaxAge)
}
