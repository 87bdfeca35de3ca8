package queue

import (
	"maps"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// handoverDoubt is how far from a change of tenant a delivery may be for either side: clocks differ, and an
// event is routed before it is stored.
const handoverDoubt = 10 * time.Second

// tenure is a time during which an endpoint had one tenantId. It lasts until the next begins.
type tenure struct {
	tenantID string
	from     time.Time
}

// addTenants gives the deliveries of formats 1 and 2 their tenants, and frees those that a change of hub stranded.
// It goes by the audit log, which has every tenantId that an endpoint has had.
func addTenants(c *store.Change) error {
	tenures, err := readTenures(c.Tx)
	if err != nil {
		return err
	}
	rows, err := endpoint.Table.Select(c.Tx, "")
	if err != nil {
		return err
	}
	endpoints, anyTenant := map[string]*endpoint.Endpoint{}, false
	for _, e := range seal.Good(rows) {
		endpoints[e.ID] = e
		anyTenant = anyTenant || e.Tenant() != "" || len(tenures[e.ID]) > 1
	}
	if anyTenant {
		save := func(page []*Delivery) error { return saveTenants(c.Tx, page, endpoints, tenures) }
		if err := eachPage(c.Tx, deliveries, deliveryID, chunk, `WHERE id > $1 AND tenant_id = '' ORDER BY id LIMIT $2`, save); err != nil {
			return err
		}
	}
	for _, e := range seal.Good(rows) {
		if err := forgetHubChanges(c, e, tenures[e.ID]); err != nil {
			return err
		}
	}
	return nil
}

// readTenures returns each endpoint's tenures, oldest first. The first of one whose creation is not on record has no tenant.
func readTenures(tx *store.Tx) (map[string][]tenure, error) {
	records, err := store.RecordsOf(tx, 0, "endpoint.created", "endpoint.updated")
	tenures := map[string][]tenure{}
	for _, r := range records {
		had, next := tenures[r.Subject], tenure{r.Detail["tenantId"], r.At}
		if len(had) == 0 && r.Action != "endpoint.created" {
			had = []tenure{{tenantID: endpoint.Any}}
		}
		if len(had) == 0 || had[len(had)-1].tenantID != next.tenantID {
			had = append(had, next)
		}
		tenures[r.Subject] = had
	}
	return tenures, err
}

func saveTenants(tx *store.Tx, page []*Delivery, endpoints map[string]*endpoint.Endpoint, tenures map[string][]tenure) error {
	byRef, err := summariesOf(tx, page)
	if err != nil {
		return err
	}
	var changed []*Delivery
	for _, d := range page {
		if e, s := endpoints[d.EndpointID], byRef[d.eventRef]; e != nil && s != nil && d.readAttempts() == nil {
			d.TenantID = d.oldTenant(e, s, tenures[e.ID])
		}
		if d.TenantID != "" {
			changed = append(changed, d)
		}
	}
	return deliveries.SaveAll(tx, changed)
}

// oldTenant returns the tenant that the event was for, and whose endpoint it was from the delivery's creation to
// its last attempt. In doubt it returns none, which leaves the delivery to the operator alone.
func (d *Delivery) oldTenant(e *endpoint.Endpoint, s *EventSummary, tenures []tenure) string {
	if e.Tenant() != "" && d.ID > e.RoutedAfter && s.isFor(e.TenantID) {
		return e.TenantID
	}
	first, last := d.CreatedAt, d.CreatedAt
	if len(d.Attempts) > 0 {
		last = d.Attempts[len(d.Attempts)-1].At
	}
	possible := map[string]bool{}
	for i, t := range tenures {
		endedBefore := i+1 < len(tenures) && tenures[i+1].from.Before(first.Add(-handoverDoubt))
		beganAfter := t.from.After(last.Add(handoverDoubt))
		if !endedBefore && !beganAfter && (t.tenantID == endpoint.Any || s.isFor(t.tenantID)) {
			possible[t.tenantID] = true
		}
	}
	if len(possible) != 1 || possible[endpoint.Any] {
		return ""
	}
	return slices.Collect(maps.Keys(possible))[0]
}

// forgetHubChanges moves RoutedAfter back to the endpoint's last change of tenant.
func forgetHubChanges(c *store.Change, e *endpoint.Endpoint, tenures []tenure) error {
	if e.Status == endpoint.Deleted || len(tenures) == 0 || tenures[len(tenures)-1].tenantID != e.TenantID {
		return nil
	}
	var handedOver string
	if len(tenures) > 1 {
		handedOver = firstID(tenures[len(tenures)-1].from.Add(handoverDoubt))
	}
	if e.RoutedAfter <= handedOver {
		return nil
	}
	e.RoutedAfter = handedOver
	return e.Save(c, "endpoint.updated", e.Detail())
}
