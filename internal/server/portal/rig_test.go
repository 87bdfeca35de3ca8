package portal_test

import (
	"context"
	"crypto/rand"
	"errors"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/delivery/webhook"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/server/portal"
	"github.com/voidkeys/voidkeys/internal/signer"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	void   = "/portal/projects/void"
	markup = `"><img src=x onerror=alert(1)>`
)

// replica is a portal whose deliveries may go to loopback, and resolve no name.
type replica struct {
	*Fixture
	portal   *portal.Portal
	projects *project.Projects
	webhooks *webhook.Webhooks
	signer   *signer.Signer
	ledger   *ledger.Recorder
	draw     func(ctx context.Context, token string) (release func(), err error)
	t        testing.TB
}

func start(t testing.TB, s *Fixture, tune ...func(*queue.Options)) *replica {
	return startWith(t, s, func(opts *instance.RunOptions) {
		for _, change := range tune {
			change(&opts.Delivery)
		}
	})
}

func startWith(t testing.TB, s *Fixture, tune func(*instance.RunOptions)) *replica {
	opts := instance.DefaultRunOptions()
	opts.AutoRotate, opts.MaxStale = false, 1000*24*time.Hour // the clock jumps
	opts.Delivery.DevNetworks = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	opts.Delivery.Lookup = func(context.Context, string) ([]netip.Addr, error) { return nil, errors.New("no such host") }
	tune(&opts)
	b, p := s.Run(opts), portal.New(s.Config.Log, portal.Site{})
	backend := instance.ForPortal(b, api.New(api.DefaultLimits(), s.Config.Log))
	p.WaitForCounts()
	p.Attach(backend)
	return &replica{s, p, b.Projects, b.Webhooks, b.Signer, b.Ledger, backend.Draw, t}
}

// endpoint adds one that answers with a status and markup, and is not retried.
func (r *replica) endpoint(status int) endpoint.Endpoint {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, markup)
	}))
	r.t.Cleanup(server.Close)
	e, _, err := r.webhooks.CreateEndpoint(r.t.Context(), acl.Operator, "void", endpoint.Spec{
		URL: &server.URL, Environment: new(endpoint.Development), Description: new(markup), RetryLimit: new(int64(0)),
	}, secret.Value{})
	if err != nil {
		r.t.Fatal(err)
	}
	return e
}

func (r *replica) publish(body string) error {
	event := Must(event.Parse([]byte(body), event.Limits{Depth: 8, Snapshot: 1 << 10}))
	_, err := r.webhooks.Publish(r.t.Context(), acl.Operator, "void", event)
	return err
}

func (r *replica) deliveries(status queue.Status) []queue.Delivery {
	return Must(r.webhooks.Deliveries(r.t.Context(), acl.Operator, "void", queue.Filter{Status: status}, db.Page{})).Items
}

func (r *replica) activeKey() string {
	return *Must(r.Projects.Get(r.t.Context(), acl.Operator, "void")).Summary(r.Now()).Active
}

// sign returns a signature once the ledger has it.
func (r *replica) sign(caller acl.Caller, text string) string {
	signature, _, err := r.signer.SnapshotWithReceipt(r.t.Context(), caller, "void", wire.SnapshotOf([]byte(text)))
	Must(0, err)
	return signature.Sig
}

// fill makes one of everything, and returns what puts their ids into a route's path.
func (r *replica) fill() *strings.Replacer {
	e := r.endpoint(http.StatusBadGateway)
	if err := r.publish(`{"type":"a.b","id":"` + strings.ReplaceAll(markup, `"`, `\"`) + `"}`); err != nil {
		r.t.Fatal(err)
	}
	bintest.Eventually(r.t, "a failed delivery", func() bool { return len(r.deliveries(queue.Failed)) == 1 })
	other, _ := r.Token(acl.Operator, "void", acl.Sign)
	open, _, err := r.Sessions.StartToken(r.t.Context(), other)
	Must(0, err)
	ofEvent := "?id=" + url.QueryEscape(markup) + "&" // a test may add to the address
	return strings.NewReplacer("{project}", "void", "sessions/{id}", "sessions/"+open.ID, "keys/{id}", "keys/"+r.activeKey(), "endpoints/{id}", "endpoints/"+e.ID,
		"deliveries/{id}", "deliveries/"+r.deliveries(queue.Failed)[0].ID, "tokens/{id}", "tokens/"+other.ID,
		"/events/show", "/events/show"+ofEvent, "/events/content", "/events/content"+ofEvent, "/events/send", "/events/send"+ofEvent, "/events/erase", "/events/erase"+ofEvent,
		"/receipt", "/receipt?signature="+url.QueryEscape(r.sign(acl.Operator, "another")))
}

