package sso_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/auth/sso"
	"github.com/voidkeys/voidkeys/internal/testenv/issuertest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

type (
	claims    = map[string]any
	behaviour = issuertest.Behaviour
)

func answers(path string, status int, body string) behaviour {
	return behaviour{Routes: map[string]http.HandlerFunc{path: func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}}}
}

func manyGroups(n int) (groups []string) {
	for i := range n {
		groups = append(groups, fmt.Sprintf("%036d", i))
	}
	return append(groups, "ops")
}

// changed opens the callback with one parameter changed.
func changed(name, value string) func(browser) page {
	return func(b browser) page { return b.open(with(b.callback(), name, value)) }
}

const (
	stale      = "has expired, has been used, or began in another browser"
	spent      = "no longer accepts this sign-in"
	unaccepted = "answer cannot be accepted"
	down       = "provider cannot be reached"
	tooMany    = "more groups than the provider will list"
	whomToAsk  = "which group you need, and the administrator of 127.0.0.1"
	discovery  = "/.well-known/openid-configuration"
	echo       = issuertest.ClientSecret + issuertest.CodePrefix + issuertest.AccessToken
)

var failures = []struct {
	name      string
	provider  behaviour
	config    func(*sso.Config)
	visit     func(browser) page // nil for a plain sign-in
	says, log string
	outcome   sso.Outcome // Refused if empty
}{
	{name: "wrong state", visit: changed("state", "AAAA"), says: stale},
	{name: "no state", visit: changed("state", ""), says: stale},
	{name: "another browser's reply", visit: func(b browser) page { return b.open(b.browser().callback()) }, says: stale},
	{name: "another browser's reply during an own sign-in", says: stale, visit: func(b browser) page {
		b.callback()
		return b.open(b.browser().callback())
	}},
	{name: "late state", says: stale, log: "the state has expired", visit: func(b browser) page {
		back := b.callback()
		b.Advance(sso.AttemptLife)
		return b.open(back)
	}},
	{name: "reused state and nonce, with a new code", says: stale, log: "used before", visit: func(b browser) page {
		atProvider := b.step(b.url + sso.StartPath)
		b.copied().open(atProvider).says("Signed in as")
		return b.open(atProvider)
	}},
	{name: "wrong code", visit: changed("code", issuertest.CodePrefix), says: spent},
	{name: "no code", visit: changed("code", ""), says: unaccepted},
	{name: "reused code", says: spent, visit: func(b browser) page {
		back := b.callback()
		b.copied().open(back).says("Signed in as")
		return b.open(back)
	}},
	{name: "another sign-in's code", says: spent, visit: func(b browser) page {
		return changed("code", parameter(b.browser().callback(), "code"))(b)
	}},
	{name: "wrong nonce", provider: behaviour{Claims: claims{"nonce": "other"}}, says: unaccepted, log: "another nonce"},
	{name: "no nonce", provider: behaviour{Claims: claims{"nonce": nil}}, says: unaccepted, log: "another nonce"},
	{name: "another issuer's token", provider: behaviour{Claims: claims{"iss": "https://other.example"}}, says: unaccepted, log: "different provider"},
	{name: "another issuer's reply", visit: changed("iss", "https://other.example"), says: unaccepted, log: "from another issuer"},
	{name: "another issuer's discovery", provider: answers(discovery, 200, `{"issuer":"https://other.example"}`), says: down, log: "that of another issuer", outcome: sso.Unavailable},
	{name: "another key", says: unaccepted, log: "no key of the issuer", visit: func(b browser) page {
		b.provider.Behave(behaviour{Signer: issuertest.Start(b.t)})
		return b.signIn()
	}},
	{name: "another client's token", provider: behaviour{Claims: claims{"aud": "other"}}, says: unaccepted, log: "expected audience"},
	{name: "a second audience", provider: behaviour{Claims: claims{"aud": []string{"other", issuertest.ClientID}}}, says: unaccepted, log: "another client's"},
	{name: "another authorized party", provider: behaviour{Claims: claims{"azp": "other"}}, says: unaccepted, log: "another client's"},
	{name: "expired token", provider: behaviour{Claims: claims{"exp": 1}}, says: unaccepted, log: "expired"},
	{name: "no subject", provider: behaviour{Claims: claims{"sub": nil}}, says: unaccepted, log: "no usable subject"},
	{name: "no ID token", provider: answers("/token", 200, `{"access_token":"x"}`), says: unaccepted, log: "no ID token"},
	{name: "wrong client secret", config: func(c *sso.Config) { c.ClientSecret = secret.Text("CLIENTSECRET2") }, says: unaccepted, log: "invalid_client"},
	{name: "cancelled", visit: changed("error", "access_denied"), says: "was cancelled"},
	{name: "an error that echoes secrets", provider: answers("/token", 400, `{"error":"`+echo+`","error_description":"`+echo+`"}`), says: unaccepted},
	{name: "a reply that echoes secrets", provider: answers("/token", 200, echo), says: unaccepted, log: "malformed"},
	{name: "an endless reply", provider: answers("/token", 200, strings.Repeat(" ", 1<<20)), says: unaccepted, log: "too long"},

	{name: "no role", provider: behaviour{Claims: claims{"groups": []string{"sales", "Ops", "ops "}}}, says: whomToAsk, log: "3 groups", outcome: sso.NoRole},
	{name: "an empty list of groups", provider: behaviour{Claims: claims{"groups": []string{}}, UserInfo: claims{"groups": "ops"}}, says: whomToAsk, outcome: sso.NoRole},
	{name: "an address that reads as a group", provider: behaviour{Claims: claims{"groups": nil, "email": "ops"}}, says: whomToAsk, outcome: sso.NoRole},
	{name: "absent groups", provider: behaviour{Claims: claims{"groups": nil}}, says: whomToAsk, log: "--sso-groups-claim", outcome: sso.NoRole},
	{name: "groups that are no list", provider: behaviour{Claims: claims{"groups": claims{"ops": true}}}, says: unaccepted, log: "not a list"},
	{name: "groups left out for their number", says: tooMany, outcome: sso.NoRole, provider: behaviour{Claims: claims{
		"groups": nil, "_claim_names": claims{"groups": "src1"}, "_claim_sources": claims{"src1": claims{"endpoint": "http://127.0.0.1:1/groups"}},
	}}},
	{name: "groups only said to exist", provider: behaviour{Claims: claims{"groups": nil, "hasgroups": true}}, says: tooMany, outcome: sso.NoRole},
	{name: "more groups than fit", provider: behaviour{Claims: claims{"groups": manyGroups(1000)}}, says: tooMany, outcome: sso.NoRole},
	{name: "another subject's UserInfo", says: unaccepted, log: "another subject", provider: behaviour{
		Claims: claims{"groups": nil}, UserInfo: claims{"sub": "bob", "groups": []string{"ops"}},
	}},

	{name: "provider down", provider: answers(discovery, 503, ""), says: down, outcome: sso.Unavailable},
	{name: "keys down", provider: answers("/keys", 503, ""), says: down, outcome: sso.Unavailable},
	{name: "token endpoint down", provider: answers("/token", 503, echo), says: down, log: "answered 503", outcome: sso.Unavailable},
	{name: "UserInfo down", says: down, log: "UserInfo answered 500", outcome: sso.Unavailable, provider: behaviour{
		Claims: claims{"groups": nil}, Routes: answers("/userinfo", 500, echo).Routes,
	}},
	{name: "provider in a network that is not named", config: func(c *sso.Config) { c.Networks = nil }, says: down, log: "--oidc-networks", outcome: sso.Unavailable},
}

