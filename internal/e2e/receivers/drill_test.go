package receivers

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/receivertest"
)

const project = "/api/projects/drill"

// A drill sends what the running service signs to all three libraries, which follow its key list.
type drill struct {
	t         *testing.T
	service   *bintest.Client
	libraries []*receivertest.Library
	keysURL   string
	ahead     time.Duration // of the libraries' clocks, which turns their caches over with no waiting
}

// A delivery is a body with a snapshot, and the headers, as the service signed them.
type delivery struct {
	receivertest.Call
	keyID string
}

func (d *drill) sign() delivery {
	d.t.Helper()
	var signature object
	d.service.Post(project+"/sign", snapshot).Want(http.StatusOK).Decode(&signature)
	body := encode(object{"id": rand.Text(), "webhookId": endpointID, "document": object{"snapshotBytes": snapshot, "snapshotSignature": signature}})
	var reply struct {
		Headers map[string]string `json:"headers"`
	}
	d.service.Post(project+"/sign/webhook", body).Want(http.StatusOK).Decode(&reply)
	signed := delivery{receivertest.Call{Body: body}, reply.Headers[keyIDHeader]}
	for name, value := range reply.Headers {
		signed.Headers = append(signed.Headers, [2]string{name, value})
	}
	return signed
}

func (d *drill) call(signed delivery) receivertest.Call {
	signed.Options.KeysURL, signed.Options.Format, signed.Options.WebhookID = d.keysURL, quorvyn, endpointID
	signed.Now = float64(time.Now().Add(d.ahead).UnixMilli()) / 1000
	return signed.Call
}

func (d *drill) deliver(what string, signed delivery, want string) {
	d.t.Helper()
	for _, library := range d.libraries {
		expect(d.t, library.Name+", "+what, library.Verify(d.call(signed)), want)
	}
}

// deliverUntilHandover keeps deliveries coming, all of which must pass, until another key signs them.
func (d *drill) deliverUntilHandover(what, old string) (successor string) {
	d.t.Helper()
	bintest.Eventually(d.t, "a successor to "+old, func() bool {
		signed := d.sign()
		d.deliver(what, signed, accepted)
		successor = signed.keyID
		return successor != old
	})
	return successor
}

func TestLibrariesFollowTheRunningServiceThroughRotationRevocationAndOutage(t *testing.T) {
	t.Parallel()
	d := &drill{t: t}
	for _, language := range receivertest.Languages {
		d.libraries = append(d.libraries, receivertest.StartLibrary(t, language))
	}
	site := bintest.New(t)
	server := site.Serve()
	d.service, d.keysURL = server.Client(site.AdminToken()), server.URL+project+"/keys"
	d.service.Post("/api/projects", `{"name":"drill","policy":{"keyLifetime":"10s","renewBefore":"9s","publishLead":"7s","keysMaxAge":"1s"}}`).Want(http.StatusCreated)

	kept := d.sign()
	current := d.deliverUntilHandover("a scheduled rotation", kept.keyID)

	// From here on the list is cached for a minute, so only a refetch can find an unannounced key.
	d.service.Do(http.MethodPatch, project, `{"policy":{"keyLifetime":"2h","renewBefore":"1h","publishLead":"10m","keysMaxAge":"60s"}}`).Want(http.StatusOK)
	d.ahead += 2 * time.Second
	d.deliver("a longer max-age", d.sign(), accepted)
	for range 2 { // The first may promote a key that was pending. The second has to make one.
		site.Run("rotate", "--now", "--project", "drill").OK()
		current = d.deliverUntilHandover("rotate --now", current)
	}
	d.deliver("a delivery from before the rotations", kept, accepted)

	stolen := d.sign()
	d.service.Post(project+"/keys/"+current+"/revoke", `{"reason":"a drill"}`).Want(http.StatusOK)
	d.ahead += 61 * time.Second
	d.deliver("a revoked key", stolen, "revoked_key")
	bintest.Eventually(t, "a fresh key", func() bool { return d.service.Post(project+"/sign", snapshot).Status == http.StatusOK })
	d.deliver("the revoked key's replacement", d.sign(), accepted)

	d.floodWithUnknownKeys(server.URL)

	first, second := d.sign(), d.sign()
	server.Kill()
	for _, signed := range []delivery{first, second} {
		d.ahead += 61 * time.Second
		d.deliver("an outage", signed, accepted)
	}
	d.deliver("a revoked key in an outage", stolen, "revoked_key")
}

func (d *drill) floodWithUnknownKeys(service string) {
	var fetches atomic.Int64
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(service)))
	proxy.Transport = d.service.Transport
	counter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fetches.Add(1)
		proxy.ServeHTTP(w, r)
	}))
	defer counter.Close()

	for _, library := range d.libraries {
		genuine, forged := d.call(d.sign()), newRequest(quorvyn)
		forged.signedBy(stranger.named("unknown-{n}"))
		genuine.Options.KeysURL = counter.URL + project + "/keys"
		forged.Options, forged.Now = genuine.Options, genuine.Now
		var outcomes []receivertest.Outcome
		for range 20 { // In waves, because callers that arrive together share a fetch anyway.
			outcomes = append(outcomes, library.VerifyCopies(forged.Call, 500)...)
		}
		expect(d.t, library.Name+", after the flood", library.Verify(genuine), accepted)
		if codes, n := tally(outcomes), fetches.Swap(0); codes["unknown_key"] != 10_000 || n > 4 {
			d.t.Errorf("%s answered 10,000 unknown ids with %v and %d fetches", library.Name, codes, n)
		}
	}
}
