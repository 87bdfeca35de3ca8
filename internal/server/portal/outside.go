package portal

import (
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
)

// outside is how much of the ledger its mirror and its witnesses have.
type outside struct {
	Size      int64
	Failing   bool      // this server's last append failed
	Mirror    *follower // nil if there is none
	Witnesses []follower
}

// follower is a mirror or a witness.
type follower struct {
	Name    string
	Behind  int64 // entries
	At      time.Time
	Failure string // its cause, or empty if there is none
}

func (c *call) outside() (outside, error) {
	info, err := c.Ledger.Info(c.ctx())
	if err != nil {
		return outside{}, err
	}
	o := outside{Size: info.Size, Failing: c.Ledger.Failing()}
	if c.Mirror != nil {
		failure := c.Mirror.LastError()
		o.Mirror = &follower{At: c.View.Now().Add(-c.Mirror.Age()), Failure: c.causeOf(failure)}
		if failure == nil && c.Store.Barred() != nil {
			o.Mirror.Failure = "this server does not write it while signing is stopped"
		}
		if known := c.Mirror.Size(); known > 0 || o.Mirror.Failure == "" {
			o.Mirror.Behind = max(info.Size-known, 0)
		}
	}
	for _, w := range c.Witnesses {
		last, size, err := c.Ledger.LastCosigned(c.ctx(), w.Name())
		if err != nil {
			return o, err
		}
		o.Witnesses = append(o.Witnesses, follower{Name: w.Name(), Behind: size - last.Size, At: last.ReceivedAt, Failure: c.causeOf(w.LastError())})
	}
	return o, nil
}

// causeOf tells only an admin of every project, since a failure may name a bucket, an address or another project.
func (c *call) causeOf(failure error) string {
	switch {
	case failure == nil:
		return ""
	case c.caller.May(acl.Admin, acl.AllProjects) != nil:
		return "the cause is in the server's log, and is shown here to admins of every project"
	}
	return failure.Error()
}
