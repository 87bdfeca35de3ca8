package sso_test

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/auth/sso"
	"github.com/voidkeys/voidkeys/internal/host/source"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/server/portal"
	"github.com/voidkeys/voidkeys/internal/testenv/issuertest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// replicas is two that share a store and nothing else.
type replicas struct {
	*Fixture
	backends []api.Backend
}

func startReplicas(s *Fixture) replicas {
	opts := instance.DefaultRunOptions()
	opts.AutoRotate, opts.MaxStale = false, 1000*time.Hour // the clock jumps
	return replicas{s, []api.Backend{s.Run(opts), s.Run(opts)}}
}

// site is the replicas, which take requests in turn at one address, and a provider of their own.
type site struct {
	*Fixture
	t        *testing.T
	url      string
	provider *issuertest.Provider
	pages    *portal.Portal
	latest   atomic.Value // the outcome of the latest sign-in
}

func (r replicas) site(t *testing.T, tune ...func(*sso.Config)) *site {
	var handlers []http.Handler
	var turn atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		handlers[int(turn.Add(1))%len(handlers)].ServeHTTP(w, req)
	}))
	s := &site{Fixture: r.Fixture, t: t, url: "http://" + server.Listener.Addr().String(), provider: issuertest.StartProvider(t)}
	config := sso.Config{
		Issuer: s.provider.URL, ClientID: issuertest.ClientID, ClientSecret: secret.Text(issuertest.ClientSecret), URL: s.url, GroupsClaim: "groups",
		Rules: rules("ops=admin@void", "auditors=read@*", "cn=ci,dc=example=sign@void"), Networks: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")},
	}
	for _, change := range tune {
		change(&config)
	}
	for _, b := range r.backends {
		routes := api.New(api.DefaultLimits(), r.Config.Log)
		routes.Attach(b)
		backend := instance.ForPortal(b, routes)
		backend.SSO = sso.New(config, b.Store, func(o sso.Outcome) { s.latest.Store(o) })
		s.pages = portal.New(r.Config.Log, portal.Site{})
		s.pages.Attach(backend)
		handlers = append(handlers, source.Proxies(config.Networks).Handler(s.pages.Beside(routes.Handler())))
	}
	server.Start()
	t.Cleanup(server.Close)
	return s
}

func rules(texts ...string) []sso.Rule {
	parsed := make([]sso.Rule, len(texts))
	for i, text := range texts {
		Must(0, parsed[i].UnmarshalText([]byte(text)))
	}
	return parsed
}

// browser keeps cookies.
type browser struct {
	*site
	jar http.CookieJar
}

func (s *site) browser() browser { return browser{s, Must(cookiejar.New(nil))} }

type page struct {
	t      *testing.T
	status int
	header http.Header
	at     *url.URL
	text   string
}

// send fails the test if a redirect leaves loopback, or the reply or the log shows a secret.
func (b browser) send(request *http.Request, follow bool) page {
	b.t.Helper()
	client := http.Client{Jar: b.jar, CheckRedirect: func(next *http.Request, _ []*http.Request) error {
		if next.URL.Hostname() != "127.0.0.1" {
			b.t.Errorf("a redirect leads to %s", next.URL)
		} else if follow {
			return nil
		}
		return http.ErrUseLastResponse
	}}
	reply, err := client.Do(request)
	if err != nil {
		b.t.Fatal(err)
	}
	defer reply.Body.Close()
	p := page{b.t, reply.StatusCode, reply.Header, reply.Request.URL, html.UnescapeString(string(Must(io.ReadAll(reply.Body))))}
	shown := b.Log()
	if follow {
		shown += p.text
	}
	for _, hidden := range []string{"CLIENTSECRET", issuertest.CodePrefix, issuertest.AccessToken, "eyJhbGci"} {
		if strings.Contains(shown, hidden) {
			b.t.Fatalf("a page or the log shows %s:\n%s", hidden, shown)
		}
	}
	return p
}

func (b browser) open(address string) page {
	b.t.Helper()
	return b.send(Must(http.NewRequest(http.MethodGet, address, nil)), true)
}

// step returns where an address redirects to.
func (b browser) step(address string) string {
	b.t.Helper()
	return b.send(Must(http.NewRequest(http.MethodGet, address, nil)), false).header.Get("Location")
}

func (b browser) signIn() page { return b.open(b.url + sso.StartPath) }

// callback returns the address to which the provider sends the browser back.
func (b browser) callback() string { return b.step(b.step(b.url + sso.StartPath)) }

func (b browser) isSignedIn() bool {
	return strings.Contains(b.open(b.url+"/portal/projects").text, "Signed in as")
}

func (p page) says(phrases ...string) page {
	p.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(p.text, phrase) {
			p.t.Fatalf("%s (%d) does not say %q:\n%s", p.at, p.status, phrase, p.text)
		}
	}
	return p
}

// with sets one parameter of an address.
func with(address, name, value string) string {
	u := Must(url.Parse(address))
	query := u.Query()
	query.Set(name, value)
	u.RawQuery = query.Encode()
	return u.String()
}

func parameter(address, name string) string { return Must(url.Parse(address)).Query().Get(name) }
