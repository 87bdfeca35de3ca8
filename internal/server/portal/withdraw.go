package portal

import (
	"slices"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/withdrawal"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ops"
)

// withdrawal reads what to withdraw: the signatures of the token in the address, or else some snapshots.
func (c *call) withdrawal() (r withdrawal.Request, err error) {
	r = withdrawal.Request{Actor: c.id, Reason: c.text("reason"), AcceptLoss: c.form.Has("acceptLoss")}
	if r.Actor != "" {
		r.Since, err = c.time("since")
		return r, err
	}
	r.SHA256 = strings.Fields(c.text("sha256"))
	if len(r.SHA256) == 0 {
		err = acl.Invalid("sha256", "give the SHA-256 of a snapshot to withdraw")
	}
	return r, err
}

// showWithdraw has two steps. The first asks since when, or for which snapshots, and the second shows
// what that does and asks for confirmation. A link from a signature answers the first.
func showWithdraw(c *call) error {
	title, question, d := "Withdraw snapshots", "sha256", data{"Action": c.in("/signatures/withdraw")}
	if c.id != "" {
		traced, err := run(c, ops.TraceToken, c.one())
		if err != nil {
			return err
		}
		title, question = "Withdraw a token's signatures", "since"
		if acl.IsPerson(c.id) {
			title = "Withdraw a person's signatures"
		}
		d = data{"Action": c.in("/tokens/" + c.id + "/withdraw"), "Token": traced.Token, "Created": traced.Created}
		if !c.form.Has(question) {
			c.form.Set(question, exact(traced.Token.CreatedAt))
			return c.show("withdraw", title, d)
		}
	}
	if !c.form.Has(question) || c.form.Has("change") {
		return c.show("withdraw", title, d)
	}
	request, err := c.withdrawal()
	var result withdrawal.Result
	if err == nil {
		result, err = preview(c, ops.Withdraw, withdrawal.Request{Actor: request.Actor, Since: request.Since, SHA256: request.SHA256, DryRun: true})
	}
	if acl.CodeOf(err) == acl.InvalidRequest {
		c.report(acl.InField(question, err))
		return c.show("withdraw", title, d)
	}
	d["Request"] = request
	if err == nil {
		d["Preview"] = result
		d["Loses"] = slices.ContainsFunc(result.Keys, func(k withdrawal.Key) bool { return k.NeedsAcceptLoss })
	}
	return c.show("withdraw", title, d)
}

func withdraw(c *call) (outcome, error) {
	request, err := c.withdrawal()
	if err != nil {
		return outcome{}, err
	}
	result, err := run(c, ops.Withdraw, request)
	if acl.CodeOf(err) == acl.LossNotAccepted {
		err = refuseLoss(err)
	}
	o := outcome{Page: c.in("/keys"), Notice: withdrawn(result)}
	if err != nil {
		o = outcome{Page: c.r.URL.RequestURI(), Notice: warn("%s.", inPlainWords(c.refusal(err).Detail))}
	}
	if acl.CodeOf(err) != acl.InvalidToken && c.endsSession(&o) {
		return o, nil // an error would lead to a page that the browser may no longer see
	}
	return o, err
}

// refuseLoss points to the form's checkbox, where the refusal names a flag of the command.
func refuseLoss(err error) error {
	detail, _, _ := strings.Cut(acl.RefusalOf(err).Detail, "; to revoke them")
	return acl.InField("acceptLoss", acl.Refuse(acl.LossNotAccepted, "%s; to revoke them all the same, accept the loss", detail))
}

// withdrawn gives totals and not changes, so that a second click is told the same as the first.
func withdrawn(result withdrawal.Result) notice {
	var voided, kept, rescued int64
	var doubts []project.Doubt
	for _, k := range result.Keys {
		voided += k.VoidedSignatures
		kept += k.KeptSignatures
		rescued += k.Rescued
		doubts = append(doubts, k.Doubts...)
	}
	n := good("%s revoked. In the ledger, %s void and %s kept. Receivers learn that when they next fetch the key list.",
		count(int64(len(result.Keys)), "key is", "keys are"), count(voided, "signature is", "signatures are"), count(kept, "is", "are"))
	if len(result.Keys) == 0 {
		n = warn("The ledger has no such signature, so nothing was withdrawn and no key was revoked.")
	}
	if result.Tokens != nil {
		n.Text = revoked(result.Tokens.Token.ID) + ", and all that it made is stopped. " + n.Text
	}
	if rescued > 0 {
		n = n.but(count(rescued, "signature still stands", "signatures still stand") + ", because the same bytes were signed another time")
	}
	if len(result.Unmatched) > 0 && len(result.Keys) > 0 {
		n = n.but("nothing was withdrawn for " + count(int64(len(result.Unmatched)), "snapshot", "snapshots") + " of which this project has no entry")
	}
	if slices.ContainsFunc(result.Keys, func(k withdrawal.Key) bool { return k.ExceptionsHidden }) {
		n = n.but("more is withdrawn than the key list can name, so receivers keep only what came before the first withdrawn entry")
	}
	if slices.ContainsFunc(result.Keys, func(k withdrawal.Key) bool { return k.Unreplaced }) {
		n = n.but(unreplaced)
	}
	return n.but(lossOf(doubts))
}
