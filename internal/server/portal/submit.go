package portal

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/session"
	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/store"
)

const (
	// outcomeLife is how long a form's outcome can be shown. It may hold a secret.
	outcomeLife = 2 * time.Minute
	// outcomeWait is how long a form that is sent again waits for the outcome of its first sending.
	outcomeWait  = 30 * time.Second
	outcomePause = 50 * time.Millisecond
)

var (
	errNoTicket = acl.Refuse(acl.StoreUnavailable, "nothing was done, because the database is full or not answering; try again shortly")
	errWasCut   = acl.Refuse(acl.InvalidRequest, "a part of the form was too long to keep, so nothing was done; check each field, and send it again")
)

// submit answers every form. Where it can, that is with a redirect, so that neither Reload nor Back sends one again.
func (c *call) submit(rt route) {
	release, err := c.enter(rt)
	if err != nil {
		defer c.salvageForm()()
		c.answer(rt, outcome{}, err)
		return
	}
	defer release()
	c.admitted = true
	o, err := c.receive(rt)
	c.answer(rt, o, err)
}

// submitTooEarly answers a form that comes before the store is open.
func (c *call) submitTooEarly() {
	defer c.salvageForm()()
	if !c.hasTyped() {
		c.fail(errStarting)
		return
	}
	c.report(errStarting)
	c.handBack(c.outcome, false)
}

func (c *call) answer(rt route, o outcome, err error) {
	formPage := c.addressOf(rt.form)
	sessionEnded := rt.op != anyone && acl.CodeOf(err) == acl.InvalidToken
	switch {
	case sessionEnded && rt.op.Urgent && c.isOwnRevokedToken(): // a double click: the first one revoked it
		o = outcome{Page: signInAt(formPage), Notice: warn("The token is revoked, and your session ended with it. Sign in with another to see what it made.")}
	case sessionEnded:
		o = outcome{Page: signInAt(formPage, unsentMark), Notice: warn("Nothing was done, because your session had ended. Sign in to return to the form."), Refused: true}
	case err != nil:
		o = outcome{Problems: c.problemsOf(c.refusal(err)), Refused: true}
	}
	o.Page = cmp.Or(o.Page, formPage)
	if !o.Refused || rt.op == anyone || !c.hasTyped() || c.keepDraft(formPage, sessionEnded) {
		c.redirectWith(o)
		return
	}
	o = c.inFull(o)
	if !c.admitted || sessionEnded || !c.showAgain(rt, o) {
		c.handBack(o, sessionEnded)
	}
}

// addressOf fills in a route's path from the request. A form's address has the query of its page.
func (c *call) addressOf(page string) string {
	path := strings.NewReplacer("{project}", c.r.PathValue("project"), "{id}", c.id).Replace(page)
	return (&url.URL{Path: c.root() + path, RawQuery: c.r.URL.Query().Encode()}).String()
}

func (c *call) receive(rt route) (outcome, error) {
	if err := c.readForm(rt.formLimit()); err != nil {
		return outcome{}, err
	}
	// The token may have been revoked while the body was on its way.
	if err := c.admit(rt); err != nil {
		return outcome{}, err
	}
	if rt.op == anyone { // a caller with no session must not cause a write, so there is no ticket
		return rt.act(c)
	}
	if err := c.checkShownTo(); err != nil {
		return outcome{}, err
	}
	if c.form.Has(cutField) {
		return outcome{}, errWasCut
	}
	return c.once(rt)
}

// ticket is the same for two sendings of one form, since each page gives its forms a random field.
func (c *call) ticket() store.Ticket {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", c.caller.ID, c.caller.Tenant, c.r.URL.RequestURI(), c.form.Encode()))
	return store.Ticket(hex.EncodeToString(sum[:]))
}

// once runs the action, unless some replica has done so for the same form. Then it returns that outcome.
// A revocation does no harm twice, and must not wait for a ticket.
func (c *call) once(rt route) (outcome, error) {
	ticket, waiting := c.ticket(), c.ctx()
	c.form.Del(onceField) // it is spent, so a draft must not bring it back
	// A second click cancels the first request. The action must finish all the same, since the second waits for its outcome.
	c.r = c.r.WithContext(context.WithoutCancel(waiting))
	if !rt.op.Urgent {
		first, err := c.Store.Use(c.ctx(), ticket, session.Life)
		if err != nil {
			return outcome{}, errNoTicket.Because(err)
		}
		if !first {
			return c.awaitOutcome(waiting, ticket), nil
		}
	}
	o, err := rt.act(c)
	switch {
	case acl.CodeOf(err) == acl.InvalidToken:
		return o, err
	case err != nil:
		return c.refused(ticket, err), nil
	case rt.op.Urgent:
		return o, nil
	}
	return c.saved(ticket, o, session.Life), nil
}

// refused saves the outcome of an action that failed.
func (c *call) refused(ticket store.Ticket, err error) outcome {
	refusal := c.refusal(err)
	o := outcome{Problems: c.problemsOf(refusal), Refused: true}
	if acl.Statuses[refusal.Code] >= http.StatusInternalServerError { // the change may have been made all the same
		return c.saved(ticket, o, session.Life)
	}
	return c.saved(ticket, o, outcomeLife)
}

// saved puts an outcome in the store, and returns one that points to it. If that fails, the outcome
// goes by cookie: it may be all that says whether a change was made.
func (c *call) saved(ticket store.Ticket, o outcome, keep time.Duration) outcome {
	o.At = c.View.Now()
	if err := c.Store.SaveResult(c.ctx(), ticket, encode(o), keep); err != nil {
		return o
	}
	return outcome{Page: o.Page, Ticket: ticket, Refused: o.Refused}
}

func (c *call) awaitOutcome(ctx context.Context, ticket store.Ticket) outcome {
	ctx, cancel := context.WithTimeout(ctx, outcomeWait)
	defer cancel()
	for pause := time.Duration(0); wait.For(ctx, pause); pause = outcomePause {
		switch o, found := c.load(ticket); {
		case found && c.fresh(o):
			return outcome{Page: o.Page, Ticket: ticket, Refused: o.Refused}
		case found:
			return outcome{Page: o.Page, Notice: warn("This form was sent before, so it was not acted on again."), Refused: o.Refused}
		}
	}
	return outcome{Notice: warn("This form was sent before, and what came of that is not known. Look before you send it again."), Refused: true}
}
