package portal_test

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/server/portal"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

var (
	operatorsWords = regexp.MustCompile(`(?i)\s--[a-z]+|\bscopes?\b|admin\.token|voidkeys [a-z]+|cascade|retention|\bKMS\b|database|ledger|` +
		`\bthe store\b|\b(its|the) log\b|\sproject|operator|this token|release 0|\stenantId|rateLimit`)

	notProse = regexp.MustCompile(`(?s)<title>.*?</title>|<[^>]*>`)
	links    = regexp.MustCompile(`<a [^>]*href="(/portal/[^"#]*)`)
	filter   = regexp.MustCompile(`\?([^i]|in).*`)
	forms    = regexp.MustCompile(`(?s)<form [^>]*method="post"[^>]* action="([^"]*)".*?</form>`)
	inputs   = regexp.MustCompile(`<input [^>]*>|(?s)<select .*?</select>`)
	// refusal finds a problem that is about no field, so that nothing typed could have avoided it.
	refusal = regexp.MustCompile(`(?s)role="alert".*?</strong>\s*<p>([^<]+)`)
)

// crawler follows every link and presses every button that a visitor is shown.
type crawler struct {
	visitor
	tenant  bool
	pressed map[string]bool
}

// read fails for a page that has the operator's words for a tenant.
func (c crawler) read(page reply) reply {
	c.t.Helper()
	c.Advance(3 * time.Second / token.TenantRate) // a page may have taken a request and its redirects
	if !c.tenant {
		return page
	}
	prose := html.UnescapeString(notProse.ReplaceAllString(page.Body.String(), " "))
	if at := operatorsWords.FindStringIndex(prose); at != nil {
		c.t.Errorf("%s says: %s", page.what, strings.Join(strings.Fields(prose[max(at[0]-80, 0):min(at[1]+40, len(prose))]), " "))
	}
	return page
}

func (c crawler) works(what string, page reply) reply {
	c.t.Helper()
	if page.Code == http.StatusSeeOther {
		page = page.follow()
	}
	refused := append(refusal.FindStringSubmatch(c.read(page).Body.String()), "", "")[1]
	overtaken := strings.Contains(refused, "nothing to cancel") // by the attempt
	if refused != "" && !overtaken || page.Code != http.StatusOK {
		c.t.Errorf("%s can only fail: %d %s", what, page.Code, refused)
	}
	return page
}

func (c crawler) crawl() {
	pages, seen := []string{"/portal/"}, map[string]bool{}
	for i := 0; i < len(pages); i++ {
		for _, link := range links.FindAllStringSubmatch(c.works("the link to "+pages[i], c.get(pages[i])).Body.String(), -1) {
			address := html.UnescapeString(link[1])
			// One filter of each list will do. An event's page has its id in the query.
			if kind := filter.ReplaceAllString(address, "?"); !seen[kind] {
				seen[kind], pages = true, append(pages, address)
			}
		}
	}
	for _, deleting := range []bool{false, true} {
		for _, page := range pages {
			for more := !deleting || strings.Contains(page, "/endpoints/"); more; {
				more = c.pressOne(page, deleting)
			}
		}
	}
}

// pressOne sends a form that has not been sent yet, as it stands, with its required boxes ticked.
func (c crawler) pressOne(page string, deleting bool) (pressed bool) {
	for _, found := range forms.FindAllStringSubmatch(c.read(c.get(page)).Body.String(), -1) {
		target := html.UnescapeString(found[1])
		if c.pressed[target] || strings.HasSuffix(target, "/sign-out") || deleting != strings.HasSuffix(target, "/delete") {
			continue
		}
		c.pressed[target] = true
		c.works("the button for "+target, c.do(form(target, fieldsOf(found[0])...)))
		return true
	}
	return false
}

func fieldsOf(form string) (fields []string) {
	for _, control := range inputs.FindAllString(form, -1) {
		between := func(before, after string) string {
			_, rest, _ := strings.Cut(control, before)
			text, _, _ := strings.Cut(rest, after)
			return html.UnescapeString(text)
		}
		name, value := between(` name="`, `"`), between(` value="`, `"`)+between(` selected>`, `<`)
		if name == "url" && value == "" {
			value = "https://example.com/new"
		}
		if !strings.Contains(control, `"checkbox"`) || strings.Contains(control, " required") || strings.Contains(control, " checked") {
			fields = append(fields, name, value)
		}
	}
	return fields
}

// stray asks for every route, with things that do not exist and fields that make no sense.
func (c crawler) stray(own *strings.Replacer) {
	root, _, _ := strings.Cut(c.get("/portal/").Header().Get("Location"), "/projects")
	junk := []string{"id", "nothing", "status", "odd", "since", "soon", "cursor", "odd", "include", "odd", "url", "ftp://x", "environment", "development", "eventTypes", "?", "secret", "x"}
	query := url.Values{}
	for pair := range slices.Chunk(junk, 2) {
		query.Set(pair[0], pair[1])
	}
	missing, elsewhere := strings.NewReplacer("{project}", "void", "{id}", "nothing"), strings.NewReplacer("{project}", "other", "{id}", "nothing")
	for _, ids := range []*strings.Replacer{own, missing, elsewhere} {
		address := func(path string) string {
			return root + strings.TrimPrefix(ids.Replace(path), portal.Path) + "?" + query.Encode()
		}
		for _, path := range append(portal.Paths("GET"), "/portal/nowhere") {
			c.read(c.get(address(path)))
		}
		for _, path := range portal.Paths("POST") {
			answer := c.post(address(path), junk...)
			if answer.Code == http.StatusSeeOther {
				answer = answer.follow()
			}
			c.read(answer)
		}
	}
}

