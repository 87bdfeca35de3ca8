package portal

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/ops"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// headersVersion stands for the stored headers among a form's values. No control has it.
const headersVersion = "headersVersion"

var (
	errClash    = acl.Refuse(acl.Conflict, "someone changed this endpoint after you opened the form, so nothing was saved; look at their change, and save again to keep yours")
	errHandOver = acl.Invalid("handOver", "nothing is saved yet: another tenant id pauses this endpoint, replaces its secret and removes its headers; tick the box to go on")
)

func showNewEndpoint(c *call) error {
	return c.showSettings("Add an endpoint", endpoint.Endpoint{Format: endpoint.Void, Environment: endpoint.Production, RetryLimit: endpoint.DefaultRetryLimit})
}

func showEditEndpoint(c *call) error {
	e, err := run(c, ops.GetEndpoint, c.one())
	if err != nil {
		return err
	}
	return c.showSettings("Edit the endpoint", e)
}

// valuesOf returns an endpoint as its form shows it.
func valuesOf(e endpoint.Endpoint) url.Values {
	values := url.Values{
		"url": {e.URL}, "name": {e.Name}, "description": {e.Description}, "format": {string(e.Format)}, "environment": {string(e.Environment)},
		"eventTypes": {strings.Join(e.EventTypes, ", ")}, "tenantId": {e.TenantID}, "hubId": {e.HubID},
		"retryLimit": {strconv.FormatInt(e.RetryLimit, 10)}, "ordered": {""}, headersVersion: {e.HeadersVersion()},
	}
	if e.Ordered {
		values.Set("ordered", "on")
	}
	return values
}

// settingsMerge counts the tenant as unchanged for a tenant, whose form lacks it.
func (c *call) settingsMerge(e endpoint.Endpoint) merge {
	m := c.mergeWith(valuesOf(e))
	if c.caller.IsTenant() {
		m.stored.Del("tenantId")
		m.shown.Set("tenantId", digest(""))
		m.typed.Del("tenantId")
	}
	return m
}

// showSettings fills the form from the endpoint as it is now, and keeps the changes that were typed.
func (c *call) showSettings(title string, e endpoint.Endpoint) error {
	c.keepOnlyTyped()
	m := c.settingsMerge(e)
	for i, p := range c.outcome.Problems {
		if p.Field == "headerChanges" {
			c.outcome.Problems[i].Field = "headers"
		}
	}
	if c.typed != nil {
		c.outcome.Problems = append(c.outcome.Problems, c.clashes(m, e)...)
	}
	m.refresh(c.typed != nil)
	return c.show("endpoint-form", title, data{"Endpoint": e, "Tenant": e.Tenant(), "MaxRetries": endpoint.MaxRetryLimit})
}

// clashes lists those changes of a colleague that the person must see before their own are saved.
func (c *call) clashes(m merge, e endpoint.Endpoint) (problems []problem) {
	headers, _ := c.headers().All() // a mistake in them is reported when they are saved
	// These three decide whose events, and whose credentials, go where. So a change to one bears on the others.
	aims := m.mine("url") || m.mine("tenantId") || len(headers) > 0
	for _, name := range slices.Sorted(maps.Keys(m.stored)) {
		theirs := inWords(name, m.stored.Get(name))
		switch {
		case name == headersVersion:
		case m.clashes(name):
			problems = append(problems, problem{name, fmt.Sprintf("They changed the %s to %s. Yours is %s.", labelOf(name), theirs, inWords(name, c.text(name)))})
		case aims && m.theirs(name) && !m.mine(name) && (name == "url" || name == "tenantId"):
			problems = append(problems, problem{name, fmt.Sprintf("They changed the %s to %s. Check that your change still fits.", labelOf(name), theirs)})
		}
	}
	for _, name := range e.HeaderNames {
		given := func(typed string) bool { return http.CanonicalHeaderKey(typed) == name }
		if m.theirs(headersVersion) && slices.ContainsFunc(slices.Collect(maps.Keys(headers)), given) {
			return append(problems, problem{"headers", "They changed the headers, whose values cannot be shown. Yours would replace " + name + "."})
		}
	}
	return problems
}

