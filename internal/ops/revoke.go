package ops

import (
	"context"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
)

// RevokeKey revokes a key, or changes what a revoked one keeps.
var RevokeKey = declare(Declaration{
	Name: "revokeKey", Method: "POST", Path: inProject + "/keys/{keyId}/revoke", Scope: acl.Admin, Urgent: true,
	Usage: `send {"reason":"…"}, which the key list will publish, and if wanted "keepUntil" or "keepCheckpoint", and "dryRun"`,
}, func(ctx context.Context, c *Call, in KeyRevocation) (KeyResult, error) {
	keep, err := in.keep()
	if err != nil {
		return KeyResult{}, err
	}
	if in.DryRun {
		preview, err := inTurn(ctx, func() (project.Preview, error) {
			return c.Projects.PreviewRevocation(ctx, c.Caller, c.Project, in.KeyID, keep)
		})
		return KeyResult{Preview: &preview}, err
	}
	result, err := c.Projects.Revoke(ctx, c.Caller, c.Project, project.Revocation{KeyID: in.KeyID, Reason: in.Reason, Keep: keep, Seen: in.Seen})
	switch {
	case err != nil:
		return KeyResult{}, err
	case result.Unkept != nil && !in.Report:
		return KeyResult{}, result.Unkept // the key list alone would say that the past was kept
	case result.Unkept != nil && c.Caller.IsToken():
		c.Store.Log().Error("a key is revoked, but what it keeps is not settled", "project", c.Project, "error", result.Unkept)
	}
	return KeyResult{Report: result.Report(c.explain), listOnly: !in.Report}, nil
})

// keepAll is the keepUntil that keeps every signature that any caller was given.
const keepAll = `"now"`

// KeyRevocation is the input of RevokeKey.
type KeyRevocation struct {
	KeyID          string         `path:"keyId" json:"-"`
	Seen           string         `json:"-"` // as in project.Revocation
	Reason         string         `json:"reason"`
	KeepUntil      jsontext.Value `json:"keepUntil"` // null is not the same as absent
	KeepCheckpoint jsontext.Value `json:"keepCheckpoint"`
	DryRun         bool           `json:"dryRun"`
	Report         bool           `json:"report"` // without it, the API sends only the key list
}

// Keeping returns the revocation with the members that say what it keeps.
func (r KeyRevocation) Keeping(keep project.Keep) KeyRevocation {
	switch {
	case keep.All:
		r.KeepUntil = jsontext.Value(keepAll)
	case keep.Until != nil:
		r.KeepUntil = strconv.AppendQuote(nil, keep.Until.Format(time.RFC3339Nano))
	case keep.Checkpoint != nil:
		r.KeepCheckpoint = strconv.AppendQuote(nil, string(tlog.FormatTree(*keep.Checkpoint)))
	case keep.Nothing:
		r.KeepUntil = jsontext.Value("null")
	}
	return r
}

func (r KeyRevocation) keep() (keep project.Keep, err error) {
	switch {
	case r.KeepUntil != nil && r.KeepCheckpoint != nil:
		return keep, acl.Refuse(acl.InvalidRequest, "keepUntil and keepCheckpoint exclude each other; send one")
	case r.KeepUntil.Kind() == 'n':
		keep.Nothing = true
	case string(r.KeepUntil) == keepAll:
		keep.All = true
	case r.KeepUntil != nil:
		keep.Until = new(time.Time)
		if json.Unmarshal(r.KeepUntil, keep.Until) != nil {
			return keep, acl.Refuse(acl.InvalidJSON, `the member "keepUntil" must be an RFC 3339 time such as "2027-01-31T00:00:00Z", "now", or null to keep nothing`)
		}
	case r.KeepCheckpoint != nil:
		var text string
		_ = json.Unmarshal(r.KeepCheckpoint, &text) // anything but a string is refused as no checkpoint
		keep.Checkpoint = new(ledger.Tree)
		*keep.Checkpoint, err = ledger.ParseTree([]byte(text))
	}
	return keep, err
}