// furnish gives a tenant endpoints and deliveries in many states, and returns one that it may change.
func (r *replica) furnish(tenant string) endpoint.Endpoint {
	ctx := r.t.Context()
	add := func(address string, environment endpoint.Environment, types ...string) endpoint.Endpoint {
		spec := endpoint.Spec{URL: &address, Environment: &environment, EventTypes: &types, TenantID: endpoint.Clearable{Set: true, Value: tenant}, RetryLimit: new(int64(0))}
		e, _, err := r.webhooks.CreateEndpoint(ctx, acl.Operator, "void", spec, secret.Value{})
		Must(0, err)
		return e
	}
	// No name resolves here, so nothing is sent.
	own, deleted := add("https://example.com/own", endpoint.Production, "*"), add("https://example.com/gone", endpoint.Production, "plain")
	add("https://example.com/development", endpoint.Development, "unseen")
	thief, _ := r.Token(acl.Operator, "void", acl.Publish)
	for kind, publisher := range map[string]acl.Caller{"plain": acl.Operator, "erased": acl.Operator, "forged": thief} {
		body := `{"id":"` + kind + `","type":"` + kind + `","tenantId":"` + tenant + `"}`
		Must(r.webhooks.Publish(ctx, publisher, "void", Must(event.Parse([]byte(body), event.Limits{Depth: 8}))))
	}
	bintest.Eventually(r.t, "the failures", func() bool { return len(r.deliveries(queue.Failed)) == 4 })
	add("https://example.com/late", endpoint.Production, "*")
	Must(r.webhooks.Erase(ctx, acl.Operator, "void", "erased"))
	Must(r.Tokens.Revoke(ctx, acl.Operator, thief.ID, true))
	Must(0, r.webhooks.DeleteEndpoint(ctx, acl.Operator, "void", deleted.ID))
	return own
}

func TestNobodyIsShownAButtonThatCanOnlyFailNorATenantTheOperatorsWords(t *testing.T) {
	t.Parallel()
	both := []acl.Scope{acl.Read, acl.Endpoints}
	for name, visit := range map[string]struct {
		tenant  bool
		scopes  []acl.Scope
		prepare func(*replica, endpoint.Endpoint)
	}{
		"tenant":           {tenant: true, scopes: both},
		"tenant who looks": {tenant: true, scopes: both[:1]},
		"tenant with a paused endpoint": {true, both, func(r *replica, e endpoint.Endpoint) {
			Must(r.webhooks.Pause(r.t.Context(), acl.Operator, "void", e.ID, "It floods us"))
		}},
		"paused tenant": {true, both, func(r *replica, _ endpoint.Endpoint) {
			Must(r.webhooks.PauseTenant(r.t.Context(), acl.Operator, "void", "acme", "The invoice is unpaid"))
		}},
		"signer":            {scopes: []acl.Scope{acl.Sign, acl.Publish}},
		"rotator":           {scopes: []acl.Scope{acl.Rotate}},
		"reader":            {scopes: both[:1]},
		"endpoints' keeper": {scopes: both[1:]},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t, New(t, instance.Config{DataDir: t.TempDir()}))
			e := r.furnish("acme")
			r.sign(acl.Operator, "a snapshot")
			if visit.prepare != nil {
				visit.prepare(r, e)
			}
			c := crawler{r.as("void", visit.scopes...), visit.tenant, map[string]bool{}}
			if !visit.tenant {
				c.crawl()
				return
			}
			maker, _ := r.Token(acl.Operator, "void", acl.Admin)
			link := r.link(maker, visit.scopes...)
			c.visitor = visitor{replica: r}.get(link).follow().to
			own := strings.NewReplacer("{project}", "void", "deliveries/{id}", "deliveries/"+r.deliveries(queue.Failed)[0].ID, "{id}", e.ID)
			c.crawl()
			if slices.Contains(visit.scopes, acl.Endpoints) && len(c.pressed) < 10 {
				t.Errorf("the crawl pressed only %v", c.pressed)
			}
			if name == "tenant" {
				c.stray(own)
			}

			page := c.get("/portal/").Header().Get("Location")
			c.Freeze()
			hurried := c.get(page)
			for range 100 * token.TenantRate {
				if hurried.Code == http.StatusOK {
					hurried = c.get(page)
				}
			}
			c.read(hurried.want(429))
			c.read(c.get(link).want(403))
			Must(r.Tokens.Revoke(t.Context(), acl.Operator, maker.ID, false))
			bintest.Eventually(t, "the session's end", func() bool { return c.read(c.get(page)).Code == http.StatusSeeOther })
			c.read(c.get(page).leadsTo("session has ended"))
			c.post("/portal/sign-in", "token", "vk_unknown").follow().lacks("admin.token", "token create")
		})
	}
}
