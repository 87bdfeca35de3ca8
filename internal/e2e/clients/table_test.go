package clients

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/receivertest"
	"github.com/voidkeys/voidkeys/sdk/go/client"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// A trouble is a row of the table. Each is tried with every call, in every language.
type trouble struct {
	name     string
	fault    fault
	faulty   int  // how many requests meet the fault
	postOnly bool // it needs a body or a token
	attempts int  // that the client may make; 5 if zero
	timeout  int  // of each, in seconds; 60 if zero

	code     string        // of the call's error, or "" if the call succeeds
	status   int           // likewise
	says     string        // a part of its message
	wait     time.Duration // the least time between two requests
	unstored bool          // no event reaches the store
}

var troubles = []trouble{
	{name: "no fault"},
	{name: "a lost request", fault: loseRequest, faulty: 1},
	{name: "two lost replies", fault: loseReply, faulty: 2, wait: 100 * time.Millisecond},
	{name: "a reply cut short", fault: cutReply, faulty: 1},
	{name: "504 after the service acted", fault: gatewayTimeout, faulty: 1},
	{name: "429", fault: refuse(429, "rate_limited", "1"), faulty: 1, wait: time.Second},
	{name: "503", fault: refuse(503, "busy", "1"), faulty: 1, wait: time.Second},
	{name: "503 until a date", fault: refuse(503, "busy", "Mon, 01 Jan 2024 00:00:00 GMT"), faulty: 1},
	{name: "503 with an unreadable wait", fault: refuse(503, "busy", "soon"), faulty: 1},
	{name: "a hang", fault: hang, faulty: 1, timeout: 2},
	{name: "an altered request", fault: alterRequest, faulty: 1, postOnly: true},
	{name: "an altered reply", fault: alterReply, faulty: 1},

	{name: "every reply lost", fault: loseReply, faulty: 2, attempts: 2, code: "unreachable"},
	{name: "a hang with no retry", fault: hang, faulty: 1, attempts: 1, timeout: 2, code: "timeout"},
	{name: "every reply altered", fault: alterReply, faulty: 2, attempts: 2, code: "digest_mismatch"},
	{name: "every request altered", fault: alterRequest, faulty: 2, attempts: 2, postOnly: true, code: "digest_mismatch", status: 400, unstored: true},
	{name: "503 every time", fault: refuse(503, "no_active_key", "0"), faulty: 2, attempts: 2, code: "no_active_key", status: 503, unstored: true},
	{name: "429 for an hour", fault: refuse(429, "rate_limited", "3600"), faulty: 1, code: "rate_limited", status: 429, unstored: true},
	{name: "429 until a far date", fault: refuse(429, "rate_limited", "Fri, 01 Jan 2100 00:00:00 GMT"), faulty: 1, code: "rate_limited", status: 429, unstored: true},
	{name: "a wrong token", fault: wrongToken, faulty: 1, postOnly: true, code: "invalid_token", status: 401, unstored: true},
	{name: "a wrong URL", fault: refuse(404, "not_found", ""), faulty: 1, code: "bad_reply", status: 404, unstored: true},
	{name: "a redirect", fault: redirect, faulty: 1, code: "bad_reply", status: 307, unstored: true},
	{name: "a proxy's size limit", fault: tooLarge, faulty: 1, postOnly: true, code: "bad_reply", status: 413, says: "size limit", unstored: true},
	{name: "a gateway's size limit", fault: refuse(413, "EntityTooLarge", ""), faulty: 1, postOnly: true, code: "bad_reply", status: 413, says: "size limit", unstored: true},
	{name: "a login page", fault: loginPage, faulty: 1, code: "bad_reply", status: 200, unstored: true},
}

func TestEachEventIsPublishedOnceAndNoSignatureIsWrongWhateverTheNetworkDoes(t *testing.T) {
	t.Parallel()
	inEachLanguage(t, func(t *testing.T, language receivertest.Language) {
		s := startService(t)
		var jobs []job
		var rows []trouble
		var proxies []*proxy
		for _, row := range troubles {
			for _, call := range calls {
				if row.postOnly && call == "receipt" {
					continue
				}
				p := startProxy(t, s.admin.URL, row.fault, row.faulty)
				j := s.job(p.URL, call)
				j.Callback = row.faulty > 1
				j.Attempts, j.Timeout = cmp.Or(row.attempts, j.Attempts), cmp.Or(row.timeout, j.Timeout)
				jobs, rows, proxies = append(jobs, j), append(rows, row), append(proxies, p)
			}
		}
		for i, got := range run(t, language, jobs) {
			t.Run(rows[i].name+"/"+jobs[i].Call, func(t *testing.T) {
				s.checkOutcome(t, rows[i], jobs[i], got)
				checkRequests(t, rows[i], proxies[i].requests())
			})
		}
	})
}

