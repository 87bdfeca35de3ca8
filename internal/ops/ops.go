// Package ops declares every operation once, for the API, the portal and the command line.
//
// A declaration gives an operation's name, route and scope, and a function from its input to its output.
// That function only translates: the rule, the final permission check and the audit record belong to the
// package that makes the change. Every way in calls Op.Run, which applies the limits first.
//
// An input is a struct. A member tagged path:"id" or query:"since" travels in that part of the URL, and
// in a POST or PATCH the rest is the JSON body. The project is no member, since every Call has one.
package ops

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
)

// Open is the scope of an operation that needs no token.
const Open acl.Scope = ""

// inProject begins the path of an operation on one project.
const inProject = "/api/projects/{project}"

// Declaration is what every way in knows of an operation.
type Declaration struct {
	Name string // its operationId in openapi.yaml

	// Method and Path are empty if the API does not offer the operation. If Path names no project,
	// the operation is on the caller's own, which may be acl.AllProjects.
	Method, Path string
	DefaultPath  string // another path, which stands for the default project
	OwnPath      string // another path, which stands for the caller's own project

	Scope       acl.Scope
	AllProjects bool // the scope is needed in every project

	Urgent      bool // it revokes, so no limit may hold it up
	NeedsRoom   bool // it is refused while the store is nearly full
	NeedsServer bool // it cannot run on a store alone

	Usage        string // what to send as the body, for errors; empty if the body has no members
	OptionalBody bool   // the body may be left out although it has members
	Status       int    // of a reply that succeeded, if that is not 200
	ContentType  string // of an output of []byte, which is sent as it is
}

// TakesBody reports whether the input travels as JSON.
func (d *Declaration) TakesBody() bool {
	return d.Method == http.MethodPost || d.Method == http.MethodPatch
}

// NamesProject reports whether Path has a project in it.
func (d *Declaration) NamesProject() bool { return strings.HasPrefix(d.Path, inProject) }

// Permit refuses a caller who lacks the operation's scope in a project.
func (d *Declaration) Permit(caller acl.Caller, project string) error {
	switch {
	case d.Scope == Open:
		return nil
	case d.AllProjects:
		return caller.May(d.Scope, acl.AllProjects)
	}
	return caller.May(d.Scope, project)
}

// Declared returns d. It gives the declaration of an Operation.
func (d *Declaration) Declared() *Declaration { return d }

// Op is an operation.
type Op[In, Out any] struct {
	Declaration
	rule func(context.Context, *Call, In) (Out, error)
}

// Run limits the operation and runs it.
func (op *Op[In, Out]) Run(ctx context.Context, c *Call, in In) (out Out, err error) {
	if err := c.Admit(&op.Declaration); err != nil {
		return out, err
	}
	if op.NeedsServer && c.View == nil {
		return out, acl.Refuse(acl.InvalidRequest, "only a running server can do this; name one with --url")
	}
	if op.NeedsRoom {
		if err := c.Store.CheckRoom(); err != nil {
			return out, err
		}
	}
	out, err = op.rule(ctx, c, in)
	if acl.CodeOf(err) == acl.InvalidToken && c.View != nil {
		c.View.NoteLateRefusal(ctx, c.Caller)
	}
	return out, err
}

// Operation is an Op of any input and output.
type Operation interface {
	Declared() *Declaration
	// Serve is Run with the input that read fills in, through a pointer.
	Serve(ctx context.Context, c *Call, read func(in any) error) (out any, err error)
}

// Serve implements Operation.
func (op *Op[In, Out]) Serve(ctx context.Context, c *Call, read func(in any) error) (any, error) {
	var in In
	if err := read(&in); err != nil {
		return nil, err
	}
	return op.Run(ctx, c, in)
}

var table []Operation

// All returns the table of operations.
func All() []Operation { return slices.Clone(table) }

// declare adds an operation to the table.
func declare[In, Out any](d Declaration, rule func(context.Context, *Call, In) (Out, error)) *Op[In, Out] {
	op := &Op[In, Out]{Declaration: d, rule: rule}
	table = append(table, op)
	return op
}
