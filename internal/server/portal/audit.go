package portal

import (
	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/ops"
	"github.com/voidkeys/voidkeys/internal/store"
)

func showAudit(c *call) error {
	var f store.AuditFilter
	if c.form.Has("everywhere") {
		c.op.Project = c.caller.Whole(acl.Read)
	}
	fields := filters{"actor": &f.ActorOrName, "action": &f.Action, "subject": &f.Subject, "since": &f.Since, "until": through{&f.Until}}
	list, err := filtered(c, ops.ListAudit, &f, fields)
	if err != nil {
		return err
	}
	return c.show("audit", "Audit", data{"List": list, "Unverified": store.Unverified})
}

// detailOf returns what the list shows of a record's detail. What a key keeps is given in words alone.
func detailOf(r store.Record) store.Detail {
	switch {
	case r.Action != "key.kept":
		return r.Detail
	case r.Detail["keeps"] != "":
		return store.Detail{"keeps": r.Detail["keeps"]}
	case r.Detail["until"] != "": // a record of format 2 has only the tree
		return store.Detail{"keeps": "its signatures until " + r.Detail["until"]}
	}
	return store.Detail{"keeps": "nothing"}
}
