package portal

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ops"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

var sigMember = regexp.MustCompile(`"sig":"([^"]*)"`)

// signature reads one as people paste it: in either alphabet of base64, wrapped or not, alone or within its JSON.
func (c *call) signature() (string, error) {
	text := strings.Join(strings.Fields(c.text("signature")), "")
	if member := sigMember.FindStringSubmatch(text); member != nil {
		text = member[1]
	}
	sig, err := base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/", `\/`, "/", "=", "", `"`, "").Replace(text))
	if err != nil || len(sig) != ed25519.SignatureSize {
		return "", acl.Invalid("signature", `this is not a signature; paste its 88 characters of base64, or the JSON that has them as "sig"`)
	}
	return base64.StdEncoding.EncodeToString(sig), nil
}

func (c *call) findSignature() (project.Recorded, error) {
	sig, err := c.signature()
	if err != nil {
		return project.Recorded{}, err
	}
	return run(c, ops.FindSignature, sig)
}

// chosenEntry returns the entry of a signature that the address names, since one signature may have several.
// If it names none of them, that is the one which was found.
func (c *call) chosenEntry(found ledger.Listed) (ledger.Listed, error) {
	index := c.number("entry")
	if index < 0 || index == found.Index {
		return found, nil
	}
	page := db.Page{Cursor: strconv.FormatInt(index+1, 10), Limit: 1}
	list, err := run(c, ops.ListSignatures, ops.Listing[ledger.Filter]{Filter: ledger.Filter{SHA256: found.SHA256}, Page: page})
	if len(list.Items) == 1 && list.Items[0].Index == index && list.Items[0].Sig == found.Sig {
		return list.Items[0], nil
	}
	return found, err
}

func showSignature(c *call) error {
	d := data{}
	if c.form.Has("signature") {
		found, err := c.findSignature()
		if err == nil {
			d["Entry"], err = c.chosenEntry(found.Listed)
		}
		switch code := acl.CodeOf(err); {
		case err == nil:
			d["Found"] = found
		case code == acl.NotRecorded:
			d["Absent"] = true
		case code == acl.InvalidRequest:
			c.report(err)
		default:
			return err
		}
	}
	return c.show("signature", "Check a signature", d)
}

func sendReceipt(c *call) error {
	found, err := c.findSignature()
	if err != nil {
		return err
	}
	receipt, err := c.Ledger.Receipt(c.ctx(), c.project, found.Sig, found.ReceiptSize)
	if err == nil {
		c.download(fmt.Sprintf("%s-%d.tlog-proof", c.project, found.Index), "text/plain; charset=utf-8", []byte(receipt))
	}
	return err
}
