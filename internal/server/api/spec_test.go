package api_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github.com/voidkeys/voidkeys"
	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/ops"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/testenv"
)

var spec = sync.OnceValues(func() (*openapi3.T, routers.Router) {
	doc, err := openapi3.NewLoader().LoadFromData(voidkeys.OpenAPI)
	if err != nil {
		panic(err)
	}
	doc.Servers = nil                    // the tests listen elsewhere
	router, err := legacy.NewRouter(doc) // validates the document and its examples
	if err != nil {
		panic(err)
	}
	return doc, router
})

// validate holds every reply, and every request that succeeded, against openapi.yaml.
func validate(t testing.TB, r request, got reply) {
	t.Helper()
	doc, router := spec()
	if r.method == http.MethodOptions {
		return // a preflight is no operation
	}
	if strings.HasPrefix(r.contentType, typeJSON) {
		r.body = strings.TrimPrefix(r.body, "\uFEFF") // allowed by RFC 8259, and unknown to the validator
	}
	r.chunked = false
	r.path = strings.Replace(r.path, ".p/", ".p-", 1) // a path value cannot hold a slash in OpenAPI
	r.path = strings.ReplaceAll(r.path, "%2F", "-")   // which the validator would unescape before it routes
	req := r.build(t, "")
	if r.method == http.MethodHead {
		req.Method = http.MethodGet
	}
	route, values, err := router.FindRoute(req)
	if err != nil {
		if got.status != http.StatusNotFound && got.status != http.StatusMethodNotAllowed {
			t.Fatalf("%s %s got %d, and is not in the spec: %v", r.method, r.path, got.status, err)
		}
		check(t, doc.Components.Schemas["Problem"].Value.VisitJSON(decode[any](t, got.body)))
		return
	}
	options := &openapi3filter.Options{
		IncludeResponseStatus: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc,
		ExcludeResponseBody: r.method == http.MethodHead,
	}
	input := &openapi3filter.RequestValidationInput{Request: req, PathParams: values, Route: route, Options: options}
	if got.status < http.StatusBadRequest {
		if err := openapi3filter.ValidateRequest(context.Background(), input); err != nil {
			t.Errorf("%s %s succeeded against the spec: %.500v", r.method, r.path, err)
		}
	}
	err = openapi3filter.ValidateResponse(context.Background(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: got.status, Header: got.header, Body: io.NopCloser(strings.NewReader(got.body)), Options: options,
	})
	if err != nil {
		t.Errorf("%s %s got %d %.300s, against the spec: %.500v", r.method, r.path, got.status, got.body, err)
	}
}

var pathValue = regexp.MustCompile(`:(\w+)`)

func specPath(r api.Route) string {
	return strings.Replace(pathValue.ReplaceAllString(r.Path, "{$1}"), "*", "{tile}", 1)
}

func operation(r api.Route) *openapi3.Operation {
	doc, _ := spec()
	return doc.Paths.Value(specPath(r)).GetOperation(r.Method)
}

func sameSet(t *testing.T, aName string, a []string, bName string, b []string) {
	t.Helper()
	for _, item := range slices.Concat(a, b) {
		if inA, inB := slices.Contains(a, item), slices.Contains(b, item); inA != inB {
			t.Errorf("%s: in %s %t, in %s %t", item, aName, inA, bName, inB)
		}
	}
}

func TestRoutesAndSpecMatchBothWays(t *testing.T) {
	doc, _ := spec()
	var served, described []string
	for _, r := range api.Routes() {
		if r.Path == exchangePath {
			r.Scope = "" // its proof is in the body, which is no security scheme of OpenAPI
		}
		served = append(served, fmt.Sprintf("%s %s [%s]", r.Method, specPath(r), r.Scope))
	}
	for path, item := range doc.Paths.Map() {
		for method, op := range item.Operations() {
			var scopes []string
			for _, need := range *op.Security {
				scopes = append(scopes, need["bearer"]...)
			}
			described = append(described, fmt.Sprintf("%s %s [%s]", method, path, strings.Join(scopes, " or ")))
		}
	}
	sameSet(t, "the route table", served, "the spec", described)
}

func TestEveryOperationIsInTheSpecAsItIsDeclared(t *testing.T) {
	doc, _ := spec()
	for _, op := range ops.All() {
		d := op.Declared()
		if d.Path == "" {
			continue
		}
		item := doc.Paths.Value(d.Path)
		if item == nil || item.GetOperation(d.Method) == nil {
			t.Fatalf("%s %s is not in the spec", d.Method, d.Path)
		}
		described := item.GetOperation(d.Method)
		equal(t, "the operationId", described.OperationID, d.Name)
		equal(t, d.Name+" has its status", described.Responses.Status(max(d.Status, 200)) != nil, true)
		if d.TakesBody() {
			continue
		}
		var inSpec, inInput []string
		for _, parameter := range slices.Concat(item.Parameters, described.Parameters) {
			if parameter.Value.In == "query" {
				inSpec = append(inSpec, parameter.Value.Name)
			}
		}
		_, _ = op.Serve(t.Context(), nil, func(in any) error {
			inInput = slices.Collect(maps.Keys(ops.Members(in, "query")))
			return io.EOF // any error keeps it from running
		})
		sameSet(t, "the input of "+d.Name, inInput, "the spec's query", inSpec)
	}
}

func TestEveryErrorCodeHasAStatusAndIsInTheSpec(t *testing.T) {
	doc, _ := spec()
	var mapped, withStatus, listed, declared []string
	for code, status := range apiStatuses() {
		mapped, withStatus = append(mapped, string(code)), append(withStatus, fmt.Sprint(status, " ", code))
	}
	for _, code := range doc.Components.Schemas["Problem"].Value.Properties["code"].Value.Enum {
		listed = append(listed, code.(string))
	}
	sameSet(t, "acl.Statuses", mapped, "the spec's enum", listed)

	explained := map[string]bool{"405 method_not_allowed": true} // belongs to no operation
	item := regexp.MustCompile("(?m)^- `(\\w+)`:")
	for _, r := range api.Routes() {
		for status, response := range operation(r).Responses.Map() {
			for _, match := range item.FindAllStringSubmatch(*response.Value.Description, -1) {
				explained[status+" "+match[1]] = true
			}
		}
	}
	sameSet(t, "acl.Statuses", withStatus, "the spec's responses", slices.Collect(maps.Keys(explained)))

	// A code without a status would reach clients as internal_error.
	source, err := os.ReadFile(filepath.Join(testenv.Root(), "internal", "acl", "code.go"))
	check(t, err)
	for _, match := range regexp.MustCompile(`Code = "(\w+)"`).FindAllSubmatch(source, -1) {
		declared = append(declared, string(match[1]))
	}
	sameSet(t, "acl.Statuses", append(mapped, string(acl.CrossOrigin)), "the source", declared)
}

// apiStatuses leaves out the one refusal that only the portal makes.
func apiStatuses() map[acl.Code]int {
	statuses := maps.Clone(acl.Statuses)
	delete(statuses, acl.CrossOrigin)
	return statuses
}
