package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ops"
)

type projectCmd struct {
	Create projectCreateCmd `cmd:"" changes:"" help:"Make a project and its first key."`
	List   projectListCmd   `cmd:"" help:"List projects, with their policies and next rotations."`
	Update projectUpdateCmd `cmd:"" changes:"" help:"Change a project's rotation policy or ledger mode."`
}

type projectCreateCmd struct {
	Name   string      `arg:"" help:"Lower-case letters, digits and hyphens. Its keys' ids start with it."`
	Policy policyFlags `embed:"" group:"policy"`
	Adopt  adoptFlags  `embed:""`
	targetFlags
	jsonFlag
}

func (*projectCreateCmd) Help() string {
	return example("project create newsroom --key-lifetime 90d --renew-before 14d")
}

func (c *projectCreateCmd) Run(ctx context.Context, con *console, o *opener) error {
	adoption, err := c.Adopt.read(con)
	if err != nil {
		return err
	}
	spec := project.Spec{Name: c.Name, Policy: keyring.PolicyChange(c.Policy), Adopt: adoption}
	if adoption != nil {
		return c.adopt(ctx, con, o, spec)
	}
	on, err := o.target(ctx)
	if err != nil {
		return err
	}
	made, err := ops.CreateProject.Do(ctx, on.Target, spec)
	if err != nil {
		return err
	}
	return printProject(con, made.Summary, c.JSON)
}

// adopt has no route, so that a private key never travels to a server.
func (c *projectCreateCmd) adopt(ctx context.Context, con *console, o *opener, spec project.Spec) error {
	if typed(o.call, "url") {
		return usagef("a server adopts no keys; in place of --url, name its store with --data-dir or --database-url")
	}
	in, err := o.instance(ctx)
	if err != nil {
		return err
	}
	p, err := in.Projects.Create(ctx, acl.Operator, spec)
	if err != nil {
		return err
	}
	noteAdoption(con, spec.Adopt, p.Ring)
	return printProject(con, p.Summary(time.Now()), c.JSON)
}

type projectListCmd struct {
	targetFlags
	jsonFlag
}

func (*projectListCmd) Help() string { return example("project list --json") }

func (c *projectListCmd) Run(ctx context.Context, con *console, on *target) error {
	list, err := allPages(ctx, ops.ListProjects, on.Target, ops.None{})
	if err != nil {
		return err
	}
	if c.JSON {
		return con.json(list)
	}
	return projectTable(con, list.Items...)
}

// The policy flags are outside their group here, so that only what is typed changes a policy.
type projectUpdateCmd struct {
	Name    string      `arg:"" optional:"" notempty:"" help:"The project. Default: ${project}."`
	Project string      `notempty:"" placeholder:"NAME" help:"Another way to name the project."`
	Policy  policyFlags `embed:""`
	targetFlags
	jsonFlag
}

func (*projectUpdateCmd) Help() string {
	return `What you leave out stays as it is. Keys that exist keep their windows.

Example:

    voidkeys project update void --publish-lead 12h`
}

func (c *projectUpdateCmd) Validate() error {
	switch {
	case c.Name != "" && c.Project != "" && c.Name != c.Project:
		return errors.New("two projects are named; give one")
	case c.Policy == policyFlags{}:
		return errors.New("nothing to change; give --key-lifetime, --renew-before, --publish-lead, --keys-max-age or --ledger-mode")
	}
	return nil
}

func (c *projectUpdateCmd) Run(ctx context.Context, con *console, on *target) error {
	name := cmp.Or(c.Name, c.Project, project.Default)
	p, err := ops.UpdateProject.Do(ctx, on.In(name), ops.ProjectChange{Policy: keyring.PolicyChange(c.Policy)})
	if err != nil {
		return err
	}
	return printProject(con, p, c.JSON)
}

func printProject(con *console, summary project.Summary, asJSON bool) error {
	con.warn(summary.Warning)
	if asJSON {
		return con.json(summary)
	}
	return projectTable(con, summary)
}

func projectTable(con *console, summaries ...project.Summary) error {
	header := []string{"PROJECT", "ACTIVE KEY", "NEXT ROTATION", "LIFETIME", "RENEW BEFORE", "LEAD", "MAX AGE", "LEDGER"}
	return con.table(header, rowsOf(summaries, func(s project.Summary) []string {
		var active string
		if s.Active != nil {
			active = *s.Active
		}
		p := s.Policy
		return []string{s.Name, active, stamp(s.NextRotation),
			p.KeyLifetime.String(), p.RenewBefore.String(), p.PublishLead.String(), p.KeysMaxAge.String(), p.Ledger.String()}
	}))
}
