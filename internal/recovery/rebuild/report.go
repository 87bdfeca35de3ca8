package rebuild

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/recovery/report"
	"github.com/voidkeys/voidkeys/internal/store"
)

// What the record of a rebuild says, from which the end of its report can be made again.
const (
	detailRoot      = "ledgerRoot"
	detailNewKey    = "ledgerKey"
	detailOldKeys   = "oldLedgerKeys"
	detailTheft     = "theft"
	detailEndpoints = "endpoints" // absent without the old wrapping key
)

func (p *Plan) detail(adopted ledger.Info) store.Detail {
	detail := store.Detail{
		"ledgerName": adopted.Name, "ledgerSize": strconv.FormatInt(adopted.Size, 10), detailRoot: p.Tree.Hash.String(),
		detailNewKey: adopted.Key, detailOldKeys: strings.Join(p.Ledger.Keys(), " "), detailTheft: strconv.FormatBool(p.Theft()),
		project.DetailAuditCarried: strconv.FormatBool(p.old != nil && p.old.whole),
	}
	if p.old != nil {
		detail[detailEndpoints] = strconv.Itoa(len(p.old.endpoints))
	}
	var declined []string
	for _, l := range p.later {
		if l.Declined {
			declined = append(declined, l.KeyID)
		}
	}
	if len(declined) > 0 {
		detail["declined"] = strings.Join(declined, " ")
	}
	report.NoteLostEntries(detail, p.LastAt, time.Time{})
	return detail
}

// Doubtful returns what the operator must agree to, since nothing vouches for it.
func (p *Plan) Doubtful() (facts []string) {
	for _, l := range p.later {
		if !l.Declined {
			facts = append(facts, fmt.Sprintf("After the checkpoint, says the mirror, %s.", l))
		}
	}
	if len(facts) > 0 {
		facts = append(facts, "These only take trust away, but a thief may have made them to void the archive. To leave one out, add --decline KEY_ID.")
	}
	return append(facts, p.unvouchedLists()...)
}

func (p *Plan) unvouchedLists() (facts []string) {
	for _, name := range p.unvouched {
		facts = append(facts, fmt.Sprintf("The key list of project %s is only the mirror's word. Compare it with a copy of your own.", name))
	}
	if p.namesNoList {
		facts = append(facts, "The checkpoint names no key list, so a project that has no entry, as when its ledger was off, "+
			"is rebuilt only with --keys PROJECT=FILE. The mirror's keys/ shows which there were.")
	}
	return facts
}

// Warn adds a warning to the report, once.
func (p *Plan) Warn(format string, args ...any) {
	if !slices.Contains(p.report.Warnings, fmt.Sprintf(format, args...)) {
		p.report.Warn(format, args...)
	}
}

// describe says what became of a project.
func (p *Plan) describe(s project.Salvage, made project.Project) {
	fresh := made.Ring.Keys[len(made.Ring.Keys)-1]
	p.report.Did("Project %s, with every public key. It signs with the fresh key %s.", s.Name, fresh.ID)
	for _, k := range s.Keys {
		is, _ := made.Ring.Find(k.Was.ID)
		switch {
		case k.Reason != "":
			p.report.Did("  Revoked %s, which keeps %s.", is.ID, project.DescribeKeeping(is.Keeping))
		case !k.Revoked() && p.Theft():
			p.report.Warn("Key %s stays trusted, since it ended long before the checkpoint. Revoke it if the thief could also open a backup of its time.", is.ID)
		}
	}
	if !slices.ContainsFunc(s.Keys, func(k project.SalvagedKey) bool { return k.Reason != laterKeyReason }) {
		p.report.Warn("The checkpoint vouches for no key of project %s. If you did not make that project, the thief did.", s.Name)
	}
	if p.Theft() && p.old != nil && p.old.policies[s.Name].Ledger != s.Policy.Ledger {
		p.report.Lose("What project %s signed while its ledger was off, with keys that are revoked now. Its ledger is on.", s.Name)
	}
}

func (p *Plan) describeLater() {
	for _, l := range p.later {
		verdict := "Applied"
		if l.Declined {
			verdict = "Declined"
		}
		p.report.Warn("%s, from after the checkpoint: %s.", verdict, l)
	}
	p.report.Warnings = append(p.report.Warnings, p.unvouchedLists()...)
}

// conclude adds what is lost in any rebuild, and what to do next.
func conclude(r *report.Report, detail store.Detail, at time.Time) {
	from, _ := time.Parse(time.RFC3339, detail[store.DetailLostFrom])
	if detail[detailTheft] == "true" {
		r.LoseBetween("Every signature, honest or not, and every change that is not named above, made", from, at)
		r.Lose("Signatures that have no entry, as when a ledger was off, by the keys that are revoked now.")
		r.Then("Stop the old servers, and end their access to the old wrapping key, the database and the mirror.")
	} else {
		r.LoseBetween("The entry of any signature, and any key, revocation or withdrawal, made", from, at)
		r.Then("Send the old servers no more work, since what they sign has no entry here, and stop them once new ones answer.")
	}
	r.Lose("Every private key, token and event, with the deliveries that were waiting.")
	r.Then("Start servers on this store with a new, empty --ledger-mirror, and keep the old mirror as evidence.")
	r.Then("Have receivers fetch the key lists again. Until they do, they refuse the fresh keys and know of no new revocation.")
	r.Then(`Tell whoever pinned the ledger's key to drop %s and its post-quantum key, and to pin what "voidkeys ledger show --key" prints. `+
		"Give each witness %s. The old keys cannot vouch for the new ones.",
		cmp.Or(strings.ReplaceAll(detail[detailOldKeys], " ", " and "), "every earlier key"), detail[detailNewKey])
	r.Then(`Give each producer a new token, from "voidkeys token create".`)
	switch detail[detailEndpoints] {
	case "":
		r.Lose("The policies, the audit log and the endpoints, which only --old-kms-key opens.")
		r.Then(`Set each policy with "voidkeys project update", and create the endpoints again.`)
	case "0":
	default:
		r.Then(`Check each endpoint's whole URL, then run "voidkeys endpoint secret ID --activates-at 0s", hand that secret over, and run "voidkeys endpoint resume ID".`)
	}
	if detail[detailTheft] == "true" {
		r.Then("Sign again what was honestly signed after the checkpoint.")
	}
	r.Then("Back up, and save a checkpoint of the new ledger.")
}

// Again returns the report for a store that this rebuild has made already. It reports false for any other store.
func (p *Plan) Again(tx *store.Tx) (r report.Report, found bool, err error) {
	records, err := store.RecordsOf(tx, 0, store.ActionRebuilt)
	if len(records) == 0 {
		return r, false, err
	}
	last := records[len(records)-1]
	r.Did("This store was rebuilt at %s, from %s entries, so nothing was changed.", report.Time(last.At), last.Detail["ledgerSize"])
	r.Then(`If you lack its admin token, make another with "voidkeys token create --name admin --scope admin --project '*'".`)
	conclude(&r, last.Detail, last.At)
	if p.Theft() {
		return r, last.Detail[detailTheft] == "true" && last.Detail[detailRoot] == p.Tree.Hash.String(), err
	}
	// Old servers may have added to the mirror since.
	return r, last.Detail[detailTheft] == "false" && last.Detail[detailOldKeys] == strings.Join(p.Ledger.Keys(), " "), err
}
