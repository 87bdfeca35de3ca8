package traces

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

func logged(server *bintest.Server, message, id, traceparent string) {
	server.Await(message+" with "+id, func() bool {
		return slices.ContainsFunc(server.Logs(message), func(line map[string]any) bool {
			return line["requestId"] == id && line["traceparent"] == traceparent
		})
	})
}

func TestIDsReachTheReplyTheLogAndTheAuditRecord(t *testing.T) {
	t.Parallel()
	for _, tracing := range []bool{false, true} {
		site := bintest.New(t)
		if tracing {
			site = site.With(sendingTo(collect(t).url)...)
		}
		server := site.Serve("--ledger-mirror", "mirror", "--log-level", "debug")
		c := server.Client(site.AdminToken())
		replied := map[string]string{} // request id → traceparent
		post := func(id, message, path, body string, status int, headers ...string) {
			reply := send(t, c, "POST", path, body, status, append(headers, "X-Request-Id", id, "traceparent", traceparent)...)
			replied[id] = reply.Get("traceparent")
			if reply.Get("X-Request-Id") != id || !strings.Contains(replied[id], traceID) {
				t.Errorf("%s got the headers %v", id, reply)
			}
			logged(server, message, id, replied[id])
		}
		post("to-sign", "signed snapshot", "/api/sign", `{"snapshotBytes":"aGk="}`, http.StatusOK)
		post("to-nowhere", "request", "/nowhere", `{}`, http.StatusNotFound)
		post("by-api", "audit", "/api/tokens", `{"name":"a","scopes":["read"]}`, http.StatusCreated)
		post("by-portal", "audit", "/portal/sign-in", "token="+c.Token, http.StatusSeeOther, "Content-Type", "application/x-www-form-urlencoded")
		if ownSpan := replied["by-api"] != traceparent; ownSpan != tracing {
			t.Errorf("with tracing %v, the reply has %s", tracing, replied["by-api"])
		}
		server.Stop()

		// What the mirror holds has been through the database, its MACs and a restore.
		restored := site.With("VOIDKEYS_DATA_DIR=restored", "VOIDKEYS_KMS_KEY=file:"+site.Data("wrap.key"))
		restored.Run("restore", "--ledger", "mirror").OK()
		restored.Run("audit", "verify").OK()
		var list struct {
			Items []store.Record `json:"items"`
		}
		if err := json.Unmarshal([]byte(restored.Run("audit", "list", "--json").OK()), &list); err != nil {
			t.Fatal(err)
		}
		for _, id := range []string{"by-api", "by-portal"} {
			want := store.Origin{Address: "127.0.0.1", RequestID: id, Traceparent: replied[id]}
			if !slices.ContainsFunc(list.Items, func(r store.Record) bool { return r.Origin == want }) {
				t.Errorf("no record has %+v: %+v", want, list.Items)
			}
		}
	}
}
