package admin

import (
	"context"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// Store returns the Admin that acts on an open store as its operator. It needs none of a server's
// start checks, so it can revoke on a store from which no server would start.
func Store(in *instance.Instance) Admin { return local{in} }

type local struct{ in *instance.Instance }

// reported gives errors in full, since the operator may see their causes.
func reported(result project.Result, err error) (project.Report, error) {
	if err != nil {
		return project.Report{}, err
	}
	return result.Report(error.Error), nil
}

func summarised(p project.Project, err error) (project.Summary, error) {
	if err != nil {
		return project.Summary{}, err
	}
	return p.Summary(time.Now()), nil
}

func (l local) KeyList(ctx context.Context, name string) (wire.KeyList, error) {
	report, err := l.Keys(ctx, name)
	return report.KeyList, err
}

func (l local) Keys(ctx context.Context, name string) (project.Report, error) {
	return reported(l.in.Projects.Inspect(ctx, acl.Operator, name))
}

func (l local) Rotate(ctx context.Context, name string, mode project.Mode) (project.Report, error) {
	return reported(l.in.Projects.Rotate(ctx, acl.Operator, name, mode))
}

func (l local) RotateAllDue(ctx context.Context) ([]project.Report, error) {
	results, err := l.in.Projects.RotateAllDue(ctx, acl.Operator)
	return project.Reports(results, error.Error), err
}

func (l local) Revoke(ctx context.Context, name, keyID, reason string, keep project.Keep) (project.Report, error) {
	return reported(l.in.Projects.Revoke(ctx, acl.Operator, name, project.Revocation{KeyID: keyID, Reason: reason, Keep: keep}))
}

func (l local) PreviewRevocation(ctx context.Context, name, keyID string, keep project.Keep) (project.Preview, error) {
	return l.in.Projects.PreviewRevocation(ctx, acl.Operator, name, keyID, keep)
}

func (l local) CreateProject(ctx context.Context, spec project.Spec) (project.Summary, error) {
	return summarised(l.in.Projects.Create(ctx, acl.Operator, spec))
}

func (l local) UpdateProject(ctx context.Context, name string, change keyring.PolicyChange) (project.Summary, error) {
	return summarised(l.in.Projects.Update(ctx, acl.Operator, name, change))
}

func (l local) Projects(ctx context.Context, page db.Page) (db.List[project.Summary], error) {
	return l.in.Projects.List(ctx, acl.Operator, page)
}

func (l local) CreateToken(ctx context.Context, spec token.Spec) (NewToken, error) {
	made, secret, err := l.in.Tokens.Create(ctx, acl.Operator, spec, project.Default)
	return NewToken{made, string(secret.Reveal())}, err
}

func (l local) Tokens(ctx context.Context, name string, page db.Page) (db.List[token.Token], error) {
	if err := requireProject(ctx, l, name); err != nil {
		return db.List[token.Token]{}, err
	}
	return l.in.Tokens.List(ctx, acl.Operator, name, page)
}

func (l local) RevokeToken(ctx context.Context, name, id string, cascade bool) (token.Revocation, error) {
	caller := acl.Operator
	caller.Project = name
	return l.in.Tokens.Revoke(ctx, caller, id, cascade)
}

func (l local) Audit(ctx context.Context, name string, filter store.AuditFilter, page db.Page) (db.List[store.Record], error) {
	if err := requireProject(ctx, l, name); err != nil {
		return db.List[store.Record]{}, err
	}
	return l.in.Store.ListAudit(ctx, acl.Operator, name, filter, page)
}

func (l local) Signatures(ctx context.Context, name string, filter ledger.Filter, page db.Page) (db.List[ledger.Listed], error) {
	if err := requireProject(ctx, l, name); err != nil {
		return db.List[ledger.Listed]{}, err
	}
	return l.in.Ledger.Signatures(ctx, acl.Operator, name, filter, page)
}

func (l local) Ledger(ctx context.Context) (ledger.Info, error) { return l.in.Ledger.Info(ctx) }

func (l local) Checkpoint(ctx context.Context) ([]byte, error) { return l.in.Ledger.Checkpoint(ctx) }
