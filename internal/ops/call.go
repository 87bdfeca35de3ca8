package ops

import (
	"cmp"
	"context"
	"net/http"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/session"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/delivery/webhook"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ledger/witness"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/signer"
	"github.com/voidkeys/voidkeys/internal/signer/live"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// Backend is an opened store, as operations need it.
type Backend struct {
	Store    *store.Store
	Projects *project.Projects
	Tokens   *token.Tokens
	Sessions *session.Sessions
	Ledger   *ledger.Recorder

	// The rest is set only on a server.
	View      *live.View
	Signer    *signer.Signer
	Webhooks  *webhook.Webhooks
	Mirror    *mirror.Keeper // nil if there is none
	Witnesses []*witness.Witness
	// PortalLink returns the address at which a tenant uses a link's code.
	PortalLink func(r *http.Request, code secret.Value) string
}

// Call is one request or command, which may run several operations.
type Call struct {
	*Backend
	Caller  acl.Caller
	Project string        // a project's name, or acl.AllProjects
	Request *http.Request // nil on a store
	// Urgent exempts the call from limits. An urgent operation sets it, once its caller is permitted.
	Urgent bool
	// Reserve, if set, pays for the memory of a stored body until the call ends.
	Reserve func(size int64) error

	counted bool
}

// Admit refuses a caller who lacks an operation's scope or is past its rate. Run begins with it, and a server
// also calls it before it reads a body. However often it is admitted, a call counts once against the rate.
func (c *Call) Admit(d *Declaration) error {
	refused := d.Permit(c.Caller, c.Project)
	if d.Urgent && refused == nil {
		c.Urgent = true
	}
	if c.Urgent || c.counted || c.View == nil {
		return refused
	}
	c.counted = true
	return cmp.Or(c.View.CountRequest(c.Caller), refused)
}

// RequireProject keeps a mistyped name from reading as a project in which nothing happened. A project
// whose rows are damaged passes: that is when its records are most needed.
func (c *Call) RequireProject(ctx context.Context) (err error) {
	switch {
	case c.Project == acl.AllProjects:
		return nil
	case c.View != nil:
		_, err = c.View.Project(ctx, c.Project)
	default:
		_, err = c.Projects.Get(ctx, acl.System, c.Project)
	}
	if acl.CodeOf(err) == acl.ProjectNotFound {
		return err
	}
	return nil
}

// explain puts an error into words that the caller may read. Only the operator sees causes, which may name hosts and ARNs.
func (c *Call) explain(err error) string {
	if c.Caller.IsToken() {
		return acl.RefusalOf(err).Detail
	}
	return err.Error()
}
