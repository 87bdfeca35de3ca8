package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

func TestCommandsCoverAnEndpointsLife(t *testing.T) {
	t.Parallel()
	const shared = "a secret that the receiver has"
	type request struct{ authorization, body string }
	received := make(chan request, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received <- request{r.Header.Get("Authorization"), string(body)}
		if r.URL.Path == "/broken" {
			http.Error(w, "not \x1b[2Jhere", http.StatusNotFound)
		}
	}))
	defer receiver.Close()
	site := bintest.New(t)
	server := site.Serve("--dev-networks", "127.0.0.0/8")
	// These commands use the server even beside a store, and ignore the store's variables.
	site = site.With("VOIDKEYS_URL="+server.URL, "VOIDKEYS_TOKEN="+site.AdminToken(), "VOIDKEYS_DATA_DIR= ")
	run := func(line, pattern string) string {
		t.Helper()
		out := site.Run(strings.Fields(line)...).OK()
		match := regexp.MustCompile("(?m)" + pattern).FindStringSubmatch(out)
		if match == nil {
			t.Fatalf("%s printed\n%s\nwith no match for %s", line, out, pattern)
		}
		return match[len(match)-1]
	}
	await := func(status string) {
		bintest.Eventually(t, "a delivery that is "+status, func() bool {
			return strings.Contains(site.Run("delivery", "list", "--event-id", "e1", "--status", status).OK(), "e1")
		})
	}

	site.Write("secret", []byte("\uFEFF"+shared+"\r\n"))
	site.Write("headers", []byte("\uFEFFauthorization: Bearer hunter2\r\n\r\nX-Team: a:b\r\n"))
	site.Write("event.json", []byte("\uFEFF{\"id\":\"e1\",\r\n\"type\":\"document.usable\",\"tenantId\":\"acme\"}\r\n"))
	site.Write("empty", nil)
	site.Run("endpoint", "create", receiver.URL, "--secret-file", "empty").Exits(1, "--secret-file: the file is empty")
	site.Run("endpoint", "create", receiver.URL, "--headers-file", "secret").Exits(1, "line 1 has no colon")
	run("endpoint create "+receiver.URL+"/broken --environment development --name shop --tenant-id acme --retry-limit 0 "+
		"--event-types document.* --secret-file secret --headers-file headers", "^"+shared+"$")
	id := run("endpoint list --name shop", `^(\S+) +active .* acme +shop `)
	run("endpoint show "+id, `^HEADERS +Authorization,X-Team$`)

	site.Run("publish", "event.json").Exits(0, "Acting on the server at "+server.URL)
	run("publish event.json --json", `"duplicate":true`)
	run("events --type document.usable", `^e1 .* acme`)
	await("failed")
	first := <-received
	delivery := run("delivery list --endpoint-id "+id, `^(\S+) .* failed +1 .* 404$`)
	run("delivery show "+delivery, `^1 .*/broken +404 +not [^\x1b]*here`)
	if body := site.Run("delivery", "body", delivery).Wait().Stdout(); body != first.body || first.authorization != "Bearer hunter2" {
		t.Errorf("the receiver got %+v, and the command printed %q", first, body)
	}

	site.Write("more", []byte("X-Desk: news\n"))
	run("endpoint update "+id+" --set-headers more --remove-header x-team", `^HEADERS +Authorization,X-Desk$`)
	run("tenant pause acme --reason unpaid", `held: 1\.`)
	run("tenant paused", `^acme .* 1 +unpaid$`)
	run("endpoint show "+id, `^HELD +tenant paused \(unpaid\)$`)
	run("tenant resume acme", "^Resumed")
	site.Run("tenant", "resume", "acme").Exits(1, "is not paused")
	run("endpoint pause "+id+" --reason moving --json", `"pauseReason":"paused by hand: moving"`)
	run("endpoint secret "+id, `^whsec_`)
	site.Run("endpoint", "secret", id).Exits(1, "replace")
	run("endpoint secret "+id+" --replace", `^whsec_`)

	site.Run("endpoint", "update", id).Exits(2, "nothing to change")
	run("endpoint update "+id+" --to "+receiver.URL+"/mended --remove name,headers", `^NAME +-\nURL +\S+/mended$`)
	run("endpoint pause "+id+" --json", `"status":"paused"`)
	run("endpoint replay "+id+" --since 1h --dry-run", `would be queued: 1\.`)
	run("endpoint replay "+id+" --since 1h --include failed,delivered,missed", `queued: 1\.`)
	run("endpoint resume "+id, "^Resumed")
	await("delivered")
	if second := <-received; second.authorization != "" {
		t.Errorf("a removed header was sent: %+v", second)
	}
	run("delivery retry "+delivery, "^Queued")
	run("delivery retry "+delivery+" --sign-again", "^Queued")
	run("endpoint secret "+id+" --activates-at 0s", `^whsec_\S+$`)
	run("endpoint test "+id+" --json", `"deliveries":1`)

	run("endpoint pause "+id+" --json", `"status":"paused"`)
	site.Write("dots.json", []byte(`{"id":"..","type":"document.usable","tenantId":"acme"}`))
	run("endpoint update "+id+" --ordered", `^ORDERED +true$`)
	run("publish dots.json --json", `"deliveries":1`)
	site.Write("next.json", []byte(`{"id":"next","type":"document.usable","tenantId":"acme"}`))
	run("publish next.json --json", `"deliveries":1`)
	run("delivery show "+run("delivery list --event-id next", `^(\S+) .* pending `), `^WAITS FOR +\w{26}$`)
	run("endpoint update "+id+" --ordered=false", `^ORDERED +false$`)
	run("event show next", `^acme +`+id+` +\w{26} +pending`)
	site.Write("wider.json", []byte(`{"id":"next","type":"document.usable","tenantId":["acme","late"]}`))
	run("publish wider.json --json", `"addedTenantIds":\["late"\],"unmatchedTenantIds":\["late"\]`)
	run("event send next --endpoint-id "+id, "^Queued")
	run("event types", `^document\.usable$`)
	run("delivery cancel "+run("delivery list --event-id ..", `^(\S+) .* pending `), "^Cancelled")
	site.Run("event", "erase", "..").Exits(2, "--yes")
	run("event erase --yes ..", `^Erased \.\.\. `)
	run("events", `^\.\. .* erased$`)

	site.Run("endpoint", "delete", id).Exits(2, "--yes")
	run("endpoint delete --yes "+id, "^Deleted")
	site.Run("endpoint", "show", id).Exits(1, "has no endpoint")
}
