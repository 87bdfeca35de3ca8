package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/ops"
	"github.com/voidkeys/voidkeys/internal/store"
)

type auditCmd struct {
	List   auditListCmd   `cmd:"" help:"List who changed what, newest first."`
	Verify auditVerifyCmd `cmd:"" help:"Check that no record is altered, missing or undone."`
}

type auditListCmd struct {
	Project string `default:"*" placeholder:"NAME" help:"The project, or '*' for all."`
	Actor   string `placeholder:"ID" help:"Only what the token or person with this id, cli or system did."`
	Action  string `placeholder:"ACTION" help:"Only this action, such as key.revoked."`
	Subject string `placeholder:"ID" help:"Only what happened to this key, token, endpoint or project."`
	Since   moment `placeholder:"TIME" help:"Only records since a time, a date, or a duration ago."`
	pageFlags
	targetFlags
	jsonFlag
}

func (*auditListCmd) Help() string { return example("audit list --since 7d --action key.revoked") }

func (c *auditListCmd) Run(ctx context.Context, con *console, on *target) error {
	filter := store.AuditFilter{Actor: c.Actor, Action: c.Action, Subject: c.Subject, Since: c.Since.ago()}
	list, err := ops.ListAudit.Do(ctx, on.In(c.Project), pageOf(filter, c.pageFlags))
	if err != nil {
		return err
	}
	if len(list.Items) == 0 && !c.JSON {
		defer con.note("No record matches. A filter takes a whole id or action, as an unfiltered list shows it.")
	}
	header := []string{"SEQ", "TIME", "PROJECT", "ACTOR", "ACTION", "SUBJECT", "ORIGIN", "DETAIL"}
	return printList(con, c.JSON, "records", list, header, func(r store.Record) []string {
		actor := r.Actor
		if acl.IsPerson(actor) {
			actor += " (" + r.ActorName + ")"
		}
		return []string{number(r.Seq), stamp(r.At), r.Project, actor, r.Action, r.Subject, cmp.Or(r.Origin.String(), "-"), describeDetail(r.Detail)}
	})
}

// describeDetail leaves the sizes and hashes of what a key keeps to --json, if the record says it in words.
func describeDetail(detail store.Detail) string {
	if keeps, said := detail["keeps"]; said {
		return "keeps " + keeps
	}
	var members []string
	for _, name := range slices.Sorted(maps.Keys(detail)) {
		members = append(members, fmt.Sprintf("%s=%q", name, detail[name]))
	}
	return strings.Join(members, " ")
}

type auditVerifyCmd struct {
	JSON   bool       `help:"Print the number of records and the head as JSON."`
	Mirror mirrorFlag `embed:"" group:"ledger"`
}

func (*auditVerifyCmd) Help() string {
	return `Makes the checks of a starting server too: the chain must hold every record that the ledger knows of, and each revocation in it must be in force. ` +
		`Only --ledger-mirror can show that the whole database was put back.

Example:

    voidkeys audit verify`
}

func (c *auditVerifyCmd) Run(ctx context.Context, con *console, in *instance.Instance) error {
	place, err := c.Mirror.place(ctx)
	if err != nil {
		return err
	}
	chain, err := in.Store.VerifyAudit(ctx, acl.Operator)
	if err != nil {
		return err
	}
	unusable, err := in.CheckPast(ctx, place)
	if err != nil {
		return err
	}
	if err := in.ProjectDamage(ctx); err != nil {
		return err
	}
	if damage := in.Ledger.Damage(); damage != nil {
		return fmt.Errorf("the audit chain is unbroken, but the ledger cannot show that none of it was cut off: %w", damage)
	}
	if unusable != nil {
		con.note("Warning: the store was not compared with its mirror: %v.", unusable)
	}
	if chain.BrokenBefore != 0 {
		return con.result(c.JSON, chain, "The audit chain is intact since record %d, a restore that accepted a break before it: %d records, head %s.",
			chain.BrokenBefore, chain.Records, chain.Head)
	}
	return con.result(c.JSON, chain, "The audit chain is intact: %d records, head %s.", chain.Records, chain.Head)
}
