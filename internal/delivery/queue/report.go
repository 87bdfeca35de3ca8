package queue

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// EventReport is an event, with who got it and who did not.
type EventReport struct {
	EventSummary
	Content    string      `json:"content,omitzero"`   // JSON, as an endpoint gets it but for webhookId
	NoContent  string      `json:"noContent,omitzero"` // why there is none
	Recipients []Recipient `json:"recipients"`
	Blocked    string      `json:"-"` // why an endpoint that missed it can be sent it only with signAgain
}

// Recipient is how an event fared with one tenant. The endpoints that have no tenant are one too, as are those that have "*".
type Recipient struct {
	TenantID  string  `json:"tenantId,omitzero"`
	AddedBy   string  `json:"addedBy,omitzero"` // who published the event again with this tenant
	Reason    string  `json:"reason,omitzero"`  // why it has no delivery
	Endpoints []Reach `json:"endpoints"`
}

// Reach is how an event fared with one endpoint.
type Reach struct {
	EndpointID string `json:"endpointId"`
	Name       string `json:"name,omitzero"`
	DeliveryID string `json:"deliveryId,omitzero"`
	Status     Status `json:"status,omitzero"`
	Reason     string `json:"reason,omitzero"` // why it has no delivery, or that delivery's reason
	Missed     bool   `json:"missed,omitzero"` // it has no delivery, and Send would make one
}

// Event reports on one event. A tenant learns nothing of the others that it was for. reserve, if set, pays for the content's memory.
func (q *Queue) Event(ctx context.Context, caller acl.Caller, project, id string, reserve func(int64) error) (EventReport, error) {
	if err := q.store.CatchUp(ctx); err != nil {
		return EventReport{}, err
	}
	var report EventReport
	var made []*Delivery
	s := &report.EventSummary
	err := q.store.Read(ctx, func(tx *store.Tx) (err error) {
		*s, err = loadSummary(tx, caller, project, id)
		if err != nil {
			return err
		}
		rows, err := deliveries.Select(tx, `WHERE event_ref = $1 ORDER BY id`, s.ref)
		made = seal.Good(reachable(caller, rows))
		report.Recipients = q.recipients(caller, s, rows)
		s.Deliveries = int64(len(made))
		return err
	})
	if err != nil {
		return EventReport{}, err
	}
	forecasts, err := q.forecasts(ctx, []*Delivery{{project: project, eventRef: s.ref, publisher: s.publisherFor(caller.Tenant)}})
	if err != nil {
		return EventReport{}, err
	}
	report.Blocked = string(forecasts[s.ref].block)
	report.NoContent = q.whyNoContent(caller, s)
	if report.NoContent == "" && caller.IsTenant() {
		report.NoContent = q.whyHeldBack(caller.Tenant, &report, made)
	}
	if report.NoContent == "" {
		report.Content, err = q.content(ctx, caller, s, reserve)
	}
	report.sumUp(caller)
	return report, err
}

// loadSummary refuses another tenant's event in the same words as one that does not exist.
func loadSummary(tx *store.Tx, caller acl.Caller, project, id string) (EventSummary, error) {
	rows, err := summaries.Select(tx, `WHERE ref = (SELECT ref FROM events WHERE project = $1 AND id = $2)`, project, id)
	switch {
	case err != nil:
		return EventSummary{}, err
	case len(rows) > 0 && rows[0].Err != nil && !caller.IsTenant():
		return EventSummary{}, rows[0].Err
	}
	for _, s := range seal.Good(rows) {
		if s.project == project && s.ID == id && (!caller.IsTenant() || s.isFor(caller.Tenant)) {
			s.CreatedAt = timeOf(s.ref)
			err := addSizes(tx, []*EventSummary{s})
			return *s, err
		}
	}
	return EventSummary{}, errNoEvent(project)
}

func errNoEvent(project string) error {
	return acl.Refuse(acl.EventNotFound, "project %q has no event with this id; it may be past --retention", project)
}

// recipients has one for each of the event's tenants, and for any other that got it.
func (q *Queue) recipients(caller acl.Caller, s *EventSummary, rows []deliveryRow) (all []Recipient) {
	reaches := map[string][]Reach{}
	for _, tenant := range s.TenantIDs {
		reaches[tenant] = nil
	}
	if len(s.TenantIDs) == 0 {
		reaches[""] = nil
	}
	served, damaged := map[[2]string]bool{}, map[string]bool{}
	for _, row := range reachable(caller, rows) {
		d := &row.Value
		if row.Err != nil {
			damaged[d.EndpointID] = true
			continue
		}
		tenant := d.TenantID
		reach := Reach{EndpointID: d.EndpointID, DeliveryID: d.ID, Status: d.Status, Reason: cmp.Or(d.Blocked, d.Reason)}
		if e, _ := q.Endpoints.Get(d.EndpointID); e != nil && e.Tenant() == tenant {
			tenant, reach.Name = e.TenantID, e.Name
		}
		served[[2]string{tenant, d.EndpointID}] = true
		reaches[tenant] = append(reaches[tenant], reach)
	}
	for e := range q.Endpoints.All() {
		_, concerned := reaches[e.TenantID]
		if e.Project == s.project && e.Status != endpoint.Deleted && (concerned || e.TenantID == endpoint.Any) && !served[[2]string{e.TenantID, e.ID}] {
			reason, missed := q.whyNotSent(s, e)
			if damaged[e.ID] {
				reason = "its delivery is damaged"
			}
			reaches[e.TenantID] = append(reaches[e.TenantID], Reach{EndpointID: e.ID, Name: e.Name, Reason: reason, Missed: missed})
		}
	}
	for _, tenant := range slices.Sorted(maps.Keys(reaches)) {
		if caller.ReachesTenant(tenant) {
			all = append(all, newRecipient(tenant, s.addedBy(tenant), reaches[tenant]))
		}
	}
	return all
}

