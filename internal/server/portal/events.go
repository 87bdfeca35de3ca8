package portal

import (
	"net/url"
	"slices"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/ops"
)

const (
	// eventPage takes the event's id in its query. An id may be any text, even "..", which no path can hold.
	eventPage = "/events/show"
	// shownTypes bounds the page of event types.
	shownTypes = 200
)

// EventPage returns the address of an event's page.
func (v view) EventPage(id string) string { return withQuery(v.Base+eventPage, url.Values{"id": {id}}) }

// event names the event that the address is about.
func (c *call) event() (ops.One, error) {
	id := c.r.URL.Query().Get("id")
	return ops.One{ID: id}, acl.CheckText("the id in the address", id, acl.MaxID)
}

func showEvents(c *call) error {
	var f queue.EventFilter
	fields := filters{"eventId": &f.ID, "eventType": &f.Type, "tenantId": &f.TenantID, "actor": actor{&f.Actor}, "since": &f.Since}
	f.Unmatched = c.form.Has("unmatched")
	list, err := filtered(c, ops.ListEvents, &f, fields)
	if err != nil {
		return err
	}
	return c.show("events", "Events", data{"List": list})
}

// withEvent calls use while the memory of the event's content is paid for.
func (c *call) withEvent(use func(queue.EventReport) error) error {
	one, err := c.event()
	if err != nil {
		return err
	}
	release := c.payForContent()
	defer release()
	report, err := run(c, ops.GetEvent, one)
	if err != nil {
		return err
	}
	return use(report)
}

func showEvent(c *call) error {
	err := c.withEvent(func(report queue.EventReport) error {
		return c.show("event", report.Type, data{"Event": report, "Content": excerptOf(report.Content), "Recipients": c.recipientsOf(report)})
	})
	if acl.CodeOf(err) != acl.IntegrityFailure {
		return err
	}
	// A damaged event can still be erased, and its deliveries seen.
	c.report(err)
	return c.show("event", "Damaged event", data{"Event": queue.EventSummary{ID: c.r.URL.Query().Get("id")}, "Damaged": true})
}

func sendContent(c *call) error {
	return c.withEvent(func(report queue.EventReport) error {
		if report.NoContent != "" {
			return acl.Refuse(acl.NotFound, "this event has no content to download: %s", report.NoContent)
		}
		c.download("event.json", "application/json", []byte(report.Content))
		return nil
	})
}

func sendEvent(c *call) (outcome, error) {
	one, err := c.event()
	if err != nil {
		return outcome{}, err
	}
	d, err := run(c, ops.SendEvent, ops.Sending{One: one, EndpointID: c.text("endpointId"), SignAgain: c.form.Has("signAgain")})
	if err != nil {
		return outcome{}, err
	}
	return c.queued(d), nil
}

func eraseEvent(c *call) (outcome, error) {
	one, err := c.event()
	if err != nil {
		return outcome{}, err
	}
	if !c.form.Has("confirm") {
		return outcome{}, acl.Invalid("confirm", "nothing was erased; tick the box to confirm")
	}
	erased, err := run(c, ops.EraseEvent, one)
	said := good("The event is erased.")
	if erased.Cancelled > 0 {
		said = good("The event is erased, and %s cancelled.", count(int64(erased.Cancelled), "waiting delivery is", "waiting deliveries are"))
	}
	if erased.Delivered > 0 {
		said = said.but(count(int64(erased.Delivered), "receiver", "receivers") + " got it before, and may hold a copy")
	}
	o := outcome{Notice: said.but(erased.Warning)}
	if c.form.Has("damaged") { // it may have no page left
		o.Page = c.in("/events")
	}
	return o, err
}

func showEventTypes(c *call) error {
	types, err := run(c, ops.ListEventTypes, ops.None{})
	if err != nil {
		return err
	}
	search := c.text("search")
	found := slices.DeleteFunc(types.Items, func(name string) bool {
		return event.IsAnnouncement(name) || name == event.TestType || !strings.Contains(name, search)
	})
	return c.show("event-types", "Event types", data{"Types": found[:min(len(found), shownTypes)], "More": types.More || len(found) > shownTypes})
}
