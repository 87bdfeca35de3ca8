package portal_test

import (
	"html"
	"maps"
	"net/url"
	"regexp"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

var controls = []*regexp.Regexp{
	regexp.MustCompile(`<input (?:id="\w+"|type="hidden") name="(\w+)"[^>]* value="([^"]*)"`),
	regexp.MustCompile(`<textarea id="(\w+)"[^>]*>([^<]*)`),
	regexp.MustCompile(`<select id="(\w+)".*?<option selected>(\w+)`),
}

// saveWith sends the endpoint's form as a browser would, with these fields changed.
func (r reply) saveWith(changes ...string) reply {
	values := url.Values{}
	for _, control := range controls {
		for _, found := range control.FindAllStringSubmatch(r.Body.String(), -1) {
			values.Set(found[1], html.UnescapeString(found[2]))
		}
	}
	for i := 0; i < len(changes); i += 2 {
		values.Set(changes[i], changes[i+1])
	}
	var fields []string
	for name := range values {
		fields = append(fields, name, values.Get(name))
	}
	return r.to.do(form(r.address("/edit"), fields...))
}

// editable returns what opens the form of a tenant's endpoint with two headers, and what reads the endpoint.
func editable(t *testing.T) (open func() reply, stored func() (endpoint.Endpoint, map[string]string)) {
	r := onSQLite(t)
	v := r.as("void", acl.Admin)
	e, _, err := r.webhooks.CreateEndpoint(t.Context(), acl.Operator, "void", endpoint.Spec{
		URL: new("https://example.com/"), Description: new("Two\nlines "), TenantID: endpoint.Clearable{Set: true, Value: "acme"},
		Headers: endpoint.HeaderSpec{Set: true, Lines: secret.Text("Authorization: plover\nX-Shop: 1")},
	}, secret.Value{})
	Must(0, err)
	return func() reply { return v.get(void + "/endpoints/" + e.ID + "/edit").want(200).lacks("plover") },
		func() (endpoint.Endpoint, map[string]string) {
			now := Must(r.webhooks.Endpoint(t.Context(), acl.Operator, "void", e.ID))
			headers, _ := now.OwnHeaders(endpoint.Secrets(r.Store.Key()))
			return now, headers
		}
}

func TestEditingOneHeaderLeavesTheOthers(t *testing.T) {
	open, stored := editable(t)
	for _, step := range []struct {
		changes []string
		want    map[string]string
	}{
		{[]string{"headers", "X-New: 2"}, map[string]string{"Authorization": "plover", "X-Shop": "1", "X-New": "2"}},
		{[]string{"headers", "x-shop: 3", "removeHeader", "X-Shop"}, map[string]string{"Authorization": "plover", "X-Shop": "3", "X-New": "2"}},
		{[]string{"removeHeader", "X-New"}, map[string]string{"Authorization": "plover", "X-Shop": "3"}},
		{[]string{"name", "orders"}, map[string]string{"Authorization": "plover", "X-Shop": "3"}},
	} {
		open().saveWith(step.changes...).leadsTo("is saved")
		if e, got := stored(); !maps.Equal(got, step.want) || e.Description != "Two\nlines " {
			t.Errorf("after %q the headers are %v and the description is %q", step.changes, got, e.Description)
		}
	}
	open().saveWith("headers", "Host: elsewhere").leadsTo("voidkeys controls", "Host: elsewhere").marks("headers")
}

func TestColleaguesChangesAreMergedAndAClashShowsBoth(t *testing.T) {
	open, stored := editable(t)
	first, second, third, fourth := open(), open(), open(), open()
	first.saveWith("name", "theirs", "ordered", "on", "headers", "X-Shop: 2").leadsTo("is saved")
	second.saveWith("retryLimit", "1", "headers", "X-New: 1").leadsTo("is saved")
	if e, headers := stored(); e.Name != "theirs" || !e.Ordered || e.RetryLimit != 1 || len(headers) != 3 {
		t.Errorf("the endpoint is %+v", e)
	}
	clash := third.saveWith("name", "mine", "hubId", "north").leadsTo("nothing was saved", "name to “theirs”. Yours is “mine”", `value="north"`)
	clash.marks("name")
	clash.saveWith("ordered", "on").leadsTo("is saved")
	if e, _ := stored(); e.Name != "mine" || e.HubID != "north" || e.RetryLimit != 1 {
		t.Errorf("the endpoint is %+v", e)
	}
	fourth.saveWith("headers", "X-Shop: 4").leadsTo("would replace X-Shop", "X-Shop: 4")
}

func TestCredentialIsNotSavedForAURLThatWasNotSeen(t *testing.T) {
	open, stored := editable(t)
	mine := open()
	open().saveWith("url", "https://example.org/").leadsTo("is saved")
	mine.saveWith("headers", "Authorization: xyzzy").leadsTo("URL to “https://example.org/”", "xyzzy").marks("url")
	if _, headers := stored(); len(headers) > 0 {
		t.Errorf("the headers are %v", headers)
	}
}

func TestChangeOfTenantIsConfirmedFirst(t *testing.T) {
	open, stored := editable(t)
	warned := open().saveWith("tenantId", "rival").leadsTo("pauses this endpoint, replaces its secret", "Take it from acme")
	if e, _ := stored(); e.TenantID != "acme" || e.Status != endpoint.Active {
		t.Errorf("the endpoint is %+v", e)
	}
	warned.saveWith("handOver", "on").leadsTo("is saved", "secret is replaced")
	if e, _ := stored(); e.TenantID != "rival" || e.Status != endpoint.Paused {
		t.Errorf("the endpoint is %+v", e)
	}
}
