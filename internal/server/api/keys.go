package api

import (
	"net/http"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/signer/live"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

func getKeys(c *call) error {
	published, err := c.published()
	if err != nil {
		return err
	}
	return c.sendCached(published.Keys, published.CacheControl)
}

func getJWKS(c *call) error {
	published, err := c.published()
	if err != nil {
		return err
	}
	return c.sendCached(published.JWKS, published.CacheControl)
}

func (c *call) published() (*live.Published, error) {
	p, err := c.backend.View.Project(c.ctx(), c.project)
	if err != nil {
		return nil, err
	}
	return p.Published(c.backend.View.Now()), nil
}

// choice is a boolean that may not be null, as it is when a script's variable is unset.
type choice bool

func (c *choice) UnmarshalJSON(text []byte) error {
	if string(text) != "true" && string(text) != "false" {
		return acl.Refuse(acl.InvalidJSON, "ifDue, now, dryRun and report must each be true or false, or be left out")
	}
	*c = string(text) == "true"
	return nil
}

func rotateKeys(c *call) error {
	var request struct {
		IfDue  choice `json:"ifDue"`
		Now    choice `json:"now"`
		Report choice `json:"report"`
	}
	// An empty body is refused too: a job that lost its {"ifDue":true} would rotate on every run.
	const usage = `send {} to rotate with notice, {"ifDue":true} for the scheduled check, or {"now":true} for no notice`
	if err := c.readJSON(adminBody, &request, usage); err != nil {
		return err
	}
	mode := project.WithNotice
	switch {
	case bool(request.IfDue && request.Now):
		return acl.Refuse(acl.InvalidRequest, "ifDue and now exclude each other; %s", usage)
	case bool(request.IfDue):
		mode = project.IfDue
	case bool(request.Now):
		mode = project.Now
	}
	result, err := c.backend.Projects.Rotate(c.ctx(), c.caller, c.project, mode)
	if request.Report {
		return c.replyReport(result, err)
	}
	return c.replyKeyList(result, err)
}

func rotateAllDue(c *call) error {
	if err := c.readOptionalJSON(&struct{}{}, actionUsage); err != nil {
		return err
	}
	results, err := c.backend.Projects.RotateAllDue(c.ctx(), c.caller)
	if err != nil {
		first := acl.RefusalOf(err)
		return acl.Refuse(first.Code, "the due check failed for at least one project: %s", first.Detail).Because(err)
	}
	return c.reply(http.StatusOK, db.List[project.Report]{Items: project.Reports(results, detailOf)})
}

func getKeyReport(c *call) error {
	if err := c.readQuery(nil); err != nil {
		return err
	}
	return c.replyReport(c.backend.Projects.Inspect(c.ctx(), c.caller, c.project))
}

func (c *call) replyReport(result project.Result, err error) error {
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, result.Report(detailOf))
}

func (c *call) replyKeyList(result project.Result, err error) error {
	if err != nil {
		return err
	}
	return c.sendUncached(contentJSON, result.Project.KeyList(c.backend.View.Now()).JSON(), nil)
}
