package ops_test

import (
	"cmp"
	"context"
	"errors"
	"net/http/httptest"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/session"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ops"
	"github.com/voidkeys/voidkeys/internal/server/api"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// bodies has an input for each operation that would not get as far as its rule with an empty one.
var bodies = map[string]string{
	"createToken":     `{"name":"job","scopes":["sign"],"project":"void"}`,
	"replayEndpoint":  `{"since":"2026-01-01T00:00:00Z"}`,
	"revokeKey":       `{"reason":"drill"}`,
	"withdraw":        `{"sha256":"` + strings.Repeat("0", 64) + `"}`,
	"undoWithdrawal":  `{"sha256":"` + strings.Repeat("0", 64) + `"}`,
	"tallySignatures": `{"Bounds":["2026-01-01T00:00:00Z","2026-01-02T00:00:00Z"]}`,
}

// world is a server whose project void has one of everything, which is the tenant acme's where it can be.
type world struct {
	*Fixture
	t       *testing.T
	backend ops.Backend
	api     *api.API
	ids     map[string]string // by the part of a path that comes before the id
}

func newWorld(t *testing.T) *world {
	s := New(t, instance.Config{DataDir: t.TempDir() + "/data"})
	w := &world{Fixture: s, t: t}
	options := instance.DefaultRunOptions()
	options.AutoRotate, options.Delivery.Deliver = false, false
	options.Delivery.Lookup = noSuchHost
	w.backend, w.api = s.Run(options), api.New(api.DefaultLimits(), s.Config.Log)
	w.api.Attach(w.backend)

	ctx, void := t.Context(), ops.Target{Store: &w.backend, Project: "void"}
	Must(ops.CreateProject.Do(ctx, void, project.Spec{Name: "other"}))
	Must(ops.SignSnapshot.Do(ctx, void, ops.Snapshot{Snapshot: wire.SnapshotOf([]byte("hello"))}))
	spec := endpoint.Spec{URL: new("https://receiver.test/"), TenantID: endpoint.Clearable{Set: true, Value: "acme"}}
	made := Must(ops.CreateEndpoint.Do(ctx, void, ops.EndpointRequest{Spec: spec}))
	event := Must(ops.TestEndpoint.Do(ctx, void, ops.One{ID: made.ID}))
	w.ids = map[string]string{
		"endpoints":  made.ID,
		"events":     event.ID,
		"deliveries": Must(ops.ListDeliveries.Do(ctx, void, ops.Listing[queue.Filter]{})).Items[0].ID,
		"keys":       Must(ops.GetKeys.Do(ctx, void, ops.None{})).Active,
		"tokens":     w.holder("void", "", acl.Sign).ID,
		"sessions":   w.person("sam", "sign@void").Session,
		"entries":    "000.p/1",
	}
	return w
}

// holder is a caller with its token.
type holder struct {
	acl.Caller
	secret string
}

func (w *world) holder(project, tenant string, scopes ...acl.Scope) holder {
	spec := token.Spec{Name: "test", Project: project, Scopes: scopes, RateLimit: new(int64(1000))}
	if tenant != "" {
		spec.TenantID = &tenant
	}
	made := Must(ops.CreateToken.Do(w.t.Context(), ops.Target{Store: &w.backend, Project: project}, ops.TokenRequestFor(spec)))
	return holder{Must(w.backend.View.Authenticate(w.t.Context(), []byte(made.Secret))), made.Secret}
}

func (w *world) person(subject, roles string) holder {
	person := session.Person{Issuer: "https://id.test", Subject: subject, Name: subject + "@example.com"}
	_, made, err := w.backend.Sessions.StartPerson(w.t.Context(), person, acl.SplitRoles(roles), time.Time{})
	Must(0, err)
	return holder{Must(w.backend.View.Authenticate(w.t.Context(), made.Reveal())), string(made.Reveal())}
}

var pathID = regexp.MustCompile(`(\w+)/\{(\w+)\}`)

// named returns the ids of the things that an operation's path names, apart from the project.
func (w *world) named(t *testing.T, d *ops.Declaration) map[string]string {
	named := map[string]string{}
	for _, match := range pathID.FindAllStringSubmatch(d.Path, -1) {
		kind, member := match[1], match[2]
		if member == "project" {
			continue
		}
		if w.ids[kind] == "" {
			t.Fatalf("newWorld must make one of the %s", kind)
		}
		named[member] = w.ids[kind]
	}
	return named
}

// A way runs an operation in a project. It returns the code of any refusal, and all that the caller was shown.
type way func(t *testing.T, op ops.Operation, who holder, project string) (acl.Code, string)

func (w *world) overHTTP(t *testing.T, op ops.Operation, who holder, project string) (acl.Code, string) {
	d := op.Declared()
	path, body := strings.Replace(d.Path, "{project}", project, 1), ""
	for member, id := range w.named(t, d) {
		path = strings.Replace(path, "{"+member+"}", id, 1)
	}
	if d.TakesBody() {
		body = cmp.Or(bodies[d.Name], "{}")
	}
	request, reply := httptest.NewRequest(d.Method, path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+who.secret)
	request.Header.Set("Content-Type", "application/json")
	w.api.Handler().ServeHTTP(reply, request)
	var problem struct {
		Code acl.Code `json:"code"`
	}
	_ = json.Unmarshal(reply.Body.Bytes(), &problem) // anything else is no refusal
	return problem.Code, reply.Body.String()
}

type serve func(context.Context, *ops.Call, func(any) error) (any, error)

func (w *world) onStore(t *testing.T, op ops.Operation, who holder, project string) (acl.Code, string) {
	return w.call(t, op.Declared(), op.Serve, who, project)
}

func (w *world) unlimited(t *testing.T, op ops.Operation, who holder, project string) (acl.Code, string) {
	rule := op.(interface {
		ServeUnlimited(context.Context, *ops.Call, func(any) error) (any, error)
	})
	return w.call(t, op.Declared(), rule.ServeUnlimited, who, project)
}

func (w *world) call(t *testing.T, d *ops.Declaration, serve serve, who holder, project string) (acl.Code, string) {
	if d.Path != "" && !d.NamesProject() {
		project = who.Home(d.Scope)
	}
	out, err := serve(t.Context(), &ops.Call{Backend: &w.backend, Caller: who.Caller, Project: project}, func(in any) error {
		for name, member := range ops.Members(in, "path") {
			reflect.ValueOf(member).Elem().SetString(cmp.Or(w.named(t, d)[name], w.ids["tokens"]))
		}
		if body, found := bodies[d.Name]; found {
			return json.Unmarshal([]byte(body), in)
		}
		return nil
	})
	if err != nil {
		return acl.RefusalOf(err).Code, ""
	}
	return "", string(Must(json.Marshal(out)))
}

// The portal's routes are walked in its own package, by TestEveryPageAndFormRefusesOutsiders.
func TestEveryOperationRefusesOutsidersByEveryWayIn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	stranger, rival := w.holder("other", "", acl.Admin), w.holder("void", "rival", acl.Read, acl.Endpoints)
	lacking := map[acl.Scope]holder{}
	for _, needed := range append(acl.Scopes(), acl.SeeEndpoints, acl.SignedIn) {
		others := slices.DeleteFunc(acl.Scopes(), func(held acl.Scope) bool { return acl.Caller{Scopes: []acl.Scope{held}}.Has(needed) })
		lacking[needed] = w.holder(acl.AllProjects, "", others...)
	}
	before := Must(w.Store.VerifyAudit(t.Context(), acl.Operator))

	for _, op := range ops.All() {
		d := op.Declared()
		if d.Scope == ops.Open {
			continue
		}
		ways := map[string]way{"on the store": w.onStore, "in the change itself": w.unlimited}
		if d.Path != "" {
			ways["through the API"] = w.overHTTP
		}
		for name, try := range ways {
			t.Run(d.Name+" "+name, func(t *testing.T) {
				refused := func(who holder, want acl.Code) {
					t.Helper()
					if code, shown := try(t, op, who, "void"); code != want {
						t.Errorf("%+v got %q, want %q: %s", who.Caller, code, want, shown)
					}
				}
				// Within its own reach a caller may get an answer, but none about the things of others.
				keptApart := func(who holder, project string) {
					t.Helper()
					code, shown := try(t, op, who, project)
					if len(w.named(t, d)) > 0 && !strings.HasSuffix(string(code), "_not_found") {
						t.Errorf("%+v named another's and got %q: %s", who.Caller, code, shown)
					}
					for kind, id := range w.ids {
						if code == "" && strings.Contains(shown, id) {
							t.Errorf("%+v was shown one of another's %s: %s", who.Caller, kind, shown)
						}
					}
				}

				refused(lacking[d.Scope], acl.MissingScope)
				if d.NamesProject() || d.AllProjects {
					refused(stranger, acl.WrongProject)
				}
				if d.Path == "" {
					if code, _ := try(t, op, stranger, "void"); code != acl.WrongProject && code != acl.TokenNotFound {
						t.Errorf("another project's admin got %q", code)
					}
				}
				switch {
				case d.AllProjects:
				case strings.Contains(bodies[d.Name], `"void"`):
					refused(stranger, acl.WrongProject)
				case !d.TakesBody() || len(w.named(t, d)) > 0:
					keptApart(stranger, "other")
				}
				switch {
				case d.AllProjects:
					refused(rival, acl.WrongProject)
				case d.Scope == acl.Endpoints || d.Scope == acl.SeeEndpoints:
					keptApart(rival, "void")
				default:
					refused(rival, acl.MissingScope)
				}
			})
		}
	}
	if after := Must(w.Store.VerifyAudit(t.Context(), acl.Operator)); after != before {
		t.Errorf("the audit log went from %v to %v", before, after)
	}
}

func TestStoreAloneRunsOrRefusesEveryOperation(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.backend = *w.Open().Backend()
	for _, op := range ops.All() {
		// An operation that reached for a part of a server would panic.
		code, _ := w.onStore(t, op, holder{Caller: acl.Operator}, "void")
		if d := op.Declared(); code == acl.InternalError || d.NeedsServer && code != acl.InvalidRequest {
			t.Errorf("%s got %q", d.Name, code)
		}
	}
}

func noSuchHost(context.Context, string) ([]netip.Addr, error) {
	return nil, errors.New("no such host")
}