// copied returns another browser with the same cookies.
func (b browser) copied() browser {
	other, pages := b.browser(), Must(url.Parse(b.url+"/portal/"))
	for _, cookie := range b.jar.Cookies(pages) {
		cookie.Path = "/portal"
		other.jar.SetCookies(pages, []*http.Cookie{cookie})
	}
	return other
}

func TestSignInThatGoesWrongAdmitsNobodyAndShowsNoSecret(t *testing.T) {
	Each(t, func(t *testing.T, f *Fixture) {
		r := startReplicas(f)
		for _, c := range failures {
			t.Run(c.name, func(t *testing.T) {
				if c.config == nil {
					c.config = func(*sso.Config) {}
				}
				if c.visit == nil {
					c.visit = browser.signIn
				}
				if c.outcome == "" {
					c.outcome = sso.Refused
				}
				b, before := r.site(t, c.config).browser(), len(f.Log())
				b.provider.Behave(c.provider)
				c.visit(b).says(c.says, `name="token"`)
				if b.isSignedIn() || b.latest.Load() != c.outcome {
					t.Errorf("signed in: %t; counted as %s, want %s", b.isSignedIn(), b.latest.Load(), c.outcome)
				}
				if logged := f.Log()[before:]; !strings.Contains(logged, "a sign-in failed") || !strings.Contains(logged, c.log) {
					t.Errorf("the log does not say %q:\n%s", c.log, logged)
				}
			})
		}
	})
}

