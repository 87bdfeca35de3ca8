package ops

import (
	"context"
	"net/http"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/session"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// ListSessions lists who is signed in.
var ListSessions = declare(Declaration{
	Name: "listSessions", Method: "GET", Path: "/api/sessions", Scope: acl.Admin,
}, func(ctx context.Context, c *Call, in Listing[session.Filter]) (db.List[session.Session], error) {
	return c.Sessions.List(ctx, c.Caller, in.Filter, in.Page)
})

// EndSession signs someone out.
var EndSession = declare(Declaration{
	Name: "endSession", Method: "DELETE", Path: "/api/sessions/{id}", Scope: acl.Admin, Urgent: true,
}, func(ctx context.Context, c *Call, in One) (session.Session, error) {
	return c.Sessions.End(ctx, c.Caller, in.ID)
})

// SignOut ends the caller's own session.
var SignOut = declare(Declaration{
	Name: "signOut", Method: "DELETE", Path: "/api/session", Scope: acl.SignedIn, Urgent: true, Status: http.StatusNoContent,
}, func(ctx context.Context, c *Call, _ None) (None, error) {
	return None{}, c.Sessions.SignOut(ctx, c.Caller)
})
