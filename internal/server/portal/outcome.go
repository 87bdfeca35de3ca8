package portal

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/store"
)

const (
	outcomeCookie = "voidkeys_outcome"
	catchUpWait   = 2 * time.Second
)

// outcome is what came of a form. It reaches the next page in a sealed cookie, which that page deletes.
// So it is shown once, and no link can put words on a page.
type outcome struct {
	Page     string    `json:"page"` // the address of the page that shows it; an action may leave it empty for the form's own
	Notice   notice    `json:"notice,omitzero"`
	Problems []problem `json:"problems,omitempty"`
	Secret   string    `json:"secret,omitzero"`  // one that was just made
	Refused  bool      `json:"refused,omitzero"` // so the form comes back with what was typed
	At       time.Time `json:"at"`
	// Ticket, if it is set, stands for the rest, which is in the store.
	Ticket store.Ticket `json:"ticket,omitzero"`
}

// notice says what an action did.
type notice struct{ Tone, Text string }

func good(format string, args ...any) notice { return notice{"good", fmt.Sprintf(format, args...)} }
func warn(format string, args ...any) notice { return notice{"warn", fmt.Sprintf(format, args...)} }

// but adds a warning from one of the packages below, if there is one.
func (n notice) but(warning string) notice {
	if warning == "" {
		return n
	}
	return warn("%s %s.", n.Text, inPlainWords(warning))
}

// redirectWith sends the browser to an outcome's page, with the outcome in a cookie.
func (c *call) redirectWith(o outcome) {
	address := o.Page
	o.Page, _, _ = strings.Cut(address, "?")
	o.At = c.View.Now()
	c.setSealed(outcomeCookie, encode(o), outcomeCookie, outcomeLife)
	c.redirect(address)
}

// takeOutcome takes the outcome that is meant for this page, if there is one.
func (c *call) takeOutcome() {
	var o outcome
	plain, found := c.sealed(outcomeCookie, outcomeCookie)
	if !found || decode(plain, &o) != nil || o.Page != c.r.URL.EscapedPath() {
		return
	}
	c.dropCookie(outcomeCookie)
	if c.fresh(o) {
		c.outcome = c.inFull(o)
	}
}

// catchUpWithOutcome keeps a page from contradicting its notice, which may tell of a change on another replica.
func (c *call) catchUpWithOutcome() {
	if c.caller.ID == "" || c.outcome.At.IsZero() {
		return
	}
	ctx, cancel := context.WithTimeout(c.ctx(), catchUpWait)
	defer cancel()
	_ = c.Store.CatchUp(ctx) // a page that lags is better than none
}

// inFull returns the outcome that another points to, if it does.
func (c *call) inFull(o outcome) outcome {
	if o.Ticket == "" {
		return o
	}
	o, found := c.load(o.Ticket)
	switch {
	case !found:
		return outcome{Notice: warn("What came of your form could not be read. Look before you send it again.")}
	case !c.fresh(o):
		return outcome{}
	}
	return o
}

func (c *call) fresh(o outcome) bool { return c.View.Now().Sub(o.At) < outcomeLife }

func (c *call) load(ticket store.Ticket) (o outcome, found bool) {
	plain, found, err := c.Store.Result(c.ctx(), ticket)
	return o, err == nil && found && decode(plain, &o) == nil
}
