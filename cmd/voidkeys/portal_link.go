package main

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/ops"
)

type portalLinkCmd struct {
	TenantID  string      `required:"" placeholder:"ID" help:"The tenant."`
	Scope     []acl.Scope `required:"" placeholder:"SCOPE" help:"read to look, endpoints to make changes, or both."`
	ReturnURL string      `name:"return-url" placeholder:"URL" help:"A page of yours, to which the portal links back."`
	remoteFlags
	jsonFlag
}

func (*portalLinkCmd) Help() string {
	return "The link works once, within five minutes. The session that it starts ends with your token.\n\n" +
		example("portal-link --tenant-id acme --scope read,endpoints")
}

func (c *portalLinkCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	link, err := ops.CreatePortalLink.Do(ctx, on, token.LinkSpec{TenantID: c.TenantID, Scopes: trimmed(c.Scope), ReturnURL: c.ReturnURL})
	if err != nil {
		return err
	}
	return con.result(c.JSON, link, "%s", link.URL)
}