func rolesOn(p page) (roles []string) {
	for _, match := range regexp.MustCompile(`class="tag">(\w+@[\w*]+)<`).FindAllStringSubmatch(p.text, -1) {
		roles = append(roles, match[1])
	}
	return roles
}

func TestPersonGetsExactlyTheRolesOfTheirGroups(t *testing.T) {
	Each(t, func(t *testing.T, f *Fixture) {
		r := startReplicas(f)
		for _, c := range []struct {
			provider    behaviour
			name, roles string
		}{
			{behaviour{}, "alice@example.com", "admin@void"},
			{behaviour{Claims: claims{"groups": []any{"auditors", 7, "sales", "cn=ci,dc=example"}}}, "alice@example.com", "read@* sign@void"},
			{behaviour{Claims: claims{"groups": "auditors"}}, "alice@example.com", "read@*"},
			{behaviour{Claims: claims{"groups": manyGroups(200)}}, "alice@example.com", "admin@void"},
			{behaviour{Claims: claims{"groups": nil, "email": nil}, UserInfo: claims{"groups": []string{"auditors"}, "email": "a@example.com"}}, "a@example.com", "read@*"},
			{behaviour{Claims: claims{"email": nil}, Routes: answers("/userinfo", 500, "").Routes}, "alice", "admin@void"},
			{behaviour{Claims: claims{"email": "boss@example.com", "email_verified": false, "preferred_username": "al"}}, "al", "admin@void"},
			{behaviour{Claims: claims{"email": "a\x1b[2J@example.com"}}, "alice", "admin@void"},
			{behaviour{Claims: claims{"aud": []string{"other", issuertest.ClientID}, "azp": issuertest.ClientID}}, "alice@example.com", "admin@void"},
		} {
			b := r.site(t).browser()
			b.provider.Behave(c.provider)
			roles := rolesOn(b.signIn().says("Signed in as " + c.name + " <"))
			if !slices.Equal(roles, strings.Fields(c.roles)) || b.latest.Load() != sso.Admitted {
				t.Errorf("%v gave %q, counted as %s; want %s", c.provider.Claims, roles, b.latest.Load(), c.roles)
			}
		}
	})
}