// Go's client leaves this to http.DefaultTransport.
func TestClientsObeyTheProxyVariables(t *testing.T) {
	t.Parallel()
	s := startService(t)
	for _, language := range []receivertest.Language{receivertest.Node, receivertest.Python} {
		t.Run(language.Name, func(t *testing.T) {
			var jobs []job
			for _, call := range calls {
				jobs = append(jobs, s.job("http://keys.invalid/", call)) // Only the proxy can reach this host.
			}
			for i, got := range run(t, language, jobs, "HTTP_PROXY="+startProxy(t, s.admin.URL, nil, 0).URL) {
				s.checkOutcome(t, trouble{}, jobs[i], got)
			}
		})
	}
}

// snapshots are not UTF-8, and have the line ending that a careless client would change.
var snapshots = [][]byte{[]byte("raw \xff\x00 one\r\n"), []byte("raw two")}

type service struct {
	server   *bintest.Server
	admin    *bintest.Client
	keys     receiver.Keys
	recorded client.Signature // of the first snapshot
}

func startService(t *testing.T) *service { return serveIn(bintest.New(t)) }

func serveIn(site *bintest.Site, flags ...string) *service {
	server := site.Serve(flags...)
	s := &service{server: server, admin: server.Client(site.AdminToken())}
	s.keys = must(receiver.ParseKeyList(s.admin.Get("/api/keys").Body))
	s.admin.Post("/api/sign?receipt=true", snapshots[0]).Want(http.StatusOK).Decode(&s.recorded)
	return s
}

func (s *service) job(url, call string) job {
	return job{
		URL: url, Token: s.admin.Token + "\r\n", Timeout: 60, Attempts: 5,
		Call: call, Snapshots: snapshots, Signature: s.recorded, EventType: rand.Text(),
	}
}

func (s *service) checkOutcome(t *testing.T, row trouble, j job, got outcome) {
	if got.Code != row.code || (row.status != 0 && got.Status != row.status) || strings.Contains(got.Message, s.admin.Token) {
		t.Fatalf("got %q (%d, %s), want %q (%d)", got.Code, got.Status, got.Message, row.code, row.status)
	}
	if !strings.Contains(got.Message, row.says) {
		t.Errorf("%q does not mention %q", got.Message, row.says)
	}
	if j.Call == "publish" {
		s.checkEvent(t, row, j, got)
	}
	if row.code == "" {
		s.checkSignatures(t, j, got)
	}
}

// checkEvent looks the event up by its type, so it would find a copy under another id.
func (s *service) checkEvent(t *testing.T, row trouble, j job, got outcome) {
	var stored struct {
		Items []struct {
			ID string `json:"id"`
		} `json:"items"`
	}
	s.admin.Get("/api/projects/void/events?type=" + j.EventType).Want(http.StatusOK).Decode(&stored)
	switch {
	case got.EventID == "":
		t.Error("the caller was not told the event's id")
	case len(stored.Items) == 0 && (row.unstored || row.code == "timeout"):
	case len(stored.Items) != 1 || row.unstored || stored.Items[0].ID != got.EventID:
		t.Errorf("the caller was told of %s, and the store has %v", got.EventID, stored.Items)
	}
}

func (s *service) checkSignatures(t *testing.T, j job, got outcome) {
	signatures, receipts := 1, 0
	if strings.Contains(j.Call, "Batch") {
		signatures = len(j.Snapshots)
	}
	if strings.Contains(strings.ToLower(j.Call), "receipt") {
		receipts = signatures
	}
	if len(got.Signatures) != signatures || len(got.Receipts) != receipts {
		t.Fatalf("got %d signatures and %d receipts, want %d and %d", len(got.Signatures), len(got.Receipts), signatures, receipts)
	}
	for i, signature := range got.Signatures {
		check(t, receiver.VerifySnapshot(t.Context(), s.keys, j.Snapshots[i], receiver.Signature(signature)))
	}
	for i, text := range got.Receipts {
		receipt, err := receiver.ParseReceipt([]byte(text))
		check(t, err)
		entry, err := receipt.Prove(receipt.Tree)
		check(t, err)
		check(t, entry.Match(j.Snapshots[i], receiver.Signature(got.Signatures[i])))
	}
}

func checkRequests(t *testing.T, row trouble, requests []time.Time) {
	want := row.faulty
	if row.code == "" {
		want++
	}
	// On a busy machine, a short timeout can end an attempt that met no fault.
	if row.timeout == 0 && len(requests) != want {
		t.Errorf("the client made %d requests, want %d", len(requests), want)
	}
	for i := 1; i < len(requests); i++ {
		if wait := requests[i].Sub(requests[i-1]); wait < row.wait {
			t.Errorf("the client came back after %s, want %s", wait, row.wait)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
