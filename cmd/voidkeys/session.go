package main

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/session"
	"github.com/voidkeys/voidkeys/internal/ops"
)

type sessionCmd struct {
	List sessionListCmd `cmd:"" help:"List who is signed in."`
	End  sessionEndCmd  `cmd:"" changes:"" urgent:"" help:"Sign someone out, on every replica."`
}

type sessionListCmd struct {
	Project string `default:"*" placeholder:"NAME" help:"The project, or '*' for all."`
	Actor   string `placeholder:"ID" help:"Only the sessions of the token or the person with this id or name."`
	targetFlags
	jsonFlag
}

func (*sessionListCmd) Help() string { return example("session list --actor ada@example.com") }

func (c *sessionListCmd) Run(ctx context.Context, con *console, on *target) error {
	if err := requireProject(ctx, on, c.Project); err != nil {
		return err
	}
	list, err := allPages(ctx, ops.ListSessions, on.Target, session.Filter{Project: tokensOf(c.Project).Project, Actor: c.Actor})
	if err != nil {
		return err
	}
	header := []string{"ID", "KIND", "ACTOR", "ROLES", "STARTED", "EXPIRES", "NAME"}
	return printList(con, c.JSON, "sessions", list, header, func(s session.Session) []string {
		return []string{s.ID, string(s.Kind), s.Actor, acl.JoinRoles(s.Roles), stamp(s.StartedAt), stamp(s.ExpiresAt), s.Name}
	})
}

type sessionEndCmd struct {
	ID string `arg:"" help:"The session's id, from \"session list\"."`
	targetFlags
	jsonFlag
}

func (*sessionEndCmd) Help() string {
	return `Its holder can sign in again. To prevent that, revoke the token, or take the person out of their groups at the provider.

Example:

    voidkeys session end ses_3f9a1c0b7d5e42688a1b2c3d4e5f6071`
}

func (c *sessionEndCmd) Run(ctx context.Context, con *console, on *target) error {
	ended, err := ops.EndSession.Do(ctx, on.Target, ops.One{ID: c.ID})
	if err != nil {
		return err
	}
	return con.result(c.JSON, ended, "Ended %s (%s).", ended.ID, ended.Name)
}
