package portal_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/server/portal"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func TestWayBackComesOnlyFromTheLinkAndOutlastsItsSession(t *testing.T) {
	r := onSQLite(t)
	maker, _ := r.Token(acl.Operator, "void", acl.Admin)
	link := func(tenant, back string) (string, error) {
		code, _, err := r.Tokens.CreateLink(t.Context(), maker, "void", token.LinkSpec{TenantID: tenant, Scopes: []acl.Scope{acl.Read}, ReturnURL: back})
		return "/portal/enter?returnUrl=https://elsewhere.example&link=" + string(code.Reveal()), err
	}
	for _, bad := range []string{
		"javascript:alert(1)", "//app.example", "/settings", "https://", "https://:443", "https://app.example@elsewhere.example", `https://app.example\.elsewhere.example`,
		"https://app.example/a b", "https://app.example/\n", "https://аpp.example", "https://app.example/" + strings.Repeat("a", 256),
	} {
		_, err := link("alpha", bad)
		Refused(t, err, acl.InvalidRequest, "returnUrl")
	}

	const alphas, betas = `href="https://alpha.example/a?b=c&d#e"`, `href="http://beta.example:8080"`
	alpha := visitor{replica: r}.get(Must(link("alpha", "https://alpha.example/a?b=c&d#e"))).leadsTo(alphas, "Back to alpha.example").lacks("elsewhere")
	beta := alpha.to.get(Must(link("beta", "http://beta.example:8080"))).leadsTo(betas).lacks("alpha")
	alphasPage, betasPage := strings.TrimPrefix(alpha.what, "GET "), strings.TrimPrefix(beta.what, "GET ")
	root, _, _ := strings.Cut(betasPage, "/projects")
	v := beta.to.post(root+"/sign-out").leadsTo("You are signed out", betas).to
	v.get(betasPage).leadsTo(betas)
	v.get("/portal/").leadsTo("Signed in as alpha")

	r.Advance(13 * time.Hour)
	ended := v.get(alphasPage).leadsTo("session has ended", alphas).lacks("beta", `name="token"`)
	signIn := strings.TrimPrefix(ended.what, "GET ")
	ended.to.get(signIn).want(200, alphas)
	visitor{replica: r}.get(signIn).want(200).lacks("alpha.example")
}

func TestCookieWithoutTheHostPrefixAdmitsNobodyOverTLS(t *testing.T) {
	v := onSQLite(t).as("void", acl.Read)
	v.get("https://keys.example" + void + "/keys").want(303)
	prefixed := visitor{v.replica, []*http.Cookie{{Name: "__Host-" + v.cookies[0].Name, Value: v.cookies[0].Value}}}
	prefixed.get("https://keys.example" + void + "/keys").want(200)
}

func TestTenantIsNotToldWhatTheServiceWaitsFor(t *testing.T) {
	t.Parallel()
	w := httptest.NewRecorder()
	starting := portal.New(slog.New(slog.DiscardHandler), portal.Site{Name: "Acme Press"}).ForTenants("https://keys.example")
	starting.ServeHTTP(w, httptest.NewRequest("GET", "/portal/", nil))
	reply{w, visitor{replica: &replica{t: t}}, "a start"}.want(503, "Acme Press", "no fault of yours").lacks("KMS", "voidkeys")
}

func TestWaitingSecretIsReplacedOnlyOnPurpose(t *testing.T) {
	r := onSQLite(t)
	v, page := r.as("void", acl.Endpoints), void+"/endpoints/"+r.endpoint(http.StatusOK).ID
	change := func(fields ...string) reply {
		return v.post(page+"/secret", append(fields, "seen", v.get(page).hidden("seen"))...)
	}
	v.get(page).lacks(`name="replace"`)
	change().leadsTo("only this once", "A new secret is waiting", `name="replace" required`, "How to verify", "/api/projects/void/keys")
	change().leadsTo("That did not work", "the receiver may have it").lacks("only this once")
	change("replace", "on").leadsTo("only this once", "never will")
	r.Advance(25 * time.Hour)
	r.as("void", acl.Endpoints).get(page).want(200, "Make a new secret").lacks(`name="replace"`)
}

func TestTypeThatMatchesNoEventIsSavedWithANote(t *testing.T) {
	r := onSQLite(t)
	Must(0, r.publish(`{"type":"order.made","tenantId":"acme"}`))
	Must(0, r.publish(`{"type":"invoice.sent","tenantId":"rival"}`))
	maker, _ := r.Token(acl.Operator, "void", acl.Admin)
	list := visitor{replica: r}.get(r.link(maker, acl.Endpoints)).follow()
	add := list.address("/endpoints/new")
	list.to.get(add).want(200, "/endpoints/event-types", "A hub is")
	list.to.post(add, "url", "https://example.com", "format", "void", "environment", "production", "retryLimit", "1",
		"eventTypes", "order.*, invoice.sent, order.maid, voidkeys.key.*").leadsTo("is added", "No recent event matches <code>invoice.sent, order.maid</code>")
}

func TestNamesCannotReorderAPage(t *testing.T) {
	r := onSQLite(t)
	const name = "ada\u2069\u202enimda"
	_, presented, err := r.Tokens.Create(t.Context(), acl.Operator, token.Spec{Name: name, Scopes: []acl.Scope{acl.Admin}}, "void")
	Must(0, err)
	v := r.signIn(presented.Reveal())
	for _, page := range []string{"/tokens", "/sessions", "/audit"} {
		v.get(void+page).want(200, `Signed in as ada\u2069\u202enimda`).lacks("\u202e", "\u2069")
	}
	added := v.post(void+"/endpoints/new", "url", "https://example.com", "format", "void", "environment", "production", "retryLimit", "1", "name", name, "description", name).follow()
	v.get(added.address("/edit")).want(200, `value="`+name+`"`, name+"</textarea>")
}
