// Package admin is what the command line asks of a store or of a running server. Both give the same
// types, so a command is written once and cannot tell which of them it has.
package admin

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// Admin is a Store or a Server. Both refuse with an *acl.Refusal of the same code, and neither tries a
// change twice. Where a project's name may be acl.AllProjects, that means all within the caller's reach.
type Admin interface {
	KeyList(ctx context.Context, name string) (wire.KeyList, error)
	Keys(ctx context.Context, name string) (project.Report, error)
	Rotate(ctx context.Context, name string, mode project.Mode) (project.Report, error)
	// RotateAllDue may return reports beside an error.
	RotateAllDue(ctx context.Context) ([]project.Report, error)
	Revoke(ctx context.Context, name, keyID, reason string, keep project.Keep) (project.Report, error)
	PreviewRevocation(ctx context.Context, name, keyID string, keep project.Keep) (project.Preview, error)

	CreateProject(ctx context.Context, spec project.Spec) (project.Summary, error)
	UpdateProject(ctx context.Context, name string, change keyring.PolicyChange) (project.Summary, error)
	Projects(ctx context.Context, page db.Page) (db.List[project.Summary], error)

	CreateToken(ctx context.Context, spec token.Spec) (NewToken, error)
	Tokens(ctx context.Context, name string, page db.Page) (db.List[token.Token], error)
	// RevokeToken refuses a token that is not of the named project.
	RevokeToken(ctx context.Context, name, id string, cascade bool) (token.Revocation, error)

	Audit(ctx context.Context, name string, filter store.AuditFilter, page db.Page) (db.List[store.Record], error)
	Signatures(ctx context.Context, name string, filter ledger.Filter, page db.Page) (db.List[ledger.Listed], error)
	Ledger(ctx context.Context) (ledger.Info, error)
	Checkpoint(ctx context.Context) ([]byte, error)
}

// NewToken is a token with the secret that is shown once.
type NewToken struct {
	token.Token
	Secret string `json:"token,omitzero"`
}

// requireProject keeps a mistyped name from looking like a project with nothing to list. A project
// that fails authentication passes: that is when its tokens and records are most needed.
func requireProject(ctx context.Context, a Admin, name string) error {
	if name == acl.AllProjects {
		return nil
	}
	if _, err := a.Keys(ctx, name); acl.CodeOf(err) == acl.ProjectNotFound {
		return err
	}
	return nil
}
