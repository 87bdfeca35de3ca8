package bench

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/issuertest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// BenchmarkAccessToken compares signing with a workload's access token and with a token's secret.
func BenchmarkAccessToken(b *testing.B) {
	site, issuer := bintest.New(b), issuertest.Start(b)
	r, s, snapshots := newReport(b), startService(b, site), randomSnapshots(1, kib)
	spec := fmt.Sprintf(`{"name":"bench","scopes":["sign"],"oidc":{"issuer":%q,"subject":%q,"jwks":%s}}`, issuer.URL, issuertest.Subject, issuer.JWKS())
	id := s.Client(site.AdminToken()).Post("/api/tokens", spec).Want(http.StatusCreated).Text("id")
	reply, err := http.PostForm(s.URL+"/api/oauth/token", issuertest.Form(id, issuer.JWT(id)))
	Must(0, err)
	defer reply.Body.Close()
	var granted struct {
		AccessToken string `json:"access_token"`
	}
	Must(0, json.NewDecoder(reply.Body).Decode(&granted))

	secret, access := s.signing(project.Default, snapshots), s.signingAs(s.Client(granted.AccessToken), project.Default, "", snapshots)
	alternate(b, secret, access)
	r.load("sign 1 KiB with a secret", secret)
	r.load("sign 1 KiB with an access token", access)
	r.atMost("CPU with an access token ÷ with a secret", access.cost()/secret.cost(), 1.1)
}
