package portal_test

import (
	"encoding/base64"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func eventPage(id string) string { return void + "/events/show?id=" + url.QueryEscape(id) }

func sendingNothing(o *queue.Options) { o.Deliver = false }

// named adds an endpoint for a replica that sends nothing.
func (r *replica) named(name, tenant string, types ...string) endpoint.Endpoint {
	return r.add(endpoint.Spec{URL: new("https://example.com/" + name), Name: given(name), TenantID: given(tenant), EventTypes: &types})
}

// acme follows a link for that tenant.
func (r *replica) acme() visitor {
	maker, _ := r.Token(acl.Operator, "void", acl.Admin)
	return visitor{replica: r}.get(r.link(maker, acl.Read, acl.Endpoints)).follow().to
}

// sendForm sends the page's first form whose target has some text, with its hidden fields and any others.
func (r reply) sendForm(target string, fields ...string) reply {
	r.to.t.Helper()
	found := regexp.MustCompile(`(?s)method="post" action="([^"]*` + target + `[^"]*)">(.*?)</form>`).FindStringSubmatch(r.Body.String())
	if found == nil {
		r.to.t.Fatalf("%s has no form for %s:\n%s", r.what, target, r.Body)
	}
	for _, field := range regexp.MustCompile(`type="hidden" name="(\w+)" value="([^"]*)"`).FindAllStringSubmatch(found[2], -1) {
		fields = append(fields, field[1], html.UnescapeString(field[2]))
	}
	return r.to.do(form(html.UnescapeString(found[1]), fields...))
}

func TestEventSaysWhoGotItAndIsSentToWhoMissedItAndErased(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s, sendingNothing)
		r.named("audit", "*", "bill.*")
		r.named("theirs", "rival", "order.*")
		r.named("bills", "acme", "bill.*")
		Must(0, r.publish(`{"id":"..","type":"order.made","tenantId":["acme","rival","c","d","e"],"data":{"word":"<b>plover</b>"}}`))
		Must(0, r.publish(`{"type":"order.lost","tenantId":"nobody"}`))
		r.named("orders", "acme", "*")
		admin, acme, page := r.as("void", acl.Admin), r.acme(), eventPage("..")

		admin.get(void+"/events").want(200, page, "4 of 5 tenants left out", `is set up for tenant id "nobody"`)
		admin.get(page).want(200, "This tenant has no endpoint", "event types do not match", "state pending", `"word": "<b>plover`).lacks("<b>plover")
		r.as("void", acl.Read).get(page).want(200, "theirs").lacks("plover", "/events/send", "/events/erase")
		acme.get(void+"/endpoints/event-types").want(200, "order.made", "voidkeys.key.revoked").lacks("order.lost")
		shown := acme.get(page).want(200, "plover", "bills").lacks("rival", "theirs", "/events/erase")
		shown.sendForm("/events/send").leadsTo("is queued", "orders", "/events/show?id=..")
		acme.get(page).want(200, "state pending").lacks("/events/send")

		admin.get(page).sendForm("/events/erase").leadsTo("Nothing was erased", "plover")
		admin.get(page).sendForm("/events/erase", "confirm", "on").leadsTo("2 waiting deliveries are cancelled", "This event was erased").lacks("plover", "/events/erase")
		acme.get(page).want(200, "This event was erased").lacks("plover", "Download")
		admin.get(void + "/events/content?id=..").want(404)
		admin.get(void+"/events").want(200, ">erased<")
		admin.get(void+"/deliveries/"+r.deliveries(queue.Cancelled)[0].ID).want(200, "cannot be sent again", "one of the event's 5").lacks("/retry", "Download")
		admin.get(eventPage("\x00")).want(400)
	})
}

func TestDamagedEventHasAPageFromWhichItIsErased(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s, sendingNothing)
		r.named("orders", "acme", "*")
		admin, acme := r.as("void", acl.Admin), r.acme()
		for id, damage := range map[string]string{
			"content":   `UPDATE events SET content = mac WHERE id = 'content'`,
			"signature": `UPDATE events SET sig = '?', key_id = 'none' WHERE id = 'signature'`,
			"summary":   `UPDATE event_summaries SET type = 'forged' WHERE id = 'summary'`,
		} {
			Must(0, r.publish(`{"id":"`+id+`","type":"a.b","tenantId":"acme","document":{"snapshotBytes":"aGk="}}`))
			s.SQL(damage)
			acme.get(eventPage(id)).lacks("authentication", "forged", "/events/erase")
			page := admin.get(eventPage(id)).want(acl.Statuses[acl.IntegrityFailure], "fails authentication", "/deliveries?eventId="+id).lacks("forged")
			page.sendForm("/events/erase", "confirm", "on").leadsTo("The event is erased, and 1 waiting delivery is cancelled")
		}
		if damage := s.Damage(t.Context()); len(damage) > 0 {
			t.Errorf("damage is left: %v", damage)
		}
	})
}

func TestLargeEventIsShownInPartAndDownloadedWhole(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s, sendingNothing)
		snapshot, text := base64.StdEncoding.EncodeToString(make([]byte, 900)), strings.Repeat("é", 50_000)
		tenants := `"first"`
		for i := range 120 {
			tenants += fmt.Sprintf(`,"t%03d"`, i)
		}
		Must(0, r.publish(`{"id":"a/b?c","type":"a.b","document":{"snapshotBytes":"`+snapshot+`"}}`))
		Must(0, r.publish(`{"id":"long","type":"a.b","tenantId":[`+tenants+`],"data":{"text":"`+text+`"}}`))
		v := r.as("void", acl.Endpoints)
		v.get(eventPage("a/b?c")).want(200, "shortened", "snapshotSignature").lacks(snapshot[:100])
		v.get(eventPage("long")).want(200, "shortened", "é…", "21 more are not shown").lacks(text[:40_000], "t119")
		v.get(eventPage("long")+"&tenantId=t119").want(200, "This tenant has no endpoint").lacks("t050")
		v.get(void+"/events/content?id=a%2Fb%3Fc").want(200, snapshot)
		v.get(void+"/events/content?id=long").want(200, text)
	})
}

func TestAnnouncementIsShownAsForThoseWhoAsked(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s, sendingNothing)
		r.named("watcher", "*", "voidkeys.*")
		everything := r.named("everything", "*", "*")
		v := r.as("void", acl.Admin)
		v.get(void+"/endpoints?eventType=voidkeys.endpoint.paused").want(200, "watcher").lacks("everything")
		v.post(void + "/endpoints/" + everything.ID + "/pause").want(http.StatusSeeOther)
		bintest.Eventually(t, "the announcement", func() bool { return len(r.deliveries(queue.Pending)) == 1 })
		v.get(void+"/events").want(200, ">announcement<", "Those who asked")
		v.get(eventPage(r.deliveries(queue.Pending)[0].EventID)).want(200, "by name", "watcher", "Not sent").lacks("/events/send")
	})
}
