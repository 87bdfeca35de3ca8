package metrics_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

func TestGraveChangesByCommandsShowOnAServerAndOnOneThatStartsLater(t *testing.T) {
	t.Parallel()
	site := bintest.New(t, "VOIDKEYS_METRICS_LISTEN=127.0.0.1:0")
	server := site.Serve()
	admin, m := server.Client(site.AdminToken()), scrape(t, server.Process)
	age := func(label string) string { return fmt.Sprintf("change_age_seconds{change=%q}", label) }
	raises := func(label string, command ...string) {
		t.Helper()
		m.shows(map[string]float64{age(label): -1})
		site.Run(command...).OK()
		m.reaches(age(label), 0)
	}
	m.reaches(age("admin_token"), 0)

	made := admin.Post("/api/tokens", `{"name":"leaked","scopes":["sign"]}`).Want(http.StatusCreated)
	leaked := server.Client(made.Text("token"))
	leaked.Sign([]byte("forged"))
	forged := fmt.Sprintf("%x", sha256.Sum256([]byte("forged")))
	raises("token_revoked", "token", "revoke", made.Text("id"))
	raises("key_revoked", "withdraw", "--sha256", forged, "--reason", "forged", "--yes")
	raises("kept_more", "withdraw", "--undo", "--sha256", forged, "--yes")
	site.Run("project", "update", "void", "--keys-max-age", "10m").OK()
	raises("ledger_off", "project", "update", "void", "--ledger-mode", "off")

	bintest.Eventually(t, "the revocation", func() bool {
		leaked.Post("/api/sign", []byte("again"))
		return m.value(`ended_token_uses_total{reason="revoked"}`) > 0
	})
	server.Stop()
	scrape(t, site.Serve().Process).reaches(age("kept_more"), 0)
}
