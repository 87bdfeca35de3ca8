package main

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ops"
)

type signaturesCmd struct {
	Project string `default:"*" placeholder:"NAME" help:"The project, or '*' for all."`
	Actor   string `placeholder:"ID" help:"Only what the token or person with this id signed or published."`
	KeyID   string `name:"key-id" placeholder:"ID" help:"Only what this key signed."`
	SHA256  string `name:"sha256" placeholder:"HEX" help:"Only the snapshot with this SHA-256, or its first 12 digits or more."`
	Since   moment `placeholder:"TIME" help:"Only signatures since a time, a date, or a duration ago."`
	Until   moment `placeholder:"TIME" help:"Only signatures up to a time, a date, or a duration ago."`
	pageFlags
	targetFlags
	jsonFlag
}

func (*signaturesCmd) Help() string { return example(`signatures --actor "$TOKEN_ID" --since 7d`) }

func (c *signaturesCmd) Run(ctx context.Context, con *console, on *target) error {
	filter := ledger.Filter{Actor: c.Actor, KeyID: c.KeyID, SHA256: c.SHA256, Since: c.Since.ago(), Until: c.Until.ago()}
	list, err := ops.ListSignatures.Do(ctx, on.In(c.Project), pageOf(filter, c.pageFlags))
	if err != nil {
		return err
	}
	if len(list.Items) == 0 && !c.JSON {
		defer con.note("No signature matches. A filter takes a whole id, as an unfiltered list shows it, or the start of a hash.")
	}
	header := []string{"INDEX", "TIME", "PROJECT", "KEY", "ACTOR", "SHA-256", "STANDING"}
	return printList(con, c.JSON, "signatures", list, header, func(s ledger.Listed) []string {
		actor := s.Actor
		if s.ActorName != "" {
			actor += " (" + s.ActorName + ")"
		}
		return []string{number(s.Index), s.At, s.Project, s.KeyID, actor, s.SHA256, string(s.Standing)}
	})
}
