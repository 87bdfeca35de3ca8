package webhook_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store/db"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

func storeOnly(o *queue.Options) { o.Deliver = false }

func TestEventReachesOnlyItsOwnProjectTenantHubAndType(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		Must(s.Projects.Create(t.Context(), acl.Operator, project.Spec{Name: "other"}))
		r, names := start(t, s, storeOnly), map[string]string{}
		for _, e := range []struct{ name, project, tenant, hub, types string }{
			{"bare", "void", "", "", "*"}, {"t1", "void", "t1", "", "*"}, {"t2", "void", "t2", "", "*"},
			{"t1h1", "void", "t1", "h1", "*"}, {"h1", "void", "", "h1", "*"}, {"anyT", "void", "*", "", "*"},
			{"docs", "void", "*", "*", "document.*,exact"}, {"foreign", "other", "*", "*", "*"},
		} {
			made, _, err := r.CreateEndpoint(t.Context(), acl.Operator, e.project, endpoint.Spec{
				URL: new("https://receiver.example/"), EventTypes: new(strings.Split(e.types, ",")),
				TenantID: endpoint.Clearable{Set: true, Value: e.tenant}, HubID: endpoint.Clearable{Set: true, Value: e.hub},
			}, secret.Value{})
			names[made.ID] = e.name
			if err != nil {
				t.Fatal(err)
			}
		}
		for event, want := range map[string]string{
			`"type":"a"`:                                   "anyT bare",
			`"type":"a","tenantId":null`:                   "anyT bare",
			`"type":"a","tenantId":"t1"`:                   "anyT t1",
			`"type":"a","tenant\u0049d":"t\u0032"`:         "anyT t2",
			`"type":"a","tenantId":"T1"`:                   "anyT",
			`"type":"a","tenantId":"*"`:                    "anyT",
			`"type":"a","data":{"tenantId":"t1"}`:          "anyT bare",
			`"type":"a","hubId":"h1"`:                      "h1",
			`"type":"document.x.y","hubId":"h2"`:           "docs",
			`"type":"exact","tenantId":"t1","hubId":"h1"`:  "docs t1h1",
			`"type":"exactly","tenantId":"t2","hubId":"h"`: "",
			`"type":"documents.x","hubId":"h2"`:            "",
		} {
			receipt := r.publish("{" + event + "}")
			var got []string
			for _, d := range r.list(queue.Filter{EventID: receipt.ID}) {
				got = append(got, names[d.EndpointID])
			}
			slices.Sort(got)
			if strings.Join(got, " ") != want || receipt.Deliveries != len(got) || (receipt.Reason == "") != (len(got) > 0) {
				t.Errorf("%s went to %v with %+v, want %s", event, got, receipt, want)
			}
		}
		if got := Must(r.Deliveries(t.Context(), acl.Operator, "other", queue.Filter{}, db.Page{})).Items; len(got) != 0 {
			t.Errorf("another project got %+v", got)
		}
	})
}

func TestSameIDAgainMakesNoDeliveryAndOtherContentIsAConflict(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s, storeOnly)
		r.receiver(200, noRetries)
		r.publish(`{"id":"e","type":"a","data":{"n":[1,"x y"]}}`)
		if again := r.publish("{ \"id\": \"e\",\r\n \"type\": \"a\", \"data\": { \"n\": [ 1, \"x y\" ] } }\n"); !again.Duplicate || again.Deliveries != 0 {
			t.Errorf("%+v", again)
		}
		for _, other := range []string{`"type":"a","data":{"n":[1,"xy"]}`, `"type":"b","data":{"n":[1,"x y"]}`, `"type":"a"`} {
			_, err := r.Publish(t.Context(), acl.Operator, "void", Must(event.Parse([]byte(`{"id":"e",`+other+`}`), limits)))
			Refused(t, err, acl.EventConflict)
		}
		r.await(1, queue.Pending)
	})
}

func TestSnapshotNeedsTheSignScope(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		publisher, _ := s.Token(acl.Operator, "void", acl.Publish)
		r := start(t, s)
		_, err := r.Publish(t.Context(), publisher, "void", Must(event.Parse([]byte(`{"type":"a","document":{"snapshotBytes":"aGk="}}`), limits)))
		Refused(t, err, acl.MissingScope, `"sign"`)
		Must(r.Publish(t.Context(), publisher, "void", Must(event.Parse([]byte(`{"type":"a","document":{"snapshotBytes":null}}`), limits))))
	})
}

