package portal

import (
	"github.com/voidkeys/voidkeys/internal/ops"
	"github.com/voidkeys/voidkeys/internal/store"
)

func showAudit(c *call) error {
	var f store.AuditFilter
	if c.form.Has("everywhere") {
		c.op.Project = c.caller.Project
	}
	fields := filters{"actor": &f.ActorOrName, "action": &f.Action, "subject": &f.Subject, "since": &f.Since, "until": &f.Until}
	list, err := filtered(c, ops.ListAudit, &f, fields)
	if err != nil {
		return err
	}
	return c.show("audit", "Audit", data{"List": list, "Unverified": store.Unverified})
}
