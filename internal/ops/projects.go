package ops

import (
	"context"
	"net/http"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

const policyUsage = `"policy" with any of keyLifetime, renewBefore, publishLead and keysMaxAge, each a duration such as "30d", ` +
	`and ledger, which is "require" or "off"`

// ListProjects lists the projects that the caller reaches.
var ListProjects = declare(Declaration{
	Name: "listProjects", Method: "GET", Path: "/api/projects", Scope: acl.Admin,
}, func(ctx context.Context, c *Call, in Listing[None]) (db.List[project.Summary], error) {
	return c.Projects.List(ctx, c.Caller, in.Page)
})

// NewProject is a project that was just made.
type NewProject struct{ project.Summary }

// Location is the last part of the project's path.
func (p NewProject) Location() string { return p.Name }

// CreateProject makes a project and its first key.
var CreateProject = declare(Declaration{
	Name: "createProject", Method: "POST", Path: "/api/projects", Scope: acl.Admin, AllProjects: true,
	Usage: `send {"name":"…"}, and if wanted ` + policyUsage, Status: http.StatusCreated,
}, func(ctx context.Context, c *Call, in project.Spec) (NewProject, error) {
	summary, err := c.summary(c.Projects.Create(ctx, c.Caller, in))
	return NewProject{summary}, err
})

// GetProject returns a project's policy and next rotation.
var GetProject = declare(Declaration{
	Name: "getProject", Method: "GET", Path: inProject, Scope: acl.Admin,
}, func(ctx context.Context, c *Call, _ None) (project.Summary, error) {
	return c.summary(c.Projects.Get(ctx, c.Caller, c.Project))
})

// ProjectChange is the input of UpdateProject.
type ProjectChange struct {
	Name   *string              `json:"name"` // only the project's own
	Policy keyring.PolicyChange `json:"policy"`
}

// UpdateProject changes a project's policy.
var UpdateProject = declare(Declaration{
	Name: "updateProject", Method: "PATCH", Path: inProject, Scope: acl.Admin, Usage: `send an object that holds ` + policyUsage,
}, func(ctx context.Context, c *Call, in ProjectChange) (project.Summary, error) {
	if in.Name != nil && *in.Name != c.Project {
		return project.Summary{}, acl.Refuse(acl.InvalidRequest, "a project cannot be renamed, since its key ids carry its name; leave name out")
	}
	return c.summary(c.Projects.Update(ctx, c.Caller, c.Project, in.Policy))
})

func (c *Call) summary(p project.Project, err error) (project.Summary, error) {
	if err != nil {
		return project.Summary{}, err
	}
	return p.Summary(c.Store.Now()), nil
}

// ListAudit lists who changed what.
var ListAudit = declare(Declaration{
	Name: "listAudit", Method: "GET", Path: inProject + "/audit", OwnPath: "/api/audit", Scope: acl.Read,
}, func(ctx context.Context, c *Call, in Listing[store.AuditFilter]) (db.List[store.Record], error) {
	if err := c.RequireProject(ctx); err != nil {
		return db.List[store.Record]{}, err
	}
	return c.Store.ListAudit(ctx, c.Caller, c.Project, in.Filter, in.Page)
})
