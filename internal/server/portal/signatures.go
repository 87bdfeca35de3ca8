package portal

import (
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ops"
)

func showSignatures(c *call) error {
	p, err := c.View.Project(c.ctx(), c.project)
	if err != nil {
		return err
	}
	var f ledger.Filter
	fields := filters{"actor": actor{&f.Actor}, "keyId": &f.KeyID, "sha256": hashStart{&f.SHA256}, "since": &f.Since, "until": through{&f.Until}}
	list, err := filtered(c, ops.ListSignatures, &f, fields)
	if err != nil {
		return err
	}
	d := data{"Off": p.Ring.Policy.Ledger == keyring.Off, "List": list}
	if len(list.Items) > 0 && f.SHA256 == "" && c.cursor().Cursor == "" {
		periods := periodsOf(f, p.CreatedAt, c.View.Now())
		tally, err := run(c, ops.TallySignatures, ops.Periods{KeyID: f.KeyID, Actor: f.Actor, Bounds: periods.bounds})
		if err != nil {
			return err
		}
		d["Chart"] = newChart(periods, tally)
	}
	d["Outside"], err = c.outside()
	if err != nil {
		return err
	}
	return c.show("signatures", "Signatures", d)
}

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
	Failing bool
	Cause   string // of the failure, for those who may know it
}

func (c *call) outside() (outside, error) {
	info, err := c.Ledger.Info(c.ctx())
	if err != nil {
		return outside{}, err
	}
	o := outside{Size: info.Size, Failing: c.Ledger.Failing()}
	if c.Mirror != nil {
		o.Mirror = &follower{Behind: max(info.Size-c.Mirror.Size(), 0), At: c.View.Now().Add(-c.Mirror.Age())}
		if err := c.Mirror.LastError(); err != nil {
			o.Mirror.Failing, o.Mirror.Cause = true, "The server's log has the cause."
			if c.caller.May(acl.Admin, acl.AllProjects) == nil { // it may name a bucket, or another project
				o.Mirror.Cause = err.Error()
			}
		}
	}
	for _, w := range c.Witnesses {
		last, size, err := c.Ledger.LastCosigned(c.ctx(), w.Name())
		if err != nil {
			return o, err
		}
		o.Witnesses = append(o.Witnesses, follower{Name: w.Name(), Behind: size - last.Size, At: last.ReceivedAt, Failing: w.Failing()})
	}
	return o, nil
}
