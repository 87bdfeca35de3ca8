package portal

import (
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
