package api

import (
	"net/http"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store"
)

const policyUsage = `"policy" with any of keyLifetime, renewBefore, publishLead and keysMaxAge, each a duration such as "30d", ` +
	`and ledger, which is "require" or "off"`

func listProjects(c *call) error {
	page, err := c.readPage(nil)
	if err != nil {
		return err
	}
	return c.ok(c.backend.Projects.List(c.ctx(), c.caller, page))
}

func createProject(c *call) error {
	var spec project.Spec
	if err := c.readJSON(adminBody, &spec, `send {"name":"…"}, and if wanted `+policyUsage); err != nil {
		return err
	}
	p, err := c.backend.Projects.Create(c.ctx(), c.caller, spec)
	if err != nil {
		return err
	}
	c.header().Set("Location", "/api/projects/"+p.Name())
	return c.reply(http.StatusCreated, p.Summary(c.backend.View.Now()))
}

func getProject(c *call) error {
	p, err := c.backend.Projects.Get(c.ctx(), c.caller, c.project)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, p.Summary(c.backend.View.Now()))
}

func updateProject(c *call) error {
	spec := project.Spec{Name: c.project}
	if err := c.readJSON(adminBody, &spec, `send an object that holds `+policyUsage); err != nil {
		return err
	}
	if spec.Name != c.project {
		return acl.Refuse(acl.InvalidRequest, "a project cannot be renamed, since its key ids carry its name; leave name out")
	}
	p, err := c.backend.Projects.Update(c.ctx(), c.caller, c.project, spec.Policy)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, p.Summary(c.backend.View.Now()))
}

func listAudit(c *call) error {
	var filter store.AuditFilter
	page, err := c.readPage(params{"actor": &filter.Actor, "action": &filter.Action, "subject": &filter.Subject, "since": &filter.Since})
	if err != nil {
		return err
	}
	if err := c.requireProject(); err != nil {
		return err
	}
	return c.ok(c.backend.Store.ListAudit(c.ctx(), c.caller, c.project, filter, page))
}