func labelOf(field string) string {
	if field == "ordered" {
		return "order"
	}
	return cmp.Or(plainWords[field], field)
}

func inWords(field, value string) string {
	switch {
	case field == "ordered":
		return cmp.Or(value, "off")
	case value == "":
		return "nothing"
	}
	return fmt.Sprintf("“%.600s”", value)
}

// settings returns those that the person changed, but for the headers.
func (c *call) settings(m merge) endpoint.Spec {
	clearable := func(name string) endpoint.Clearable {
		return endpoint.Clearable{Set: m.mine(name), Value: c.text(name)}
	}
	return endpoint.Spec{
		URL:         changed(m, "url", c.text("url")),
		Description: changed(m, "description", c.text("description")),
		RetryLimit:  changed(m, "retryLimit", c.number("retryLimit")),
		Ordered:     changed(m, "ordered", c.text("ordered") != ""),
		Format:      changed(m, "format", endpoint.Format(c.text("format"))),
		Environment: changed(m, "environment", endpoint.Environment(c.text("environment"))),
		EventTypes:  changed(m, "eventTypes", strings.Fields(strings.ReplaceAll(c.text("eventTypes"), ",", " "))),
		Name:        clearable("name"),
		TenantID:    clearable("tenantId"),
		HubID:       clearable("hubId"),
	}
}

func (c *call) headers() endpoint.HeaderSpec {
	return endpoint.HeaderSpec{Set: c.text("headers") != "", Lines: secret.Text(c.text("headers"))}
}

// changeHeaders removes the headers that were ticked and sets those that were typed. The others stay.
func (c *call) changeHeaders(spec *endpoint.Spec) {
	typed, err := c.headers().All()
	if err != nil {
		spec.Headers = c.headers() // to be refused along with the form's other mistakes
		return
	}
	spec.HeaderChanges = endpoint.HeaderChanges{}
	for _, name := range c.form["removeHeader"] {
		spec.HeaderChanges[name] = nil
	}
	for name, value := range typed {
		if canonical := http.CanonicalHeaderKey(name); spec.HeaderChanges[canonical] == nil {
			delete(spec.HeaderChanges, canonical)
		}
		spec.HeaderChanges[name] = &value
	}
}

func createEndpoint(c *call) (outcome, error) {
	spec := c.settings(merge{typed: c.form}) // with nothing to compare it to, each field counts
	spec.TenantID.Set, spec.Headers = !c.caller.IsTenant(), c.headers()
	e, err := run(c, ops.CreateEndpoint, ops.EndpointRequest{Spec: spec, Secret: c.text("secret")})
	said := good("The endpoint is added. Its receiver checks each delivery with this secret.").but(e.Warning)
	return outcome{Page: c.in("/endpoints/" + e.ID), Notice: said, Secret: e.Secret}, err
}

func updateEndpoint(c *call) (outcome, error) {
	e, err := run(c, ops.GetEndpoint, ops.One{ID: c.id})
	if err != nil {
		return outcome{}, err
	}
	m := c.settingsMerge(e)
	if len(c.clashes(m, e)) > 0 {
		return outcome{}, errClash
	}
	spec := c.settings(m)
	c.changeHeaders(&spec)
	if leaves := spec.TenantID.Set && e.Tenant() != "" && spec.TenantID.Value != e.TenantID; leaves && !c.form.Has("handOver") {
		return outcome{}, errHandOver
	}
	e, err = run(c, ops.UpdateEndpoint, ops.EndpointChange{One: ops.One{ID: c.id, Seen: e.Version}, Spec: spec})
	return outcome{Page: c.in("/endpoints/" + c.id), Notice: good("The endpoint is saved.").but(e.Warning)}, err
}
