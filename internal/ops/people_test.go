package ops_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/auth/withdrawal"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ops"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

func (w *world) as(who holder, project string) *ops.Call {
	return &ops.Call{Backend: &w.backend, Caller: who.Caller, Project: project}
}

func TestRoleInOneProjectGivesNothingInAnother(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, op := range ops.All() {
		d := op.Declared()
		if d.Scope == ops.Open || d.Scope == acl.SignedIn {
			continue
		}
		roles := "admin@other"
		for _, held := range acl.Scopes() {
			if !(acl.Caller{Scopes: []acl.Scope{held}}).Has(d.Scope) {
				roles += "," + string(held) + "@*"
			}
		}
		who := w.person("ada", roles)
		ways := map[string]way{"on the store": w.onStore, "in the change itself": w.unlimited}
		if d.Path != "" {
			ways["through the API"] = w.overHTTP
		}
		for name, try := range ways {
			t.Run(d.Name+" "+name, func(t *testing.T) {
				code, shown := try(t, op, who, "void")
				switch {
				case code == acl.MissingScope:
				case d.NamesProject() || d.AllProjects:
					t.Errorf("%s got %q: %s", roles, code, shown)
				case strings.HasSuffix(string(code), "_not_found"):
				case code != "" || len(w.named(t, d)) > 0 || strings.Contains(shown, `"void"`):
					t.Errorf("%s got %q: %s", roles, code, shown)
				}
			})
		}
	}
}

func TestRoleIsEnoughForEveryOperationOfItsScope(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, op := range ops.All() {
		d := op.Declared()
		if d.Scope == ops.Open || d.Path == "" {
			continue
		}
		scope, _, _ := strings.Cut(strings.Replace(string(d.Scope), string(acl.SignedIn), "read", 1), " ")
		roles := "sign@other," + scope + "@void"
		if d.AllProjects {
			roles = scope + "@*"
		}
		code, shown := w.overHTTP(t, op, w.person(d.Name, roles), "void")
		if status := acl.Statuses[code]; status == http.StatusUnauthorized || status == http.StatusForbidden || code == acl.InternalError {
			t.Errorf("%s with %s got %s", d.Name, roles, shown)
		}
	}
}

func TestListsCoverEveryProjectOfAPersonAndNoOther(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	Must(ops.CreateProject.Do(t.Context(), ops.Target{Store: &w.backend}, project.Spec{Name: "oid"}))
	w.holder("other", "", acl.Read)
	w.holder("oid", "", acl.Read)
	ada := w.person("ada", "admin@other,admin@void,read@oid")
	for _, op := range []ops.Operation{ops.ListProjects, ops.ListTokens} {
		if _, shown := w.overHTTP(t, op, ada, ""); !strings.Contains(shown, `"other"`) || !strings.Contains(shown, `"void"`) || strings.Contains(shown, `"oid"`) {
			t.Errorf("%s shows %s", op.Declared().Name, shown)
		}
	}
	_, err := ops.ListSignatures.Run(t.Context(), w.as(ada, ada.Whole(acl.Read)), ops.Listing[ledger.Filter]{})
	Refused(t, err, acl.WrongProject, "name one project")
}

func TestWithdrawingAPersonStopsAllThatTheyMadeInEveryProject(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ctx, void := t.Context(), ops.Target{Store: &w.backend, Project: "void"}
	sign := func(who holder, project string) error {
		_, err := ops.SignSnapshot.Run(ctx, w.as(who, project), ops.Snapshot{Snapshot: wire.SnapshotOf([]byte(who.ID + project))})
		return err
	}
	earlier := w.person("ada", "sign@other")
	Must(0, sign(earlier, "other"))
	ada := w.person("ada", "admin@void")
	Must(0, sign(ada, "void"))
	spec := token.Spec{Name: "job", Scopes: []acl.Scope{acl.Sign}}
	_, err := ops.CreateToken.Run(ctx, w.as(ada, "void"), ops.TokenRequestFor(spec))
	Refused(t, err, acl.InvalidRequest, "must expire")
	spec.ExpiresAt = w.Now().Add(90 * 24 * time.Hour)
	made := Must(ops.CreateToken.Run(ctx, w.as(ada, "void"), ops.TokenRequestFor(spec)))
	job := holder{Caller: Must(w.backend.View.Authenticate(ctx, []byte(made.Secret)))}
	Must(0, sign(job, "void"))
	Must(ops.CreateEndpoint.Run(ctx, w.as(ada, "void"), ops.EndpointRequest{Spec: endpoint.Spec{URL: new("https://ada.test/")}}))

	result := Must(ops.Withdraw.Do(ctx, void, withdrawal.Request{Actor: ada.ID, Since: w.Now().Add(-time.Hour)}))
	if len(result.Keys) != 2 || len(result.Tokens.Created) != 2 || result.Tokens.HasLive() {
		t.Errorf("the withdrawal gave %+v and %+v", result, result.Tokens)
	}
	Refused(t, sign(earlier, "other"), acl.InvalidToken)
	Refused(t, sign(ada, "void"), acl.InvalidToken)
	Refused(t, sign(job, "void"), acl.InvalidToken)
	var got []string
	for _, entry := range Must(ops.ListSignatures.Do(ctx, void.In("*"), ops.Listing[ledger.Filter]{})).Items {
		got = append(got, entry.ActorName+" "+string(entry.Standing))
	}
	if want := []string{" void", "ada@example.com void", "ada@example.com void", " kept"}; !slices.Equal(got, want) {
		t.Errorf("the ledger lists %q, want %q", got, want)
	}

	back := w.person("ada", "admin@void")
	Must(0, sign(back, "void"))
	_, err = w.backend.Webhooks.Publish(ctx, back.Caller, "void", Must(event.Parse([]byte(`{"type":"a.b"}`), event.Limits{Depth: 8})))
	Refused(t, err, acl.MissingScope, "would never be sent")
	_, err = w.backend.Webhooks.Retry(ctx, back.Caller, "void", w.ids["deliveries"], true)
	Refused(t, err, acl.MissingScope, "would never be sent")
}
