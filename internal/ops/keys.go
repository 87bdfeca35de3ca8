package ops

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// KeyResult is a project's keys and what an operation did to them. After a dry run it has only the Preview.
type KeyResult struct {
	project.Report
	*project.Preview
	listOnly bool // no report was asked for
}

// Body is the part of the result that the API sends.
func (r KeyResult) Body() any {
	switch {
	case r.Preview != nil:
		return r.Preview
	case r.listOnly:
		return r.KeyList.JSON()
	}
	return r.Report
}

func (r KeyResult) lacks() string {
	if r.Preview == nil && r.Project.Name == "" {
		return "project"
	}
	return ""
}

// GetKeys returns the public key list. A server has it ready in memory, and does not run this.
var GetKeys = declare(Declaration{
	Name: "getKeys", Method: "GET", Path: inProject + "/keys", DefaultPath: "/api/keys", Scope: Open,
}, func(ctx context.Context, c *Call, _ None) (wire.KeyList, error) {
	p, err := c.Projects.Get(ctx, acl.System, c.Project)
	if err != nil {
		return wire.KeyList{}, err
	}
	return p.KeyList(c.Store.Now()), nil
})

// GetKeyReport returns a project's keys with their states.
var GetKeyReport = declare(Declaration{
	Name: "getKeyReport", Method: "GET", Path: inProject + "/keys/report", Scope: acl.Read,
}, func(ctx context.Context, c *Call, _ None) (KeyResult, error) {
	result, err := c.Projects.Inspect(ctx, c.Caller, c.Project)
	if err != nil {
		return KeyResult{}, err
	}
	return KeyResult{Report: result.Report(c.explain)}, nil
})

// Rotation is the input of RotateKeys. With neither IfDue nor Now, receivers get their notice.
type Rotation struct {
	IfDue  bool `json:"ifDue"`
	Now    bool `json:"now"`
	Report bool `json:"report"` // without it, the API sends only the key list
}

const rotateUsage = `send {} to rotate with notice, {"ifDue":true} for the scheduled check, or {"now":true} for no notice`

// RotateKeys hands signing over to a new key. Its body is not optional, since a job that lost its
// {"ifDue":true} would rotate on every run.
var RotateKeys = declare(Declaration{
	Name: "rotateKeys", Method: "POST", Path: inProject + "/keys/rotate", Scope: acl.Rotate, Usage: rotateUsage,
}, func(ctx context.Context, c *Call, in Rotation) (KeyResult, error) {
	mode := project.WithNotice
	switch {
	case in.IfDue && in.Now:
		return KeyResult{}, acl.Refuse(acl.InvalidRequest, "ifDue and now exclude each other; %s", rotateUsage)
	case in.IfDue:
		mode = project.IfDue
	case in.Now:
		mode = project.Now
	}
	result, err := c.Projects.Rotate(ctx, c.Caller, c.Project, mode)
	if err != nil {
		return KeyResult{}, err
	}
	return KeyResult{Report: result.Report(c.explain), listOnly: !in.Report}, nil
})

// DueReports has a report for each project that a due check covered.
type DueReports db.List[project.Report]

func (r DueReports) lacks() string {
	if len(r.Items) == 0 {
		return "project"
	}
	return ""
}

// RotateAllDue runs the due check on every project that the caller reaches. On a store, an error comes
// with the reports of the projects that did not fail.
var RotateAllDue = declare(Declaration{
	Name: "rotateAllDue", Method: "POST", Path: "/api/rotate-due", Scope: acl.Rotate,
}, func(ctx context.Context, c *Call, _ None) (DueReports, error) {
	results, err := c.Projects.RotateAllDue(ctx, c.Caller)
	if err != nil && c.Caller.IsToken() {
		err = acl.Refuse(acl.RefusalOf(err).Code, "the due check failed for at least one project: %s", c.explain(err)).Because(err)
	}
	return DueReports{Items: project.Reports(results, c.explain)}, err
})
