package api

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
)

const revokeUsage = `send {"reason":"…"}, which the key list will publish, and if wanted "keepUntil" or "keepCheckpoint", and "dryRun"`

type revocation struct {
	Reason         string         `json:"reason"`
	KeepUntil      jsontext.Value `json:"keepUntil"` // null is not the same as absent
	KeepCheckpoint jsontext.Value `json:"keepCheckpoint"`
	DryRun         choice         `json:"dryRun"`
	Report         choice         `json:"report"`
}

func (r *revocation) keep() (keep project.Keep, err error) {
	switch {
	case r.KeepUntil != nil && r.KeepCheckpoint != nil:
		return keep, acl.Refuse(acl.InvalidRequest, "keepUntil and keepCheckpoint exclude each other; send one")
	case r.KeepUntil.Kind() == 'n':
		keep.Nothing = true
	case r.KeepUntil != nil:
		keep.Until = new(time.Time)
		if json.Unmarshal(r.KeepUntil, keep.Until) != nil {
			return keep, acl.Refuse(acl.InvalidJSON, `the member "keepUntil" must be %s, or null to keep nothing`, jsonType(timeType))
		}
	case r.KeepCheckpoint != nil:
		var text string
		_ = json.Unmarshal(r.KeepCheckpoint, &text) // anything but a string is refused as no checkpoint
		keep.Checkpoint = new(ledger.Tree)
		*keep.Checkpoint, err = ledger.ParseTree([]byte(text))
	}
	return keep, err
}

func revokeKey(c *call) error {
	var request revocation
	if err := c.readJSON(adminBody, &request, revokeUsage); err != nil {
		return err
	}
	keep, err := request.keep()
	if err != nil {
		return err
	}
	projects, keyID := c.backend.Projects, c.Param("keyId")
	if request.DryRun {
		return c.ok(projects.PreviewRevocation(c.ctx(), c.caller, c.project, keyID, keep))
	}
	result, err := projects.Revoke(c.ctx(), c.caller, c.project, project.Revocation{KeyID: keyID, Reason: request.Reason, Keep: keep})
	if request.Report {
		if result.Unkept != nil {
			c.api.log.Error("a revocation kept nothing", "project", c.project, "error", result.Unkept)
		}
		return c.replyReport(result, err)
	}
	if err == nil {
		err = result.Unkept // a 200 with only the key list would say that the past was kept
	}
	return c.replyKeyList(result, err)
}
