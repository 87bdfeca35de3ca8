package repair

import (
	"cmp"
	"fmt"
	"time"

	"github.com/voidkeys/voidkeys/internal/recovery/report"
	"github.com/voidkeys/voidkeys/internal/recovery/restore"
)

// facts is what the operator needs to know to agree to a new name.
func (r *run) facts() []string {
	p := r.plan
	facts := []string{
		fmt.Sprintf("Found: %v.", p.Damage),
		fmt.Sprintf("The ledger will have %d entries, of which %d are appended again. %d are known to be lost.", p.Size, p.Moved, p.Lost),
		fmt.Sprintf("Signatures made between %s and %s may have no entry, so it takes a new name.", report.Time(p.LostFrom), report.Time(p.LostUntil)),
	}
	if p.Rewound {
		facts = append(facts, `A revocation may be lost too, so tokens are suspended and endpoints held until "voidkeys resume".`)
	}
	if r.Mirror == nil {
		facts = append(facts, "If there is a mirror, stop and give it as --ledger: it may have what is lost.")
	}
	return facts
}

func (r *run) report() (result report.Report, err error) {
	r.reportLedger(&result)
	if r.plan.Rewound {
		r.reportChanges(&result)
	}
	err = cmp.Or(r.reportKept(&result), r.reportMirror(&result))
	if r.plan.Rewound {
		result.Then(`Revoke again whatever was revoked in the time that is lost, then run "voidkeys resume". Until then no token signs and no endpoint is sent to.`)
	}
	if r.plan.Renames {
		result.Then(`Give each witness the new name and key, which "voidkeys ledger show" prints, and save a new checkpoint.`)
	}
	return result, err
}

func (r *run) reportLedger(result *report.Report) {
	p := r.plan
	switch {
	case !p.Needed():
		result.Did("The ledger %s is whole, with %d entries, so nothing was changed.", r.name, p.Size)
	case p.Renames:
		result.Did("The ledger has %d entries, and goes on as %s. Running servers follow it.", p.Size, r.name)
	default:
		result.Did("The ledger %s is whole again, with all of its %d entries, and keeps its name.", r.name, p.Size)
	}
	if !p.Needed() && r.Mirror == nil {
		result.Warn("With no mirror, only a running server can show that the last entries were lost. If they were, give --ledger or --lost-since.")
	}
	if p.Moved > 0 {
		result.Did("The ledger had grown in two ways from entry %d on. Signatures appended again after the mirror's: %d.", p.Cut, p.Moved)
	}
	if p.ListsMended > 0 {
		result.Did("Stored key lists taken from the mirror: %d.", p.ListsMended)
	}
	if p.ListsLost > 0 {
		result.Lose("Stored key lists that entries name: %d. The lists that are published do not depend on them.", p.ListsLost)
	}
	if p.Lost > 0 {
		result.LoseBetween(fmt.Sprintf("%d of the entries recorded", p.Lost), p.LostFrom, p.LostUntil)
	}
	if p.Rewound || p.Renames && p.Lost == 0 {
		result.LoseBetween("Any other entries recorded", p.LostFrom, p.LostUntil)
	}
}

func (r *run) reportChanges(result *report.Report) {
	ch := r.changes
	for _, flaw := range ch.flaws {
		result.Warn("Not all of the mirror's changes could be applied: %v.", flaw)
	}
	for _, p := range ch.merged {
		restore.ReportDisputes(result, p)
	}
	switch {
	case ch.forked:
		result.Did("The store and the mirror each had changes that the other lacked. The mirror's keys, revocations, withdrawals and " +
			"deleted endpoints were applied, and endpoints that it had changed were paused.")
		for _, record := range ch.records {
			result.Lose("The audit record of %s for %.80q in %.64q, at %s.", record.Action, record.Subject, record.Project, report.Time(record.At))
		}
		result.Then("Make again those of the lost records that are not revocations, withdrawals or deletions.")
	case len(ch.records) > 0:
		result.Did("The mirror's changes were applied, up to %s: %d audit records.", report.Time(ch.saved.At), len(ch.records))
	}
	result.LoseBetween("Any other changes made, and events accepted,", r.plan.LostFrom, r.plan.LostUntil)
}

func (r *run) reportKept(result *report.Report) error {
	for _, id := range r.widened {
		result.Warn("Key %s withdraws an actor's signatures from entry %d on, which is earlier than it did, since entries have moved.", id, r.plan.Cut)
	}
	for _, k := range r.kept {
		held, err := r.plan.Extends(k.Tree)
		if err != nil {
			return err
		}
		if !held {
			result.Warn("Key %s of project %s keeps a tree of %d entries that the ledger lacks, so no receipt for it can be given.", k.KeyID, k.Project, k.Tree.N)
			result.Then(`Have it keep the same signatures in this ledger: "voidkeys revoke %s --project %s --keep-until %s".`,
				k.KeyID, k.Project, k.Until.UTC().Format(time.RFC3339Nano))
		}
	}
	return nil
}

func (r *run) reportMirror(result *report.Report) error {
	tree, current := r.plan.MirrorTree()
	if r.plan.Renames && r.Mirror == nil {
		result.Then("If servers have a mirror and say that they cannot keep it, give them a new place as --ledger-mirror, and keep the old one.")
	}
	if !current {
		return nil
	}
	extends, err := r.plan.Extends(tree)
	if err == nil && !extends {
		result.Then("Give servers a new place as --ledger-mirror. The mirror has lost entries too, and cannot go on.")
	}
	return err
}
