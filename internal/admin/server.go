package admin

import (
	"context"
	"net/url"
	"strconv"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// The methods in this file are those of Admin.

func (s Server) KeyList(ctx context.Context, name string) (wire.KeyList, error) {
	return call[wire.KeyList](ctx, s, request{method: "GET", path: inProject(name, "keys"), open: true})
}

func (s Server) Keys(ctx context.Context, name string) (project.Report, error) {
	return s.report(ctx, request{method: "GET", path: inProject(name, "keys", "report")})
}

func (s Server) Rotate(ctx context.Context, name string, mode project.Mode) (project.Report, error) {
	body := map[string]any{"ifDue": mode == project.IfDue, "now": mode == project.Now, "report": true}
	return s.report(ctx, request{method: "POST", path: inProject(name, "keys", "rotate"), body: body})
}

func (s Server) RotateAllDue(ctx context.Context) ([]project.Report, error) {
	list, err := call[db.List[project.Report]](ctx, s, request{method: "POST", path: "/rotate-due"})
	if err == nil && len(list.Items) == 0 {
		err = s.notOurs("with no project")
	}
	return list.Items, err
}

func (s Server) Revoke(ctx context.Context, name, keyID, reason string, keep project.Keep) (project.Report, error) {
	body := keeping(keep)
	body["report"] = true
	if reason != "" {
		body["reason"] = reason
	}
	return s.report(ctx, request{method: "POST", path: inProject(name, "keys", keyID, "revoke"), body: body})
}

func (s Server) PreviewRevocation(ctx context.Context, name, keyID string, keep project.Keep) (project.Preview, error) {
	body := keeping(keep)
	body["dryRun"] = true
	return call[project.Preview](ctx, s, request{method: "POST", path: inProject(name, "keys", keyID, "revoke"), body: body})
}

// report keeps the JSON of some other service from passing for a change that had nothing to do.
func (s Server) report(ctx context.Context, r request) (project.Report, error) {
	report, err := call[project.Report](ctx, s, r)
	if err == nil && report.Project.Name == "" {
		err = s.notOurs("with no project")
	}
	return report, err
}

// keeping returns the members of a revocation that say what it keeps.
func keeping(keep project.Keep) map[string]any {
	switch {
	case keep.Until != nil:
		return map[string]any{"keepUntil": keep.Until}
	case keep.Checkpoint != nil:
		return map[string]any{"keepCheckpoint": string(tlog.FormatTree(*keep.Checkpoint))}
	case keep.Nothing:
		return map[string]any{"keepUntil": nil}
	}
	return map[string]any{}
}

func (s Server) CreateProject(ctx context.Context, spec project.Spec) (project.Summary, error) {
	if spec.Adopt != nil {
		return project.Summary{}, acl.Refuse(acl.InvalidRequest, "a server adopts no keys")
	}
	return call[project.Summary](ctx, s, request{method: "POST", path: "/projects", body: spec})
}

func (s Server) UpdateProject(ctx context.Context, name string, change keyring.PolicyChange) (project.Summary, error) {
	return call[project.Summary](ctx, s, request{method: "PATCH", path: inProject(name), body: map[string]any{"policy": change}})
}

func (s Server) Projects(ctx context.Context, page db.Page) (db.List[project.Summary], error) {
	return call[db.List[project.Summary]](ctx, s, request{method: "GET", path: "/projects", query: query{}.paged(page)})
}

func (s Server) CreateToken(ctx context.Context, spec token.Spec) (NewToken, error) {
	return call[NewToken](ctx, s, request{method: "POST", path: "/tokens", body: spec})
}

func (s Server) Tokens(ctx context.Context, name string, page db.Page) (db.List[token.Token], error) {
	if err := requireProject(ctx, s, name); err != nil {
		return db.List[token.Token]{}, err
	}
	return call[db.List[token.Token]](ctx, s, request{method: "GET", path: "/tokens", query: onlyIn(name).paged(page)})
}

func (s Server) RevokeToken(ctx context.Context, name, id string, cascade bool) (token.Revocation, error) {
	q := onlyIn(name)
	q["cascade"] = strconv.FormatBool(cascade)
	return call[token.Revocation](ctx, s, request{method: "DELETE", path: "/tokens/" + url.PathEscape(id), query: q})
}

func (s Server) Audit(ctx context.Context, name string, f store.AuditFilter, page db.Page) (db.List[store.Record], error) {
	q := query{"actor": f.Actor, "action": f.Action, "subject": f.Subject, "since": timeParam(f.Since)}
	return call[db.List[store.Record]](ctx, s, request{method: "GET", path: inProjectOrAll(name, "audit"), query: q.paged(page)})
}

func (s Server) Signatures(ctx context.Context, name string, f ledger.Filter, page db.Page) (db.List[ledger.Listed], error) {
	q := query{"actor": f.Actor, "keyId": f.KeyID, "sha256": f.SHA256, "since": timeParam(f.Since), "until": timeParam(f.Until)}
	return call[db.List[ledger.Listed]](ctx, s, request{method: "GET", path: inProjectOrAll(name, "signatures"), query: q.paged(page)})
}

func (s Server) Ledger(ctx context.Context) (ledger.Info, error) {
	return call[ledger.Info](ctx, s, request{method: "GET", path: "/ledger", open: true})
}

func (s Server) Checkpoint(ctx context.Context) ([]byte, error) {
	checkpoint, err := s.do(ctx, request{method: "GET", path: "/ledger/checkpoint", open: true})
	if err != nil {
		return nil, err
	}
	if _, err := ledger.ParseTree(checkpoint); err != nil {
		return nil, s.notOurs("with no checkpoint")
	}
	return checkpoint, nil
}

func onlyIn(name string) query {
	if name == acl.AllProjects {
		return query{}
	}
	return query{"project": name}
}

func inProjectOrAll(name, route string) string {
	if name == acl.AllProjects {
		return "/" + route
	}
	return inProject(name, route)
}
