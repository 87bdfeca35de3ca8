package restore

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/recovery/report"
	"github.com/voidkeys/voidkeys/internal/store"
)

func (r *run) writeReport() error {
	r.reportSources()
	for _, p := range r.Projects {
		r.reportProject(p)
	}
	r.reportLosses()
	suspension, err := store.ReadSuspension(r.change.Tx)
	if r.Current && !r.current() {
		r.Report.Warn("--current does not hold, since something is known to be missing, so the store is suspended.")
	}
	place := "the --ledger-mirror that they had"
	if tree := r.Ledger.MirrorTree; tree == nil || r.Ledger.Size < tree.N {
		place = `a new place as --ledger-mirror, which "voidkeys ledger export PLACE" begins`
	}
	r.Report.Then("Stop every server of the old database, and start them on this one with %s.", place)
	if suspension.Active() {
		r.Report.Then(`Tokens are suspended and endpoints are held. Repeat each revocation, withdrawal and deletion made since %s, `+
			`then run "voidkeys resume".`, report.Time(r.changesUntil()))
	}
	r.Report.Then(`Give each witness the ledger's new name and key, save a new checkpoint, and make a new backup with "voidkeys backup".`)
	return err
}

func (r *run) reportSources() {
	const rows = "Projects, keys, tokens, endpoints and the audit log"
	if r.rows.Taken {
		r.Report.Did("%s, as the mirror had them at %s.", rows, report.Time(r.rows.Saved.At))
	} else {
		r.Report.Did("%s, as the backup had them at %s.", rows, report.Time(r.Backup.CreatedAt))
	}
	if r.From != nil {
		r.Report.Did("Events and deliveries, as the backup had them at %s.", report.Time(r.Backup.CreatedAt))
		if r.erased > 0 {
			r.Report.Did("The erasures of events in the audit log, which stay in force: %d.", r.erased)
		}
	}
	r.Report.Did("The ledger's %d entries, %d of them from the mirror. It goes on under a new name and key, to which the old key signs over: %s",
		r.Ledger.Size, r.Ledger.Mirrored, r.Ledger.Key)
	switch {
	case r.rows.Flaw != nil && r.behind():
		r.Report.Warn("The mirror is damaged: %s.", oneLine(r.rows.Flaw))
	case r.rows.Flaw != nil:
		r.Report.Warn("The mirror is damaged, though no change that it recorded is missing: %s.", oneLine(r.rows.Flaw))
	case r.Mirror != nil && r.rows.Saved == nil:
		r.Report.Warn("The mirror holds no copy of the store, so only its entries and key lists were used.")
	}
}

func oneLine(err error) string { return strings.ReplaceAll(err.Error(), "\n", "; ") }

func (r *run) reportProject(p project.Restored) {
	name := p.Project.Name()
	if p.Remade {
		r.Report.Did("Project %s, from its key list alone, with the default policy.", name)
	}
	for _, change := range p.Changes {
		if text := describe(change); text != "" {
			r.Report.Did("Project %s: key %s %s.", name, change.Key.ID, text)
		}
	}
	if len(p.Lists) > 0 && p.Added == 0 && len(p.Disputes) == 0 && !p.Stale {
		r.Report.Did("Project %s already agrees with %s.", name, p.Lists[0].Source)
	}
	if p.Stale && !r.vouched() {
		r.Report.Warn("Each key list of project %s is older than the backup, so a key that was revoked since is trusted again.", name)
	}
	ReportDisputes(&r.Report, p)
}

// ReportDisputes names each key of a project to which a list gives another tree, and the command that would take the list's.
func ReportDisputes(r *report.Report, p project.Restored) {
	for _, d := range p.Disputes {
		reportDispute(r, p.Project.Name(), p.Lists[d.List].Source, d)
	}
}

func describe(c keyring.Change) string {
	switch c.Kind {
	case keyring.Imported:
		return "is known only from a list, so it verifies and cannot sign"
	case keyring.Withdrawn:
		return "is revoked, as a list says"
	case keyring.KeptChanged:
		return "keeps " + project.DescribeKeeping(c.Key.Keeping)
	case keyring.Created:
		return "is new, since no other could sign, and receivers must fetch the key list again"
	}
	return ""
}

func reportDispute(r *report.Report, name, source string, d keyring.Dispute) {
	keeps := func(tree *keyring.Kept) string {
		if tree == nil {
			return "nothing"
		}
		return fmt.Sprintf("the ledger's first %d entries", tree.Size)
	}
	r.Warn("Key %s of project %s keeps %s, but by %s it keeps %s. Nothing shows which is newer, so the first stays.",
		d.KeyID, name, keeps(d.Stays), source, keeps(d.Listed))
	flag, verb := "--keep-nothing", "widen"
	if d.Listed != nil {
		flag = "--keep-until " + d.Listed.Until.UTC().Format(time.RFC3339Nano)
	}
	if d.Narrower() {
		verb = "narrow"
	}
	r.Then(`If %s is the newer, %s the tree before you resume: voidkeys revoke %s --project %s %s`, source, verb, d.KeyID, name, flag)
}

func (r *run) reportLosses() {
	now := r.change.At
	if !r.current() {
		r.Report.LoseBetween(r.lostChanges(), r.changesUntil(), now)
		r.Report.LoseBetween("The entries of any signatures made", r.entriesUntil(), now)
	}
	switch {
	case r.From == nil:
		r.Report.Lose("Every event, delivery and cosignature, since only a backup has those.")
	case !r.current() || r.rows.Taken && r.rows.Saved.Serial > r.Backup.Serial || r.Ledger.Mirrored > 0:
		r.Report.LoseBetween("Any events published, and all knowledge of what was delivered,", r.Backup.CreatedAt, now)
	}
	if r.From != nil && !r.rows.Taken && !r.current() {
		r.Report.Lose("Any erasure of an event since the backup. Erase those events again before you resume.")
	}
	for _, name := range r.unlisted() {
		r.Report.Lose("Any keys that project %s made since, and its revocations: it had no key list, so keys revoked since are trusted again.", name)
	}
	if r.Mirror != nil && r.behind() && slices.ContainsFunc(r.Projects, lacksRecordedList) {
		r.Report.Lose(`Any project made since that has no entry, as when its ledger is off. If the mirror's keys/ has a list for one, ` +
			`run "voidkeys project create NAME --adopt-keys LIST --accept-loss".`)
	}
	if !r.vouched() && slices.ContainsFunc(r.Projects, lacksRecordedList) {
		r.Report.Lose("Any withdrawals since that a key list does not show: those of a key that keeps nothing, or has too many to list.")
	}
	if r.Ledger.Replaced {
		r.Report.Lose("The entries that only the backup had, since its ledger differed from the mirror's.")
	}
	if r.Ledger.Damage != nil {
		r.Report.Lose("Any entries after the first %d: %s.", r.Ledger.Size, oneLine(r.Ledger.Damage))
	}
	for _, u := range r.Unprovable {
		r.Report.Warn("The %s.", u)
	}
}

func lacksRecordedList(p project.Restored) bool {
	return len(p.Lists) == 0 || slices.ContainsFunc(p.Lists, func(list project.Published) bool { return list.Source != recordedSource })
}

func (r *run) lostChanges() string {
	const what = "changes to projects, keys, tokens and endpoints"
	switch ahead := r.Ledger.Ahead; {
	case ahead != nil:
		return fmt.Sprintf("Audit records %d to %d. Apart from what the key lists show, all %s made", ahead.First.Seq, ahead.Last.Seq, what)
	case r.behind():
		return "Some of the " + what + " made"
	}
	return "Any " + what + " made"
}
