package portal

import (
	"slices"

	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/delivery/webhook"
)

// shownRecipients bounds an event's page. Its filter finds the rest.
const shownRecipients = 100

// recipient is how an event fared with one endpoint, or with a tenant that has none.
type recipient struct {
	queue.Reach
	TenantID, AddedBy string
	To                webhook.Target
}

type recipients struct {
	Rows []recipient // first those that lack the event
	More int64
}

// recipientsOf lays out a report as the rows of a table, for the tenant in the address if it has one.
func (c *call) recipientsOf(report queue.EventReport) recipients {
	var lacking, served []recipient
	only := c.text("tenantId")
	for _, tenant := range report.Recipients {
		if only != "" && only != tenant.TenantID {
			continue
		}
		row := recipient{TenantID: tenant.TenantID, AddedBy: tenant.AddedBy}
		if len(tenant.Endpoints) == 0 && tenant.TenantID != "" {
			lacking = append(lacking, row)
		}
		for _, row.Reach = range tenant.Endpoints {
			if row.Status == queue.Delivered {
				served = append(served, row)
			} else {
				lacking = append(lacking, row)
			}
		}
	}
	all := slices.Concat(lacking, served)
	shown := all[:min(len(all), shownRecipients)]
	for i := range shown {
		shown[i].To = c.Webhooks.Target(c.caller, c.project, shown[i].EndpointID)
	}
	return recipients{Rows: shown, More: int64(len(all) - len(shown))}
}
