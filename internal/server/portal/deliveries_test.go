package portal_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

func (r *replica) add(spec endpoint.Spec) endpoint.Endpoint {
	e, _, err := r.webhooks.CreateEndpoint(r.t.Context(), acl.Operator, "void", spec, secret.Value{})
	Must(0, err)
	return e
}

func given(value string) endpoint.Clearable { return endpoint.Clearable{Set: true, Value: value} }

func TestListsShowAndFilterByTenantNameAndType(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s, func(o *queue.Options) { o.Deliver = false })
		r.add(endpoint.Spec{URL: new("https://example.com/in?shop=1"), TenantID: given("acme"), EventTypes: &[]string{"order.*"}})
		r.add(endpoint.Spec{URL: new("https://example.com/in?shop=2"), TenantID: given("rival"), Name: given("billing"), EventTypes: &[]string{"bill.paid"}})
		for _, body := range []string{`{"type":"order.made","tenantId":"acme"}`, `{"type":"bill.paid","tenantId":"rival"}`, `{"type":"lost.cause","tenantId":"acme"}`} {
			Must(0, r.publish(body))
		}
		v := r.as("void", acl.Read)
		for _, list := range []string{"/endpoints", "/deliveries"} {
			for _, filter := range []string{"tenantId=acme", "eventType=order.made"} {
				v.get(void+list+"?"+filter).want(200, "example.com/in?shop=1", ">acme<").lacks("billing")
			}
			v.get(void+list+"?name=billing").want(200, ">rival<").lacks("shop=1")
			v.get(void+list+"?name=billing&eventType=order.made").want(200, "matches")
		}
		v.get(void+"/events?unmatched=on").want(200, "Matched nothing", `has event types that match "lost.cause"`).lacks("order.made")
		v.get(void+"/events?tenantId=rival&actor=command+line").want(200, "bill.paid", "1 delivery").lacks("lost.cause")
	})
}

func TestDeliveryShowsWhatWasSentAndStaysDeliveredWhenARepeatFails(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		first, broken := r.endpoint(http.StatusOK), r.endpoint(http.StatusBadGateway)
		Must(r.webhooks.UpdateEndpoint(t.Context(), acl.Operator, "void", first.ID, endpoint.Spec{TenantID: given("*")}))
		Must(0, r.publish(`{"type":"a.b","tenantId":"acme","data":{"word":"plover"}}`))
		bintest.Eventually(t, "the delivery", func() bool { return len(r.deliveries(queue.Delivered)) == 1 })
		page, v := void+"/deliveries/"+r.deliveries(queue.Delivered)[0].ID, r.as("void", acl.Admin)
		r.as("void", acl.Read).get(page).want(200, "<dd>acme</dd>", ">command line<").lacks("plover")
		v.get(page+"/body").want(200, `"word":"plover"`)

		Must(r.webhooks.UpdateEndpoint(t.Context(), acl.Operator, "void", first.ID, endpoint.Spec{URL: &broken.URL}))
		v.post(page + "/retry").leadsTo("is queued")
		bintest.Eventually(t, "the repeat", func() bool { return len(r.deliveries(queue.Pending)) == 0 })
		v.get(page).want(200, "plover", "To <code>"+first.URL, "To <code>"+broken.URL, "HTTP 502", `delivered">delivered`, "sending it again did not succeed")
	})
}

func TestReplayNamesAChangeOfTenantAsItsCause(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		ids := r.fill()
		Must(r.webhooks.UpdateEndpoint(t.Context(), acl.Operator, "void", r.deliveries(queue.Failed)[0].EndpointID, endpoint.Spec{TenantID: given("acme")}))
		v := r.as("void", acl.Admin)
		v.post(ids.Replace(void+"/endpoints/{id}/replay"), "include", "failed", "since", "2001-01-01T00:00").leadsTo("tenant id changed").lacks("no delivery created")
		v.get(void+"/deliveries?tenantId=acme").want(200, "No delivery matches")
	})
}

