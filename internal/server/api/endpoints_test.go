package api_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

const (
	endpointsPath = "/api/projects/void/endpoints"
	someURL       = `"url":"https://receiver.test/webhook"`
)

func newEndpoint(t testing.TB, s *store) string {
	t.Helper()
	e, _, err := s.Webhooks.CreateEndpoint(t.Context(), acl.Operator, "void", endpoint.Spec{URL: new("https://receiver.test/webhook")}, secret.Value{})
	check(t, err)
	return e.ID
}

// pausedTenant pauses a tenant, and returns a body that names it.
func pausedTenant(t testing.TB, s *store) string {
	t.Helper()
	_, err := s.Webhooks.PauseTenant(t.Context(), acl.Operator, "void", "late", "unpaid")
	check(t, err)
	return `{"tenantId":"late"}`
}

type endpointReply struct {
	ID, Secret, Format, Environment, TenantID, HubID, Status, PauseReason string

	EventTypes                     []string
	RetryLimit                     int
	ActivatesAt, SecretActivatesAt time.Time
	Health                         struct{ Waiting, ConsecutiveFailures int }
}

type listOf[T any] struct {
	Items []T
	Next  string
}

// asAdmin sends a body, if there is one, as JSON.
func (s *server) asAdmin(t testing.TB, method, path, body string) reply {
	t.Helper()
	r := request{method: method, path: path, token: s.admin, body: body}
	if body != "" {
		r.contentType = typeJSON
	}
	return s.do(t, r)
}

func (s *server) createEndpoint(t testing.TB, members string) (e endpointReply, path string) {
	t.Helper()
	got := s.asAdmin(t, "POST", endpointsPath, "{"+members+"}").is(201)
	return decode[endpointReply](t, got.body), got.header.Get("Location")
}

func TestEndpointKeepsWhatAChangeLeavesOut(t *testing.T) {
	t.Parallel()
	s := start(t)
	settings := func(e endpointReply) string {
		return fmt.Sprintf("%s %s %v %q %q %d", e.Format, e.Environment, e.EventTypes, e.TenantID, e.HubID, e.RetryLimit)
	}
	made, path := s.createEndpoint(t, someURL)
	equal(t, "a new endpoint", settings(made), `void production [*] "" "" 5`)
	for _, step := range [][2]string{
		{`{"tenantId":"acme","hubId":"*","eventTypes":["document.*"]}`, `void production [document.*] "acme" "*" 5`},
		{`{"retryLimit":0,"format":"standard"}`, `standard production [document.*] "acme" "*" 0`},
		{`{"hubId":null,"eventTypes":[]}`, `standard production [*] "acme" "" 0`},
	} {
		equal(t, "after "+step[0], settings(decode[endpointReply](t, s.asAdmin(t, "PATCH", path, step[0]).is(200).body)), step[1])
	}
	s.asAdmin(t, "DELETE", path, "").is(204)
	s.asAdmin(t, "GET", path, "").refuses(404, acl.EndpointNotFound, "list its endpoints")
	equal(t, "the endpoints left", len(decode[listOf[endpointReply]](t, s.asAdmin(t, "GET", endpointsPath, "").body).Items), 0)
}

func TestBadEndpointSettingIsNamedAtCreationAndAtChange(t *testing.T) {
	t.Parallel()
	s := start(t)
	_, path := s.createEndpoint(t, someURL)
	before := s.asAdmin(t, "GET", path, "").body
	for _, c := range []struct {
		members string
		code    acl.Code
		cause   string
	}{
		{`"url":""`, acl.InvalidRequest, "url is missing"},
		{`"url":"receiver.test/webhook"`, acl.InvalidURL, "must look like"},
		{`"url":"http://receiver.test/"`, acl.InvalidURL, `"development"`},
		{`"url":"https://localhost/"`, acl.InvalidURL, "--dev-networks"},
		{someURL + `,"format":"Void"`, acl.InvalidRequest, "quorvyn"},
		{someURL + `,"environment":"dev"`, acl.InvalidRequest, "staging"},
		{someURL + `,"retryLimit":9`, acl.InvalidRequest, "0 to 8"},
		{someURL + `,"retryLimit":"5"`, acl.InvalidJSON, "whole number"},
		{someURL + `,"format":1`, acl.InvalidJSON, "must be a string"},
		{someURL + `,"eventTypes":"document.*"`, acl.InvalidJSON, "an array"},
		{someURL + `,"eventTypes":["doc*"]`, acl.InvalidRequest, ".* at the end"},
		{someURL + `,"tenantId":""`, acl.InvalidRequest, "not empty"},
		{someURL + `,"hubId":7`, acl.InvalidRequest, "or null"},
		{someURL + `,"status":"paused"`, acl.InvalidJSON, `"status" is unknown`},
	} {
		s.asAdmin(t, "POST", endpointsPath, "{"+c.members+"}").refuses(400, c.code, c.cause)
		s.asAdmin(t, "PATCH", path, "{"+c.members+"}").refuses(400, c.code, c.cause)
	}
	equal(t, "the endpoint", s.asAdmin(t, "GET", path, "").body, before)
}

func TestEndpointSecretIsShownOnce(t *testing.T) {
	t.Parallel()
	s := start(t)
	const given = "a secret from the old sender"
	made, path := s.createEndpoint(t, someURL+`,"secret":"`+given+`\r\n"`)
	equal(t, "the secret", made.Secret, given)
	next := decode[endpointReply](t, s.asAdmin(t, "POST", path+"/secret", "").is(200).body)
	if notice := next.ActivatesAt.Sub(s.View.Now()); !strings.HasPrefix(next.Secret, "whsec_") || notice.Round(time.Hour) != 24*time.Hour {
		t.Errorf("the new secret %q takes over in %s", next.Secret, notice)
	}
	equal(t, "secretActivatesAt", decode[endpointReply](t, s.asAdmin(t, "GET", path, "").body).SecretActivatesAt, next.ActivatesAt)

	seen := s.asAdmin(t, "POST", endpointsPath, `{`+someURL+`,"format":"standard","secret":"`+given+`"}`).refuses(400, acl.InvalidRequest, "whsec_").body
	seen += s.asAdmin(t, "PATCH", path, `{}`).is(200).body
	for _, place := range []string{path, endpointsPath, "/api/projects/void/audit"} {
		seen += s.asAdmin(t, "GET", place, "").is(200).body
	}
	seen += s.log.String()
	if strings.Contains(seen, given) || strings.Contains(seen, next.Secret) {
		t.Errorf("a secret shows in:\n%s", seen)
	}
}

func TestNoEndpointOrDeliveryIsReachedThroughAnotherProject(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.newProject(t, "other")
	eachRoute(t, s.store, func(c routeCase) bool { return strings.HasPrefix(c.Path, inProject) && strings.Contains(c.Path, ":id") }, func(t *testing.T, c routeCase) {
		code := acl.DeliveryNotFound
		if strings.HasPrefix(c.Path, inEndpoint) {
			code = acl.EndpointNotFound
		}
		if strings.HasPrefix(c.Path, inProject+"/events/") {
			code = acl.EventNotFound
		}
		c.good.path = strings.Replace(c.good.path, "/void", "/other", 1)
		s.do(t, c.good).refuses(404, code, `"other"`)
	})
	for _, list := range []string{"endpoints", "deliveries", "deliveries?endpointId=" + newEndpoint(t, s.store)} {
		equal(t, list, s.asAdmin(t, "GET", "/api/projects/other/"+list, "").body, `{"items":[],"next":null}`)
	}
}
