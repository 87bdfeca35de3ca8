// Package acl says who is calling, what they may do, and how a request is refused.
//
// Every operation on the store takes a Caller and asks Caller.May itself, so the API, the portal and the
// command line cannot differ in what they allow. A Refusal is an error that the caller may read. Its Code
// decides the HTTP status, and its Cause is only for the log.
package acl

import (
	"slices"
	"time"
)

// Scope is one kind of permission.
type Scope string

// The scopes. Admin includes every other.
const (
	Sign      Scope = "sign"
	Publish   Scope = "publish"
	Rotate    Scope = "rotate"
	Read      Scope = "read"
	Endpoints Scope = "endpoints"
	Admin     Scope = "admin"
)

// SeeEndpoints is what it takes to look at endpoints and deliveries. No token has it as such.
const SeeEndpoints Scope = "read or endpoints"

// SignedIn is what it takes to sign out. Every session has it, and no token does.
const SignedIn Scope = "session"

// Scopes lists every scope.
func Scopes() []Scope { return []Scope{Sign, Publish, Rotate, Read, Endpoints, Admin} }

// AllProjects stands in place of a project's name for a caller that reaches every project.
const AllProjects = "*"

// Caller is whoever asks for an operation. The zero Caller may do nothing.
type Caller struct {
	ID      string // of a token, a person or a built-in caller
	Name    string
	Project string // a project's name, or AllProjects
	Tenant  string // if set, the caller reaches only this tenant's endpoints and deliveries
	Scopes  []Scope
	// Roles is what a person has in place of Project and Scopes, which are then empty.
	Roles []Role
	// Session is the id of the session that the caller presented, if any.
	Session string
	// Until is when the access token that the caller presented ends, or zero. Nothing that it makes may last longer.
	Until time.Time
	// Workload is the subject of the JWT for which that access token was given.
	Workload string
	// RateLimit is the requests a second that each replica takes from the caller, or 0 for any number.
	RateLimit int64
	// Linked is set for a tenant who came through a portal link. ID is then that of the token that made the link.
	Linked  bool
	builtIn bool
	queue   bool
}

// The built-in callers hold the store key, so no permission could keep anything from them.
var (
	Operator = Caller{ID: "cli", Name: "command line", Project: AllProjects, Scopes: []Scope{Admin}, builtIn: true}
	System   = Caller{ID: "system", Name: "voidkeys", Project: AllProjects, Scopes: []Scope{Admin}, builtIn: true}
)

// QueueFor is the queue, as it signs in the name of a token whose scopes were checked when its event was accepted.
func QueueFor(tokenID, project string) Caller {
	return Caller{ID: tokenID, Project: project, Scopes: []Scope{Sign, Publish}, builtIn: true, queue: true}
}

// Admitted returns the caller for the rest of an operation that has revoked the caller's own token.
func (c Caller) Admitted() Caller {
	c.builtIn = true
	return c
}

// IsQueue reports whether the caller came from QueueFor.
func (c Caller) IsQueue() bool { return c.queue }

// Actor is what the audit log calls the caller.
func (c Caller) Actor() string {
	if c.Linked {
		return "tenant:" + c.Tenant
	}
	return c.ID
}

// IsToken reports whether the caller presented a token or a session, which can expire or be revoked.
func (c Caller) IsToken() bool { return !c.builtIn }

// Has reports whether the caller holds the scope, in whichever projects it reaches.
func (c Caller) Has(scope Scope) bool {
	if scope == SignedIn {
		return c.Session != ""
	}
	if c.IsPerson() {
		return slices.ContainsFunc(c.Roles, func(r Role) bool { return r.gives(scope) })
	}
	return slices.ContainsFunc(c.Scopes, func(held Scope) bool { return Role{Scope: held}.gives(scope) })
}

// Reaches reports whether the project, which may be AllProjects, is within the caller's reach, for any scope.
func (c Caller) Reaches(project string) bool {
	if c.IsPerson() {
		return slices.ContainsFunc(c.Roles, func(r Role) bool { return r.reaches(project) })
	}
	return c.Project == AllProjects || c.Project == project
}

// IsTenant reports whether the caller is confined to one tenant.
func (c Caller) IsTenant() bool { return c.Tenant != "" }

// ReachesTenant reports whether an endpoint with this tenantId is within the caller's reach.
func (c Caller) ReachesTenant(tenantID string) bool { return !c.IsTenant() || c.Tenant == tenantID }

// May refuses unless the caller holds the scope in the project, which may be AllProjects.
// It says nothing about whether the project exists. A tenant passes only for endpoints and
// deliveries, and package webhook then decides which of them it reaches.
func (c Caller) May(scope Scope, project string) error {
	switch {
	case scope == SignedIn && c.Has(scope):
		return nil
	case scope == SignedIn:
		return Refuse(MissingScope, "this is a token and not a session, so there is nothing to sign out of; to end a token, revoke it")
	case c.IsPerson():
		return c.personMay(scope, project)
	case !c.Reaches(project) && project == AllProjects:
		return Refuse(WrongProject, `this token belongs to project %q; use a token whose project is "*"`, c.Project)
	case !c.Reaches(project):
		return Refuse(WrongProject, "this token belongs to project %q; use a token of project %.64q", c.Project, project)
	case c.IsTenant() && scope != Endpoints && scope != SeeEndpoints:
		return Refuse(MissingScope, "this token is a tenant's, and reaches only that tenant's endpoints and deliveries")
	case !c.Has(scope):
		return Refuse(MissingScope, "this token lacks the %q scope; use a token that has it", scope)
	}
	return nil
}
