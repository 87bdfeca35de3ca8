package portal_test

import (
	"html"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func TestFormWithAMistakeKeepsWhatWasTyped(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		ids, v, key := r.fill(), r.as("*", acl.Admin), r.activeKey()
		for _, path := range []string{"/endpoints/new", "/endpoints/{id}/edit"} {
			page := v.post(ids.Replace(void+path), "url", "ftp://example.com", "description", "Ours", "format", "standard", "environment", "staging",
				"eventTypes", "a.b, c.*, tenantId!", "tenantId", "acme", "hubId", "no\trth", "retryLimit", "many", "headers", "Bearer x",
			).leadsTo("The URL cannot be used", `"ftp://example.com"`, ">Ours<", "selected>standard", "selected>staging", `"a.b, c.*, tenantId!"`, `"acme"`, `"many"`,
				`"tenantId!" in event types is not`, "Hub id must be", "Retry limit must be", "Each line of headers")
			page.marks("url", "eventTypes", "hubId", "retryLimit", "headers")
		}
		v.post(ids.Replace(void+"/endpoints/{id}/replay"), "include", "failed", "since", "Tuesday").leadsTo("not a time", `"Tuesday"`).marks("since")
		v.post(void+"/tokens/new", "name", "ci", "scopes", "read", "everywhere", "on", "expiresAt", "0001-01-01T00:00").
			leadsTo("Expiry is in the past", `"ci"`, `"read" checked`, `"everywhere" checked`, `"0001-01-01T00:00"`).marks("expiresAt")
		v.post(void+"/tokens/new?kind=workload", "expiresAt", "soon", "rateLimit", "fast", "oidc", "{").leadsTo("sign, publish, rotate").
			marks("name", "oidc", "scopes", "expiresAt", "rateLimit")
		v.post(void+"/keys/"+key+"/revoke?distrust=always", "confirm", "another", "reason", "Leaked").leadsTo("not this key's id", `"another"`, `"Leaked"`).marks("confirm")
		v.post(void+"/keys/"+key+"/revoke?distrust=always", "confirm", "another", "reason", " ").leadsTo("Reason is missing").marks("reason", "confirm")
		v.get(void+"/deliveries?eventId=e1&since=soon").want(400, "not a time", `"e1"`).marks("since")
		v.get(void+"/audit?actor=%00&action=key.created").want(400, "Actor must be", `"key.created"`)
		if r.activeKey() != key {
			t.Error("the key was revoked without its id")
		}
	})
}

var (
	invalid    = regexp.MustCompile(`id="(\w+)"[^>]* aria-invalid`)
	summarised = regexp.MustCompile(`<p><a href="#(\w+)">`)
)

// marks wants these fields marked as wrong and named in the summary, in this order, and no other.
func (r reply) marks(want ...string) {
	r.to.t.Helper()
	for verb, pattern := range map[string]*regexp.Regexp{"marks": invalid, "summarises": summarised} {
		var got []string
		for _, field := range pattern.FindAllStringSubmatch(r.Body.String(), -1) {
			got = append(got, field[1])
		}
		if !slices.Equal(got, want) {
			r.to.t.Errorf("%s %s %q, want %q", r.what, verb, got, want)
		}
	}
}

var shownOnce = regexp.MustCompile(`class="copy"><code>([^<]+)`)

func (r reply) secret() string {
	return html.UnescapeString(shownOnce.FindStringSubmatch(r.leadsTo("only this once").Body.String())[1])
}