func newRecipient(tenant, addedBy string, reaches []Reach) Recipient {
	slices.SortStableFunc(reaches, func(a, b Reach) int { return cmp.Compare(a.EndpointID, b.EndpointID) })
	r := Recipient{TenantID: tenant, AddedBy: addedBy, Endpoints: reaches}
	switch {
	case len(reaches) == 0:
		r.Reason = "it has no endpoint"
	case !slices.ContainsFunc(reaches, func(r Reach) bool { return r.DeliveryID != "" }):
		r.Reason = "none of its endpoints was sent the event"
	}
	return r
}

// whyNotSent explains an endpoint that has no delivery of an event, and says whether it may be given one.
func (q *Queue) whyNotSent(s *EventSummary, e *endpoint.Endpoint) (reason string, missed bool) {
	switch mismatch := e.WhyNot(s.Type, s.HubID); {
	case s.Type == event.TestType:
		return "a test event is not for other endpoints", false
	case !e.ServesAny(s.TenantIDs) && !event.AboutAKey(s.Type):
		return "its tenantId does not match the event's", false
	case mismatch != "":
		return mismatch, false
	case !s.matches(e):
		return "an announcement goes only to the endpoints that asked for it at the time", false
	case s.Erased:
		return "the event was erased", false
	case !q.retains(s):
		return "the event is past its retention, or its content was not kept", false
	case q.isCascaded(s, e.Tenant()):
		return "the event's publisher was revoked with a cascade", false
	case e.CreatedAt.After(s.CreatedAt):
		return "it was made after the event was published", true
	case e.CreatedAt.Add(time.Second).After(s.CreatedAt): // an endpoint's time is cut to the second
		return "it was not made yet, or did not match, when the event was published", true
	}
	return "it did not match when the event was published", true
}

func (q *Queue) isCascaded(s *EventSummary, tenant string) bool {
	return q.stopped.Get(s.publisherFor(tenant)) != nil
}

func (q *Queue) whyNoContent(caller acl.Caller, s *EventSummary) string {
	switch {
	case s.Erased:
		return "it was erased"
	case s.size == 0:
		return "release 0.2 kept none for an event that matched no endpoint"
	case !caller.Can(acl.Endpoints, s.project):
		return `reading it needs the "endpoints" scope`
	}
	return ""
}

// whyHeldBack keeps a tenant from fetching an event that the queue would not send it. made is its deliveries of that.
func (q *Queue) whyHeldBack(tenant string, r *EventReport, made []*Delivery) string {
	switch {
	case q.isCascaded(&r.EventSummary, tenant):
		return "its publisher was revoked with a cascade"
	case slices.ContainsFunc(made, func(d *Delivery) bool { return d.attempts != "" }):
		return ""
	case q.Endpoints.OperatorHolds(r.project, tenant):
		return "an administrator has paused this tenant, or one of its endpoints"
	}
	return r.Blocked
}

func (q *Queue) content(ctx context.Context, caller acl.Caller, s *EventSummary, reserve func(int64) error) (string, error) {
	if reserve != nil {
		if err := reserve(2 * s.size); err != nil { // the reply has it again
			return "", err
		}
	}
	ev, err := store.Get(ctx, q.store, func(tx *store.Tx) (event.Stored, error) { return loadEvent(tx, s.ref, "") })
	if err != nil {
		return "", err
	}
	variant := event.Variant{Signature: ev.Signature()}
	if len(ev.Tenants) > 0 {
		variant.TenantID = caller.Tenant
	}
	return string(ev.Body("", variant)), nil
}

// sumUp has the summary agree with the recipients, and removes what a tenant may not know.
func (r *EventReport) sumUp(caller acl.Caller) {
	if caller.IsTenant() {
		r.TenantIDs = slices.DeleteFunc(r.TenantIDs, func(tenant string) bool { return tenant != caller.Tenant })
		r.Actor = ""
	}
	if r.Deliveries > 0 || caller.IsTenant() {
		r.Reason = ""
	}
	for i, recipient := range r.Recipients {
		if caller.IsTenant() {
			r.Recipients[i].AddedBy = ""
		}
		if recipient.Reason != "" && len(r.TenantIDs) > 1 && slices.Contains(r.TenantIDs, recipient.TenantID) {
			r.UnmatchedTenantIDs = append(r.UnmatchedTenantIDs, recipient.TenantID)
		}
	}
}