func TestBodyKeepsTheProducersValuesAndSetsOurs(t *testing.T) {
	const head = `{"id":"ULID","type":"a","occurredAt":"NOW"`
	const noSnapshot = `"snapshotBytes":null,"snapshotSignature":null}`
	cases := []struct {
		format      endpoint.Format
		event, want string
	}{
		{endpoint.Void, `{"type":"a"}`, head + `,"webhookId":"HOOK","document":null}`},
		{endpoint.Quorvyn, `{"type":"a","id":null,"webhookId":"forged"}`, head + `,"webhookId":"HOOK"}`},
		{endpoint.Quorvyn, `{"type":"a","document":null}`, head + `,"webhookId":"HOOK","document":null}`},
		{endpoint.Standard, `{"type":"a","document":{}}`, head + `,"webhookId":"HOOK","document":{` + noSnapshot + `}`},
		{endpoint.Standard, `{"type":"webhook.test"}`, `{"id":"ULID","type":"webhook.test","occurredAt":"NOW","webhookId":"HOOK","document":null}`},
		{endpoint.Void, `{"type":"a","document":{"id":"d","snapshotSignature":{"sig":"forged"}}}`, head + `,"webhookId":"HOOK","document":{"id":"d",` + noSnapshot + `}`},
		{endpoint.Void, `{"type":"a","document":{"snapshotBytes":"AP\/+\r\nAAo=","v":1}}`,
			head + `,"webhookId":"HOOK","document":{"v":1,"snapshotBytes":"AP/+AAo=","snapshotSignature":{"alg":"ed25519",SIG}}}`},
		{endpoint.Quorvyn, `{"n": [12345678901234567890123, 1.10, -0, 1E400], "s": "\u00e9\/ <é>", "id":"e\"", "type":"a", "occurredAt":"2020-01-01T01:00:00+01:00"}`,
			`{"id":"e\"","type":"a","occurredAt":"2020-01-01T01:00:00+01:00","n":[12345678901234567890123,1.10,-0,1E400],"s":"\u00e9\/ <é>","webhookId":"HOOK"}`},
	}
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		r := start(t, s)
		rec := r.receiver(200, noRetries)
		for i, c := range cases {
			Must(r.UpdateEndpoint(t.Context(), acl.Operator, "void", rec.ID, endpoint.Spec{Format: &c.format}))
			receipt := r.publish(c.event)
			r.attempted(r.only(receipt), 1)
			want := strings.NewReplacer("ULID", receipt.ID, "HOOK", rec.ID, "NOW", s.Now().UTC().Format("2006-01-02T15:04:05.000Z")).Replace(c.want)
			if got := regexp.MustCompile(`"keyId":"void-[-0-9]+","sig":"[^"]{86}=="`).ReplaceAllString(string(rec.got()[i].body), "SIG"); got != want {
				t.Errorf("%s\n got %s\nwant %s", c.event, got, want)
			}
		}
	})
}