func TestEndpointIsManagedFromItsPage(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		ids, v := r.fill(), r.as("void", acl.Admin)
		page := ids.Replace(void + "/endpoints/{id}")
		v.post(page + "/pause").want(303)
		v.post(page + "/resume").leadsTo("state failing")
		v.post(page+"/pause").leadsTo("state paused", "Resume")
		v.post(page+"/replay", "include", "failed", "since", "2999-01-01T00:00").leadsTo("Nothing was replayed")
		v.post(page+"/replay", "include", "failed", "since", "2001-01-01T00:00").leadsTo("1 delivery is queued", "The endpoint is paused", "state pending")
		v.post(ids.Replace(void + "/deliveries/{id}/retry")).leadsTo("The endpoint is paused").lacks("due now")
		v.get(ids.Replace(void+"/deliveries/{id}")).want(200, "When the endpoint is resumed")
		v.post(page + "/resume").leadsTo("Pause").lacks("state paused")
		v.post(page+"/edit", "url", " https://example.com/new ", "format", "quorvyn", "environment", "staging", "retryLimit", "2",
			"eventTypes", "a.b,c.*", "tenantId", "*").leadsTo("https://example.com/new", "quorvyn", "a.b, c.*")
		v.post(page + "/secret").leadsTo("in 24 h")
		shared := v.post(page+"/secret", "now", "on").secret()
		v.get(page).want(200).lacks(shared[:16])
		v.post(page + "/delete").leadsTo("No endpoints yet")
		v.get(ids.Replace(void+"/deliveries/{id}")).want(200, "deleted", ">example.com <").lacks("Retry now")
	})
}

func TestRevokedTokenListsWhatItMadeAndCanStopIt(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		maker, presented := s.Token(acl.Operator, "void", acl.Admin)
		made := r.signIn(presented).post(void+"/tokens/new", "name", "offspring", "scopes", "read").secret()
		child, v := r.signIn([]byte(made)), r.as("void", acl.Admin)
		v.get(void+"/tokens").want(200, "offspring").lacks(made)
		v.post(void+"/tokens/"+maker.ID+"/revoke").leadsTo("offspring", "Stop what it made")
		child.get(void + "/audit").want(200)
		v.post(void+"/tokens/"+maker.ID+"/revoke", "cascade", "").leadsTo("state stopped").lacks("Stop what it made")
		child.get(void + "/audit").leadsTo("session has ended")
	})
}

var older = regexp.MustCompile(`rel="next" href="([^"]*)"`)

func (r reply) older() reply {
	return r.to.get(html.UnescapeString(older.FindStringSubmatch(r.want(200, "Older").Body.String())[1]))
}

func TestListsArePagedUnderTheirFilters(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		v, e, first := r.as("void", acl.Admin), r.endpoint(http.StatusOK), r.activeKey()
		r.endpoint(http.StatusOK)
		for range 51 {
			if err := r.publish(`{"type":"a.b"}`); err != nil {
				t.Fatal(err)
			}
		}
		last := v.get(void+"/deliveries?endpointId="+e.ID).older().want(200, "Newest").lacks("Older")
		if n := strings.Count(last.Body.String(), ">a.b<"); n != 1 {
			t.Errorf("the last page has %d deliveries, want 1", n)
		}
		for range 10 {
			s.Advance(time.Hour)
			v.post(void+"/keys/rotate", "mode", "now").leadsTo("rotation is done")
		}
		v.get(void+"/keys").lacks(`id="`+first+`"`).older().want(200, `id="`+first+`"`, "state retired")
	})
}

func TestUnconfirmedChangeIsReportedAsSuch(t *testing.T) {
	t.Parallel()
	proxy := pgtest.NewProxy(t, pgtest.URL(t))
	s := New(t, instance.Config{DataDir: t.TempDir(), DatabaseURL: proxy.URL})
	r := start(t, s, func(o *queue.Options) { o.Deliver = false }) // so that the next commits are ours
	v, e := r.as("void", acl.Admin), r.endpoint(http.StatusOK)
	proxy.FailNextCommit(pgtest.LoseReply)
	v.post(void+"/keys/"+r.activeKey()+"/revoke?distrust=always", "confirm", r.activeKey(), "reason", "Leaked").leadsTo("may have been made")
	proxy.FailNextCommit(pgtest.LoseReply)
	v.post(void + "/endpoints/" + e.ID + "/delete").leadsTo("Nothing was done")
}
