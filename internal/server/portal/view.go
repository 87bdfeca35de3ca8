package portal

import (
	"cmp"
	"crypto/rand"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/delivery/webhook"
)

// idEnd is how many characters of its id tell a token from others of its name. They are random.
const idEnd = 6

// view is what a template sees.
type view struct {
	Title, Section string
	Name           string // of the service, if it has one of its own
	Back           *wayBack
	Caller         acl.Caller
	Root           string   // the path of the session's pages
	Project, Base  string   // Base is the path of the project's pages
	Projects       []string // for the switcher
	MoreProjects   bool
	Notice         notice
	Problems       []problem
	Secret         string
	Form           url.Values
	Once, For      string
	Data           data

	call   *call
	now    time.Time
	named  map[string][]string    // the ids of the tokens of each name that the page has shown
	nameOf func(id string) string // of a person
}

func (c *call) view(title string, d data) view {
	v := view{
		Title: title, Root: c.root(), Caller: c.caller, Project: c.project, Form: c.form, Once: cmp.Or(c.typed.Get(onceField), rand.Text()), Data: d, call: c,
		Notice: c.outcome.Notice, Problems: c.outcome.Problems, Secret: c.outcome.Secret, named: map[string][]string{},
	}
	v.Name, v.Back, v.Notice.Text = c.portal.site.Name, c.wayBack(), c.reword(v.Notice.Text)
	if c.caller.ID == "" {
		return v
	}
	v.now, v.Base, v.Section = c.View.Now(), c.in(""), "keys"
	if rest, ok := strings.CutPrefix(c.r.URL.Path, v.Base+"/"); ok && c.project != "" {
		v.Section, _, _ = strings.Cut(rest, "/")
	}
	v.For, v.nameOf = c.shownTo(), c.Sessions.Names(c.ctx())
	v.Projects, v.MoreProjects = c.switcher()
	return v
}

// Can reports whether the caller may use a scope in the page's project.
func (v view) Can(scope acl.Scope) bool {
	return v.Caller.Can(scope, cmp.Or(v.Project, v.Caller.Home(scope)))
}

// CanEverywhere reports whether the caller may use a scope in every project.
func (v view) CanEverywhere(scope acl.Scope) bool { return v.Caller.Can(scope, acl.AllProjects) }

// field is one control of a form.
type field struct{ Name, Value, Problem string }

// Field returns a control with what was typed into it, and what is wrong with that.
func (v view) Field(name string) field {
	f := field{Name: name, Value: v.Form.Get(name)}
	if i := slices.IndexFunc(v.Problems, func(p problem) bool { return p.Field == name }); i >= 0 {
		f.Problem = v.Problems[i].Text
	}
	return f
}

// Here returns the address of a form's target with this page's query, so that a refusal leads back to the same page.
func (v view) Here(target string) string { return withQuery(target, v.call.r.URL.Query()) }

// With returns the address of the same list from its start, with one filter set or, for "", removed.
func (v view) With(name, value string) string {
	query := v.call.r.URL.Query()
	query.Del("cursor")
	query.Set(name, value)
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return withQuery(v.call.r.URL.Path, query)
}

func withQuery(path string, query url.Values) string {
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

// Filtered reports whether the address narrows the list.
func (v view) Filtered() bool { return v.With("cursor", "") != withQuery(v.call.r.URL.Path, nil) }

// Who returns the name of a token, a person or a built-in caller, or the id if it has none.
func (v view) Who(id string) string {
	switch t := v.call.Tokens.CachedByID(id); {
	case t != nil:
		return v.Apart(id, t.Name)
	case acl.IsPerson(id):
		return cmp.Or(v.nameOf(id), id)
	case id == acl.Operator.ID:
		return acl.Operator.Name
	case id == acl.System.ID:
		return acl.System.Name
	}
	return id
}

// IsPerson reports whether an actor is one.
func (v view) IsPerson(id string) bool { return acl.IsPerson(id) }

// Apart adds the end of a token's id to its name, if another token has that name too.
func (v view) Apart(id, name string) string {
	if _, known := v.named[name]; !known {
		v.named[name] = v.call.Tokens.Named(v.Project, name)
	}
	if v.call.Tokens.CachedByID(id) == nil || !slices.ContainsFunc(v.named[name], func(other string) bool { return other != id }) {
		return name
	}
	return name + " (…" + id[max(len(id)-idEnd, 0):] + ")"
}

// CanWithdraw reports whether an actor is a person or a token that the session may revoke.
func (v view) CanWithdraw(actor string) bool {
	if acl.IsPerson(actor) {
		return v.Can(acl.Admin) // their page says so if they reached further
	}
	t := v.call.Tokens.CachedByID(actor)
	return t != nil && v.Caller.May(acl.Admin, t.Project) == nil
}

// Target describes a delivery's endpoint.
func (v view) Target(d queue.Delivery) webhook.Target {
	return v.call.Webhooks.TargetOf(v.Caller, v.Project, d)
}

// Past reports whether a time is set and has come.
func (v view) Past(t time.Time) bool { return !t.IsZero() && !v.now.Before(t) }

// When returns nil for the zero time.
func (v view) When(t time.Time) *moment { return when(t, v.now) }
