package portal

import (
	"github.com/voidkeys/voidkeys/internal/auth/session"
	"github.com/voidkeys/voidkeys/internal/ops"
)

func showSessions(c *call) error {
	f := session.Filter{Project: c.project}
	list, err := filtered(c, ops.ListSessions, &f, filters{"actor": &f.Actor})
	if err != nil {
		return err
	}
	return c.show("sessions", "Sessions", data{"List": list})
}

func endSession(c *call) (outcome, error) {
	ended, err := run(c, ops.EndSession, c.one())
	if err != nil {
		return outcome{}, err
	}
	o := outcome{Page: c.in("/sessions"), Notice: good("%s is signed out.", ended.Name)}
	c.endsSession(&o)
	return o, nil
}
