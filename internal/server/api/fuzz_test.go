package api_test

import (
	"encoding/base64"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// startQuiet keeps no log, which a long run would fill the memory with.
func startQuiet(f *testing.F, limits api.Limits) *server {
	return openStore(f, instance.Config{Log: slog.New(slog.DiscardHandler)}).serve(f, limits)
}

// direct calls the handler with no connection. A body is never a reason for a 5xx.
func (s *server) direct(t *testing.T, r request) reply {
	t.Helper()
	recorder := httptest.NewRecorder()
	s.api.Handler().ServeHTTP(recorder, r.build(t, ""))
	got := reply{t, recorder.Code, recorder.Header(), recorder.Body.String()}
	if got.status >= http.StatusBadRequest {
		detail := decode[problem](t, got.body).Detail
		if got.status >= http.StatusInternalServerError || len(detail) > 2*kib || strings.ContainsFunc(detail, unicode.IsControl) {
			t.Errorf("%s %s got %d %q", r.method, r.path, got.status, detail)
		}
	}
	return got
}

func FuzzSignatureCoversTheBytesThatTheJSONSpells(f *testing.F) {
	for _, seed := range []string{
		`{"snapshotBytes":"aGVsbG8="}`, "\ufeff" + `{ "snapshot\u0042ytes" : "+\/8=\r\n" }` + "\n", `{"snapshotBytes":null}`,
		`{"snapshotBytes":"AA==","snapshotBytes":"AQ=="}`, `{"SnapshotBytes":"AA=="}`,
		`{"snapshots":["AA==","AQI=","AQID"]}`, `{"snapshots":["AA==",""]}`, `{"snapshots":["AA==",]}`, `{"snapshots":[]}`,
	} {
		f.Add(seed)
	}
	limits := api.DefaultLimits()
	limits.Snapshot, limits.BatchItems = 32, 3
	s := startQuiet(f, limits)
	f.Fuzz(func(t *testing.T, body string) {
		var members map[string]json.RawMessage
		text := []byte(strings.TrimPrefix(body, "\ufeff"))
		var snapshots [][]byte
		var signatures []wire.Signature
		if got := s.direct(t, post("/api/sign", s.admin, typeJSON, body)); got.status == http.StatusOK {
			check(t, json.Unmarshal(text, &members))
			snapshot, err := base64.StdEncoding.DecodeString(decode[string](t, string(members["snapshotBytes"])))
			check(t, err)
			snapshots, signatures = [][]byte{snapshot}, []wire.Signature{decode[wire.Signature](t, got.body)}
		} else if got := s.direct(t, post("/api/projects/void/sign/batch", s.admin, typeJSON, body)); got.status == http.StatusOK {
			check(t, json.Unmarshal(text, &members))
			check(t, json.Unmarshal(members["snapshots"], &snapshots))
			signatures = decode[struct{ Signatures []wire.Signature }](t, got.body).Signatures
		}
		var want []wire.Signature
		for _, snapshot := range snapshots {
			want = append(want, decode[wire.Signature](t, s.direct(t, post("/api/sign", s.admin, typeBytes, string(snapshot))).is(200).body))
		}
		if !reflect.DeepEqual(signatures, want) || len(members) > 1 || len(want) > limits.BatchItems {
			t.Errorf("got %v, want %v", signatures, want)
		}
	})
}

func FuzzAdminBodyIsRefusedWholeOrLeavesAReadableStore(f *testing.F) {
	s := startQuiet(f, api.DefaultLimits())
	// The key to revoke is revoked once, and its successor is left alone.
	fill := strings.NewReplacer(":project", "void", ":id", newEndpoint(f, s.store), ":keyId", s.activeKey(f))
	var names []string
	for name, row := range samples {
		if row.contentType == typeJSON && !strings.Contains(name, "/sign") && !strings.Contains(name, "/deliveries") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for i, name := range names {
		f.Add(uint8(i), samples[name].body)
	}
	for name, bodies := range map[string][]string{
		"POST /api/tokens":                 {`{"name":"a","scopes":["read"],"expiresAt":"9999-12-31T23:59:59-01:00"}`, `{"name":"a","scopes":["read"],"project":null}`},
		"PATCH " + inProject:               {`{"policy":{"keyLifetime":"36500d","publishLead":"3h","keysMaxAge":"0s"}}`, `{"policy":null}`},
		"POST " + inEndpoint + "/secret":   {`{"activatesAt":"0000-01-01T00:00:00+01:00","secret":"whsec_AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"}`},
		"POST " + inEndpoint + "/replay":   {`{"since":"9999-12-31T23:59:59-01:00"}`},
		"POST " + inProject + "/endpoints": {`{` + someURL + `,"format":"standard","environment":"staging","eventTypes":["a.*"],"tenantId":"*","hubId":"h","description":"\u001b"}`},
	} {
		for _, body := range bodies {
			f.Add(uint8(slices.Index(names, name)), body)
		}
	}
	f.Fuzz(func(t *testing.T, route uint8, body string) {
		method, path, _ := strings.Cut(fill.Replace(names[int(route)%len(names)]), " ")
		newest := func(list string) string { return s.direct(t, get(list+"?limit=1", s.admin)).is(200).body }
		before := newest("/api/projects/void/audit")
		sent := request{method: method, path: path, token: s.admin, contentType: typeJSON, body: body}
		got := s.direct(t, sent)
		if got.status >= http.StatusBadRequest {
			equal(t, "the newest audit record after a refusal", newest("/api/projects/void/audit"), before)
			return
		}
		if !strings.Contains(body, "null") { // which means absent, even where the spec does not offer it
			validate(t, sent, got)
		}
		for _, list := range []string{"/api/tokens", "/api/projects", endpointsPath} {
			newest(list)
		}
	})
}