// visitor is a browser, with a session or without.
type visitor struct {
	*replica
	cookies []*http.Cookie
}

func (r *replica) signIn(presented []byte) visitor {
	r.t.Helper()
	return visitor{r, visitor{replica: r}.post("/portal/sign-in", "token", string(presented)).want(303).Result().Cookies()[:1]}
}

func (r *replica) as(project string, scopes ...acl.Scope) visitor {
	_, presented := r.Token(acl.Operator, project, scopes...)
	return r.signIn(presented)
}

func (v visitor) do(req *http.Request) reply {
	for _, cookie := range v.cookies {
		req.AddCookie(cookie)
	}
	w := httptest.NewRecorder()
	v.portal.ServeHTTP(w, req)
	return reply{w, v, req.Method + " " + req.URL.String()}.save()
}

// get goes on to a tenant's own address for the page.
func (v visitor) get(path string) reply {
	r := v.do(httptest.NewRequest("GET", path, nil))
	if r.Code == http.StatusTemporaryRedirect {
		return v.get(r.Header().Get("Location"))
	}
	return r
}

// post sends a form from a page that was just shown to the visitor, unless the fields say otherwise.
func (v visitor) post(path string, fields ...string) reply {
	page := httptest.NewRequest("GET", path, nil)
	for _, cookie := range v.cookies {
		page.AddCookie(cookie)
	}
	for name, value := range map[string]string{"once": rand.Text(), "for": v.portal.ShownTo(page)} {
		if !slices.Contains(fields, name) {
			fields = append(slices.Clip(fields), name, value)
		}
	}
	return v.do(form(path, fields...))
}

// form takes names and values in turn.
func form(path string, fields ...string) *http.Request {
	values := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		values.Add(fields[i], fields[i+1])
	}
	req := httptest.NewRequest("POST", path, strings.NewReader(values.Encode()))
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return req
}

type reply struct {
	*httptest.ResponseRecorder
	to   visitor
	what string
}

func (r reply) want(status int, phrases ...string) reply {
	r.to.t.Helper()
	if r.Code != status {
		r.to.t.Fatalf("%s: status %d, want %d\n%s\n%s", r.what, r.Code, status, r.Body, r.to.Log())
	}
	for _, phrase := range phrases {
		if !strings.Contains(html.UnescapeString(r.Body.String()), phrase) {
			r.to.t.Fatalf("%s does not say %q:\n%s", r.what, phrase, r.Body)
		}
	}
	return r
}

func (r reply) lacks(phrases ...string) reply {
	r.to.t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(r.Body.String(), phrase) {
			r.to.t.Fatalf("%s has %q:\n%s", r.what, phrase, r.Body)
		}
	}
	return r
}

// follow goes where redirects lead, with the cookies that they set.
func (r reply) follow() reply {
	r.to.t.Helper()
	for r.want(303); r.Code == 303; {
		v := visitor{r.to.replica, slices.Clone(r.to.cookies)}
		for _, set := range r.Result().Cookies() {
			v.cookies = slices.DeleteFunc(v.cookies, func(c *http.Cookie) bool { return c.Name == set.Name })
			if set.MaxAge > 0 {
				v.cookies = append(v.cookies, set)
			}
		}
		r = v.get(r.Header().Get("Location"))
	}
	return r
}

// leadsTo follows redirects to a page that says each phrase.
func (r reply) leadsTo(phrases ...string) reply {
	r.to.t.Helper()
	return r.follow().want(200, phrases...)
}

// hidden returns the value of the page's first hidden field of a name.
func (r reply) hidden(name string) string {
	return html.UnescapeString(regexp.MustCompile(`type="hidden" name="` + name + `" value="([^"]*)"`).FindStringSubmatch(r.Body.String())[1])
}