func TestBadEventIsRefusedWithItsCause(t *testing.T) {
	var crowd strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&crowd, `"m%d":0,`, i)
	}
	nested := func(depth int) string {
		return `{"type":"a","d":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + `}`
	}
	Must(event.Parse([]byte(nested(64)), limits))
	for body, cause := range map[string]string{
		``:                                 "not a JSON object",
		`[{"type":"a"}]`:                   "not a JSON object",
		`{}`:                               "no type",
		`{"type":"a"`:                      "ends too early",
		`{"type":"a"}{"type":"b"}`:         "something follows",
		"{\"type\":\"a\",\"d\":\"\xff\"}":  "UTF-8",
		`{"type":"a","data":"cut \ud83d"}`: `the escape \ud83d at byte 24 is half`,
		`{"type":"a","data":"\ude00 cut"}`: "half of a character",
		`{"type":"a",}`:                    "malformed at byte 11",
		"{\"type\":\"a\",\"d\":\"\n\"}":    `invalid character '\n'`,
		`{"type":"a","id":" 1"}`:           "white space",
		`{"type":"a","id":"` + strings.Repeat("é", 201) + `"}`:              "longer than 200",
		`{"type":"a","tenantId":[]}`:                                        "empty list",
		`{"type":"a","tenantId":["a","*"]}`:                                 `tenantId[1] is "*"`,
		`{"type":"a","tenantId":["a",1]}`:                                   "tenantId[1] must be a string",
		`{"type":"a","tenantId":[` + strings.Repeat(`"a",`, 1000) + `"a"]}`: "more than 1000 tenants",
		`{"type":1}`:                                           "type must be a string",
		`{"type":"a\r\nX-Evil: 1"}`:                            "cannot be an event's type",
		`{"type":"a b"}`:                                       "cannot be an event's type",
		`{"type":"a","id":"1\nX-Evil: 1"}`:                     "control characters",
		`{"type":"a","id":7}`:                                  "id must be a string",
		`{"type":"a","tenantId":""}`:                           "not empty",
		`{"type":"a","hubId":{}}`:                              "hubId must be a string",
		`{"type":"a","occurredAt":"today"}`:                    "RFC 3339",
		`{"type":"a","t\u0079pe":"b"}`:                         "twice",
		`{"type":"a","TenantID":"t1"}`:                         `mistaken for "tenantId"`,
		`{"type":"a","webhoo\u212aId":"x"}`:                    `mistaken for "webhookId"`,
		`{"type":"a","document":[]}`:                           "object, or null",
		`{"type":"webhook.test","document":{}}`:                "no document",
		`{"type":"a","document":{"SnapshotBytes":"aGk="}}`:     `mistaken for "snapshotBytes"`,
		`{"type":"a","document":{"snapshotBytes":{}}}`:         "must be a string",
		`{"type":"a","document":{"snapshotBytes":""}}`:         "is empty",
		`{"type":"a","document":{"snapshotBytes":"a-k"}}`:      "not valid base64",
		`{"type":"a","document":{"snapshotBytes":"aGVsbG8h"}}`: "larger than the limit",
		`{` + crowd.String() + `"type":"a"}`:                   "more than 1000 members",
		nested(65):                                             "64 levels",
	} {
		_, err := event.Parse([]byte(body), event.Limits{Depth: 64, Snapshot: 5})
		if acl.CodeOf(err) == "" || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.80s: %v, want %q", body, err, cause)
		}
	}
}

func TestListsPageThroughEveryFilter(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		good, bad := r.receiver(200, noRetries), r.receiver(400, noRetries)
		r.fail(4, plain)
		s.Advance(2e9)
		since := s.Now()
		r.fail(3, plain)
		r.await(0, queue.Pending)
		for want, f := range map[int]queue.Filter{
			14: {}, 7: {EndpointID: good.ID}, 6: {Since: since}, 3: {Since: since, Status: queue.Failed},
			0: {EndpointID: bad.ID, Status: queue.Delivered},
		} {
			var ids []string
			for page := (db.Page{Limit: 2}); ; {
				list := Must(r.Deliveries(t.Context(), acl.Operator, "void", f, page))
				for _, d := range list.Items {
					ids = slices.Insert(ids, 0, d.ID)
				}
				if list.Next == nil {
					break
				}
				page.Cursor = *list.Next
			}
			if len(slices.Compact(ids)) != want || !slices.IsSorted(ids) {
				t.Errorf("%+v: %v, want %d, newest first", f, ids, want)
			}
		}
		Must(s.Projects.Create(t.Context(), acl.Operator, project.Spec{Name: "other"}))
		if got := Must(r.Deliveries(t.Context(), acl.Operator, "other", queue.Filter{EndpointID: good.ID}, db.Page{})).Items; len(got) != 0 {
			t.Errorf("another project sees %+v", got)
		}
		_, err := r.Delivery(t.Context(), acl.Operator, "other", r.list(queue.Filter{})[0].ID)
		Refused(t, err, acl.DeliveryNotFound)
		_, err = r.Pause(t.Context(), acl.Operator, "other", good.ID, "")
		Refused(t, err, acl.EndpointNotFound)
	})
}
