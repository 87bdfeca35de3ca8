package portal

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/session"
	"github.com/voidkeys/voidkeys/internal/delivery/webhook"
	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store"
)

const (
	// outcomeLife is how long a form's outcome can be shown. It may hold a secret, or much that was typed.
	outcomeLife = 2 * time.Minute
	// outcomeWait is how long a form that is sent again waits for the outcome of its first sending.
	outcomeWait  = 30 * time.Second
	outcomePause = 50 * time.Millisecond
	// maxOutcome bounds an outcome that holds what was typed, so that refused forms cannot fill the store.
	maxOutcome = 16 << 10
	// What a caller typed is kept for typedBurst refused forms at once, and then for one a second.
	typedBurst = 200
)

var errNoTicket = acl.Refuse(acl.StoreUnavailable, "nothing was done, because the database is full or not answering; try again shortly")

// submit answers every form, and always with a redirect, so that neither Reload nor Back sends one again.
func (c *call) submit(rt route) {
	formPage := c.addressOf(rt.form)
	o, err := c.receive(rt)
	switch {
	case acl.CodeOf(err) == acl.InvalidToken && rt.op.Urgent && c.isOwnRevokedToken(): // a double click: the first one revoked it
		o = outcome{Page: signInAt(formPage), Notice: warn("The token is revoked, and your session ended with it. Sign in with another to see what it made.")}
	case rt.op != anyone && acl.CodeOf(err) == acl.InvalidToken:
		o = outcome{Page: signInAt(formPage, unsentMark), Notice: warn("Nothing was done, because your session had ended. Sign in to return to the form.")}
	case err != nil:
		o = outcome{Problems: c.problemsOf(c.refusal(err))}
	}
	o.Page = cmp.Or(o.Page, formPage)
	c.redirectWith(o)
}

// addressOf fills in a route's path from the request. A form's address has the query of its page.
func (c *call) addressOf(page string) string {
	path := strings.NewReplacer("{project}", c.r.PathValue("project"), "{id}", c.id).Replace(page)
	return (&url.URL{Path: c.root() + path, RawQuery: c.r.URL.Query().Encode()}).String()
}

func (c *call) receive(rt route) (outcome, error) {
	release, err := c.enter(rt)
	if err != nil {
		return outcome{}, err
	}
	defer release()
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
	o := outcome{Problems: c.problemsOf(refusal), Typed: c.form}
	stale := errors.Is(err, webhook.ErrChanged) || errors.Is(err, project.ErrKeyMoved)
	if stale || len(encode(o).Reveal()) > maxOutcome || !c.mayKeepTyped() {
		o.Typed = nil
	}
	if acl.Statuses[refusal.Code] >= http.StatusInternalServerError { // the change may have been made all the same
		return c.saved(ticket, o, session.Life)
	}
	return c.saved(ticket, o, outcomeLife)
}

func (c *call) mayKeepTyped() bool {
	forms, _ := c.refusedForms.LoadOrStore(c.caller.Actor(), rate.NewLimiter(1, typedBurst))
	return forms.(*rate.Limiter).AllowN(c.View.Now(), 1)
}

// saved puts an outcome in the store, and returns one that points to it. If that fails, the outcome
// goes by cookie, without what was typed: it may be all that says whether a change was made.
func (c *call) saved(ticket store.Ticket, o outcome, keep time.Duration) outcome {
	o.At = c.View.Now()
	if err := c.Store.SaveResult(c.ctx(), ticket, encode(o), keep); err != nil {
		o.Typed = nil
		return o
	}
	return outcome{Page: o.Page, Ticket: ticket}
}

func (c *call) awaitOutcome(ctx context.Context, ticket store.Ticket) outcome {
	ctx, cancel := context.WithTimeout(ctx, outcomeWait)
	defer cancel()
	for pause := time.Duration(0); wait.For(ctx, pause); pause = outcomePause {
		switch o, found := c.load(ticket); {
		case found && c.fresh(o):
			return outcome{Page: o.Page, Ticket: ticket}
		case found:
			return outcome{Page: o.Page, Notice: warn("This form was sent before, so it was not acted on again.")}
		}
	}
	return outcome{Notice: warn("This form was sent before, and what came of that is not known. Look before you send it again.")}
}