func TestHeadersAreSetKeptAndRemovedAndNeverShown(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		v := start(t, s).as("void", acl.Admin)
		settings := []string{"url", "https://example.com", "format", "void", "environment", "staging", "retryLimit", "1"}
		made := v.post(void+"/endpoints/new", append(settings, "headers", "authorization: Bearer plover\r\n\r\nX-Shop: 1\r\n")...)
		made.leadsTo("Authorization, X-Shop").lacks("plover")
		edit := made.Header().Get("Location") + "/edit"
		v.get(edit).want(200, "Authorization, X-Shop").lacks("plover")
		v.post(edit, append(settings, "headers", "")...).leadsTo("Authorization, X-Shop")
		v.post(edit, append(settings, "removeHeader", "X-Shop")...).leadsTo("is saved", "Authorization").lacks("X-Shop")
	})
}

func TestNewSecretTakesOverAfterItsDay(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		requests := make(chan func(shared string) bool)
		receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
			body := Must(io.ReadAll(req.Body))
			requests <- func(shared string) bool {
				at := time.Unix(Must(strconv.ParseInt(req.Header.Get("X-Void-Timestamp"), 10, 64)), 0)
				return !slices.ContainsFunc(wire.VoidHeaders(secret.Text(shared), at, body), func(h wire.Header) bool { return req.Header.Get(h.Name) != h.Value })
			}
		}))
		defer receiver.Close()
		r := start(t, s)
		made := r.as("void", acl.Admin).post(void+"/endpoints/new", "url", receiver.URL, "format", "void", "environment", "development", "retryLimit", "0")
		page, old := made.Header().Get("Location"), made.secret()
		next := made.to.post(page + "/secret").secret()
		for _, step := range []struct {
			after       time.Duration
			signs, idle string
		}{{23 * time.Hour, old, next}, {time.Hour + time.Second, next, old}} {
			s.Advance(step.after)
			r.as("void", acl.Admin).post(page + "/test").leadsTo("is queued")
			if signedWith := <-requests; !signedWith(step.signs) || signedWith(step.idle) {
				t.Errorf("after another %s, the wrong secret signs", step.after)
			}
			bintest.Eventually(t, "the attempt's record", func() bool { return len(r.deliveries(queue.Pending)) == 0 })
		}
	})
}

func TestBlockedDeliverySaysWhyAndOnlyAnAdminSignsItAgain(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		e := r.endpoint(http.StatusOK)
		Must(0, r.publish(`{"type":"a.b","document":{"snapshotBytes":"aGk="}}`))
		bintest.Eventually(t, "the delivery", func() bool { return len(r.deliveries(queue.Delivered)) == 1 })
		d := r.deliveries(queue.Delivered)[0]
		Must(s.Projects.Revoke(t.Context(), acl.Operator, "void", project.Revocation{KeyID: d.Attempts[0].KeyID, Reason: "leak"}))

		page, admin := void+"/deliveries/"+d.ID, r.as("void", acl.Admin)
		r.as("void", acl.Endpoints).post(page+"/retry").leadsTo("is blocked", "is not kept").lacks("Sign again in my name")
		admin.get(void+"/deliveries").want(200, ">blocked<")
		admin.get(void+"/endpoints/"+e.ID+"/replay?include=failed&since=2001-01-01").want(200, "1 of them is blocked", "Sign void snapshots again")
		late := r.endpoint(http.StatusOK)
		r.as("void", acl.Endpoints).get(eventPage(d.EventID)).want(200, late.URL, "is not kept").lacks("/events/send")
		admin.get(eventPage(d.EventID)).want(200, "/events/send", "sign it again in my name")
		admin.get(page).want(200, "Sign again in my name")
		admin.post(page+"/retry", "signAgain", "on").leadsTo("is queued")
		bintest.Eventually(t, "the repeat", func() bool { return len(r.deliveries(queue.Pending)) == 0 })
		admin.get(page).want(200, "Attempt 2").lacks("Blocked")
	})
}

func TestLargeBodyIsOfferedOnlyAsADownload(t *testing.T) {
	r := onSQLite(t)
	r.endpoint(http.StatusOK)
	Must(0, r.publish(`{"type":"a.b","data":{"text":"`+strings.Repeat("long", 50_000)+`"}}`))
	bintest.Eventually(t, "the delivery", func() bool { return len(r.deliveries(queue.Delivered)) == 1 })
	page := r.as("void", acl.Admin).get(void+"/deliveries/"+r.deliveries(queue.Delivered)[0].ID).want(200, "too large to show", "The start of the reply")
	page.lacks("longlong").open("/body").want(200, "longlong")
}
