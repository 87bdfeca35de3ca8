package portal

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/ops"
	"github.com/voidkeys/voidkeys/internal/server/observe"
)

// Refusals that only the portal makes.
var (
	errNoPage      = acl.Refuse(acl.NotFound, "there is no page at this address; check the link")
	errCrossOrigin = acl.Refuse(acl.CrossOrigin, "this form was sent from another site, so nothing was done; open the portal and try again there")
	errStarting    = acl.Refuse(acl.StoreUnavailable, "the service is starting, and waits for its database or KMS; reload shortly, or see its log")
)

// call is one request.
type call struct {
	*opened
	portal *Portal
	w      http.ResponseWriter
	r      *http.Request

	op          ops.Call // the same for every operation that the request runs
	caller      acl.Caller
	mark        string     // from the path of a tenant's page
	project, id string     // from the path
	form        url.Values // the body of a POST, or else the query
	outcome     outcome    // of the form that led to this page, and of the page itself
	typed       url.Values // what a refused form held, if the page shows that again
	admitted    bool       // the form was counted against its caller's rate and memory
	status      int
}

func (p *Portal) begin(w http.ResponseWriter, r *http.Request) *call {
	nameRoute(w, r)
	mark, _ := splitPath(r.URL.Path)
	return &call{opened: p.store.Load(), portal: p, w: w, r: r, mark: mark, id: r.PathValue("id"), form: r.URL.Query(), status: http.StatusOK}
}

// nameRoute passes on the pattern that a request matched, without its method.
func nameRoute(w http.ResponseWriter, r *http.Request) {
	if _, path, found := strings.Cut(r.Pattern, " "); found {
		observe.Route(w, path)
	}
}

func (p *Portal) refuse(err error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { p.begin(w, r).fail(err) }
}

func (p *Portal) serve(rt route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch c := p.begin(w, r); {
		case c.opened == nil && rt.act != nil && rt.op != anyone:
			c.submitTooEarly()
		case c.opened == nil:
			c.fail(errStarting)
		case c.mark != r.PathValue("mark"):
			c.fail(errNoPage)
		case rt.act != nil:
			c.submit(rt)
		default:
			c.page(rt)
		}
	}
}

func (c *call) page(rt route) {
	if rt.op != anyone && c.leadToTenant() {
		return
	}
	if rt.path == "/{$}" && c.leadToDraft() {
		return
	}
	c.takeOutcome()
	c.restoreDraft()
	release, err := c.enter(rt)
	if err == nil {
		defer release()
		c.catchUpWithOutcome()
		err = rt.show(c)
	}
	switch {
	case rt.op != anyone && acl.CodeOf(err) == acl.InvalidToken:
		c.askToSignIn(err)
	case err != nil:
		c.leaveDraft(err)
		c.fail(err)
	}
}

// enter admits the caller, counts the request against its rate, and takes the memory for its form or page.
func (c *call) enter(rt route) (release func(), err error) {
	if err := c.admit(rt); err != nil || rt.op == anyone {
		return func() {}, err
	}
	c.op.Urgent = rt.leadsToRevocation(c.caller)
	err = c.op.Admit(rt.op)
	if c.op.Urgent {
		return func() {}, err
	}
	if err == nil {
		release, err = c.Draw(c.ctx(), c.caller.Actor())
	}
	if err != nil && rt.show != nil {
		c.w.Header().Set("Retry-After", "1")
	}
	return release, err
}

func (c *call) admit(rt route) (err error) {
	if rt.op == anyone {
		return nil
	}
	c.caller, err = c.authenticate()
	if err != nil {
		return err
	}
	observe.Authenticated(c.w)
	name := c.r.PathValue("project")
	c.op.Backend, c.op.Request = &c.Backend.Backend, c.r
	c.op.Caller, c.op.Project = c.caller, cmp.Or(name, c.caller.Home(rt.op.Scope))
	if name == "" {
		return nil
	}
	if !c.caller.Reaches(name) { // not even for a page that needs no scope
		return c.caller.May(rt.op.Scope, name)
	}
	if err := rt.op.Permit(c.caller, name); err != nil {
		return err
	}
	// A project whose rows are damaged still shows its audit records and its tokens.
	if _, err := c.View.Project(c.ctx(), name); err != nil && acl.CodeOf(err) != acl.IntegrityFailure {
		return err
	}
	c.project = name
	return acl.CheckText("the id in the address", c.id, acl.MaxID)
}

// run runs an operation as the session's caller.
func run[In, Out any](c *call, op *ops.Op[In, Out], in In) (Out, error) {
	return op.Run(c.ctx(), &c.op, in)
}

// one names what the address is about, as the form's page showed it.
func (c *call) one() ops.One { return ops.One{ID: c.id, Seen: c.text(seenField)} }

func (c *call) ctx() context.Context { return c.r.Context() }

// in returns the address of one of the project's pages.
func (c *call) in(page string) string { return c.root() + "/projects/" + c.project + page }

func (c *call) redirect(to string) { http.Redirect(c.w, c.r, to, http.StatusSeeOther) }

// refusal returns what the browser may know of an error. Any other error, and a refusal's cause, go to the log.
func (c *call) refusal(err error) *acl.Refusal {
	refusal := acl.RefusalOf(err)
	if refusal.Cause != nil && acl.Statuses[refusal.Code] >= http.StatusInternalServerError && c.ctx().Err() == nil {
		c.portal.log.ErrorContext(c.ctx(), "request failed", "route", c.r.Pattern, "token", c.caller.ID, "code", refusal.Code, "error", refusal.Cause)
	}
	return refusal
}

// report adds an error to the problems that the page shows.
func (c *call) report(err error) {
	refusal := c.refusal(err)
	c.outcome.Problems = slices.Compact(append(c.outcome.Problems, c.problemsOf(refusal)...))
	c.status = acl.Statuses[refusal.Code]
	if refusal.Code == acl.InvalidToken {
		c.status = http.StatusForbidden // 401 would need a challenge, and browsers sign in with a form
	}
}

func (c *call) fail(err error) {
	c.report(err)
	for i := range c.outcome.Problems {
		c.outcome.Problems[i].Field = "" // this page has no field to link to
	}
	title := errorTitle(c.status)
	if acl.CodeOf(err) == acl.InvalidToken { // only from a link, since other pages lead to the sign-in page
		title = "This link no longer works"
	}
	if err := c.show("error", title, data{"DeadLink": acl.CodeOf(err) == acl.InvalidToken}); err != nil {
		http.Error(c.w, c.outcome.Problems[0].Text, c.status)
	}
}

// errorTitle says in a reader's words what kind of trouble a status stands for.
func errorTitle(status int) string {
	switch {
	case status == http.StatusForbidden:
		return "This is not allowed"
	case status == http.StatusNotFound || status == http.StatusGone:
		return "There is nothing here"
	case status == http.StatusTooManyRequests:
		return "Wait a moment"
	case status >= http.StatusInternalServerError:
		return "The service cannot answer"
	}
	return "This cannot be done"
}
