package receivers

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/receivertest"
)

const defaultProject = "/api/projects/void"

// The list is cached for an hour, so within the test only the announcement can make a receiver refuse the key.
func TestGuideExamplesRefuseAKeyOnceItsRevocationIsAnnounced(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, language receivertest.Language) {
		site := bintest.New(t)
		server := site.Serve("--dev-networks", "127.0.0.0/8")
		service := server.Client(site.AdminToken())
		if cache := service.Get("/api/keys").Header.Get("Cache-Control"); !strings.Contains(cache, "max-age=3600") {
			t.Fatalf("the list is served with %q", cache)
		}
		for _, format := range []string{void, quorvyn} {
			app := startExample(t, language, format, "PORT=0", "VOID_WEBHOOK_SECRET="+sharedSecret, "KEYS_URL="+server.URL+"/api/keys")
			address := receivertest.Listening(app) + "/webhook"
			service.Post(defaultProject+"/endpoints", object{
				"url": address, "environment": "development", "secret": sharedSecret, "format": format, "eventTypes": []string{"voidkeys.key.revoked"},
			}).Want(http.StatusCreated)
			var signature object
			bintest.Eventually(t, "an active key", func() bool { return service.Post(defaultProject+"/sign", snapshot).Status == http.StatusOK })
			service.Post(defaultProject+"/sign", snapshot).Want(http.StatusOK).Decode(&signature)
			stolen := func() *request {
				r := newRequest(format)
				r.attach(func(document, _ object) { document["snapshotSignature"] = signature })
				if format == quorvyn {
					signHeaders(service, r)
				}
				return r
			}
			wantStatus(t, "before the revocation", address, stolen(), http.StatusOK)

			revokedAt := time.Now()
			service.Post(defaultProject+"/keys/"+signature["keyId"].(string)+"/revoke", `{"reason":"a drill"}`).Want(http.StatusOK)
			app.Await("a refusal of the key", func() bool {
				status, reply, _ := post(address, stolen())
				return status == http.StatusUnauthorized && strings.Contains(string(reply), "revoked_key")
			})
			t.Logf("%s: refused after %s", format, time.Since(revokedAt))
		}
	})
}

// signHeaders has the service's present key sign a quorvyn request.
func signHeaders(service *bintest.Client, r *request) {
	var reply struct {
		Headers map[string]string `json:"headers"`
	}
	service.Post(defaultProject+"/sign/webhook", r.Body).Want(http.StatusOK).Decode(&reply)
	r.stamped(reply.Headers[r.stampHeader])
	*r.header(ed25519Header), *r.header(keyIDHeader) = reply.Headers[ed25519Header], reply.Headers[keyIDHeader]
}

func TestGuideExamplesFetchTheListForAHintAndBelieveOnlyTheList(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, language receivertest.Language) {
		now := time.Now().Unix()
		server := serveKeys(t, now)
		app := startExample(t, language, void, "PORT=0", "VOID_WEBHOOK_SECRET="+sharedSecret, "KEYS_URL="+server.URL)
		address := receivertest.Listening(app) + "/webhook"
		hint := newRequest(void)
		hint.members(`"type":"voidkeys.key.revoked","data":{"keyId":"active"},"document":null`)
		wantStatus(t, "a delivery", address, newRequest(void), http.StatusOK)
		wantStatus(t, "a hint", address, hint, http.StatusOK)
		wantStatus(t, "while the list lags", address, newRequest(void), http.StatusOK)

		server.reply.Store(keyList([]object{retired.listed(now-1000, now+1000)}, active.listed(now-1000, now+1000)))
		app.Await("a follow-up", func() bool {
			status, _, _ := post(address, newRequest(void))
			return status == http.StatusUnauthorized
		})
	})
}