func TestSignInNeverLeadsOffTheSite(t *testing.T) {
	Each(t, func(t *testing.T, f *Fixture) {
		b := startReplicas(f).site(t).browser()
		const home, audit = "/portal/projects/void/keys", "/portal/projects/void/audit?action=key.rotated"
		for next, want := range map[string]string{
			audit: audit, "https://other.example" + audit: audit, "//other.example" + audit: audit,
			"https://other.example/": home, "//other.example": home, `/\other.example`: home, "javascript:alert(1)": home,
			"/portal/projects/../../..//other.example": home, "/portal/sso": home, audit + strings.Repeat("x", 5000): home,
		} {
			if at := b.open(with(b.url+sso.StartPath, "next", next)).says("Signed in as").at; at.String() != b.url+want {
				t.Errorf("%.100q led to %s", next, at)
			}
		}

		request := Must(http.NewRequest(http.MethodGet, b.url+sso.StartPath, nil))
		request.Host = "other.example"
		moved := b.send(request, false).header.Get("Location")
		request.URL = Must(url.Parse(moved))
		atProvider := b.send(request, false).header.Get("Location")
		if !strings.HasPrefix(moved, b.url+"/") || parameter(atProvider, "redirect_uri") != b.url+sso.CallbackPath {
			t.Errorf("another Host led to %s, and then to %s", moved, atProvider)
		}
	})
}

func TestTwoTabsSignInAtOnce(t *testing.T) {
	Each(t, func(t *testing.T, f *Fixture) {
		b := startReplicas(f).site(t).browser()
		first, second := b.callback(), b.callback()
		b.open(first).says("Signed in as")
		b.open(second).says("Signed in as")
	})
}

func TestSomeoneTakenOutOfAGroupLosesItWithinTheHour(t *testing.T) {
	Each(t, func(t *testing.T, f *Fixture) {
		b := startReplicas(f).site(t).browser()
		audit := b.url + "/portal/projects/void/audit"
		afterAnHour := func(groups ...string) page {
			b.provider.Behave(behaviour{Claims: claims{"groups": groups}})
			f.Advance(time.Hour)
			next, found := strings.CutPrefix(b.open(audit).header.Get("Refresh"), "0; url=")
			if !found {
				t.Fatal("the portal does not ask the provider again")
			}
			return b.open(b.url + next)
		}
		b.signIn().says("admin@void")
		if p := afterAnHour("auditors"); p.at.String() != audit || rolesOn(p)[0] != "read@*" {
			t.Errorf("after an hour the browser is at %s, with %q", p.at, rolesOn(p))
		}
		afterAnHour("sales").says(whomToAsk)
		if p := b.open(audit).says(`name="token"`); p.header.Get("Refresh") != "" {
			t.Error("the portal goes round again after a refusal")
		}
	})
}

func TestTokensAndSessionsWorkWhileTheProviderIsDown(t *testing.T) {
	Each(t, func(t *testing.T, f *Fixture) {
		s := startReplicas(f).site(t)
		person, operator := s.browser(), s.browser()
		person.signIn()
		s.provider.Down.Store(true)
		asked := s.provider.Requests.Load()
		form := Must(http.NewRequest(http.MethodPost, s.url+"/portal/sign-in", strings.NewReader("token="+string(f.AdminToken.Reveal()))))
		form.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		operator.send(form, true).says("Signed in as admin")
		if !person.isSignedIn() || s.provider.Requests.Load() != asked {
			t.Error("a token or a session needed the provider")
		}
	})
}

func TestTenantsPortalHasNoSingleSignOn(t *testing.T) {
	Each(t, func(t *testing.T, f *Fixture) {
		s := startReplicas(f).site(t)
		s.browser().open(s.url + "/portal").says(`href="/portal/sso`)
		tenants := s.pages.ForTenants("https://hooks.example.com")
		for path, want := range map[string]int{sso.StartPath: 404, sso.CallbackPath: 404, sso.LoginPath: 404, "/portal/sign-in": 200} {
			w := httptest.NewRecorder()
			tenants.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
			if w.Code != want || strings.Contains(w.Body.String(), sso.StartPath) {
				t.Errorf("%s: %d\n%s", path, w.Code, w.Body)
			}
		}
	})
}
