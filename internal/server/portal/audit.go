package portal

import (
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

func showAudit(c *call) error {
	var f store.AuditFilter
	project := c.project
	if c.form.Has("everywhere") {
		project = c.caller.Project
	}
	fields := filters{"actor": &f.ActorOrName, "action": &f.Action, "subject": &f.Subject, "since": &f.Since, "until": &f.Until}
	list, err := filtered(c, fields, func() (db.List[store.Record], error) {
		return c.Store.ListAudit(c.ctx(), c.caller, project, f, c.cursor())
	})
	if err != nil {
		return err
	}
	return c.show("audit", "Audit", data{"List": list, "Unverified": store.Unverified})
}
