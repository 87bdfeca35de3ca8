package runbooks

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

func TestEveryRunbookIsFollowedHere(t *testing.T) {
	want := []string{
		"A damaged project", "A leaked signing key", "A leaked token", "A lost KMS key", "A new ledger name",
		"A rolled-back database", "A stolen store key", "Backing up", "Changing the KMS key", "Moving to KMS and PostgreSQL", "Restoring",
		"Restoring on AWS", // followed in internal/e2e/deploy
	}
	if got := slices.Sorted(maps.Keys(runbooks(t))); !slices.Equal(got, want) {
		t.Fatalf("the page has %q, and the tests follow %q", got, want)
	}
}

func TestRestoreKeepsLaterKeysAndRevocations(t *testing.T) {
	o := newOperator(t)
	s := o.inProduction()
	admin := s.Client(s.token)
	rotate := func() { admin.Post("/api/projects/void/keys/rotate", map[string]any{"now": true}).Want(http.StatusOK) }
	id, ended := makeToken(admin, "sign")
	rotate()
	stolen := signs(t, admin)
	o.backUp()

	admin.Post("/api/projects/void/keys/"+stolen.KeyID+"/revoke", map[string]any{"reason": "stolen"}).Want(http.StatusOK)
	later := signs(t, admin)
	admin.Do(http.MethodDelete, "/api/tokens/"+id, nil).Want(http.StatusOK)

	next := o.follow("Restoring")
	next()
	next()
	for _, record := range s.Logs("audit") {
		if record["action"] == "token.revoked" {
			o.set("TOKEN_ID", record["subject"].(string))
		}
	}
	next()
	s.Stop()
	server := o.serve("--auto-rotate=false")
	signs(t, server.Client(s.token), s.first, later)
	server.Client(ended).Post("/api/sign", snapshot).Want(http.StatusUnauthorized)
	if !revoked(server.Client(""), stolen) {
		t.Fatal("the restore brought a revoked key back")
	}
}

func TestMovingToKMSAndPostgreSQLKeepsKeysAndTokens(t *testing.T) {
	o := newOperator(t)
	old := o.serve()
	token := o.AdminToken()
	first := old.Client(token).Sign(snapshot)
	o.Run("project", "create", "news").OK()

	next := o.follow("Moving to KMS and PostgreSQL")
	next()
	old.Stop()
	old = o.serve("--auto-rotate=false")
	next()
	signs(t, old.Client(token), first)
	if sig := signs(t, o.serve().Client(token), first); sig.KeyID != first.KeyID {
		t.Fatalf("the replica signs with %s, want %s", sig.KeyID, first.KeyID)
	}
	old.Stop()
	next()
	o.backUp()
	next()

	c := o.serve().Client(token)
	signs(t, c, first)
	for _, project := range []string{"void", "news"} {
		var list bintest.KeyList
		c.Get("/api/projects/" + project + "/keys").Decode(&list)
		if len(list.Keys) != 2 {
			t.Errorf("project %s has no successor: %+v", project, list)
		}
	}
}

func TestChangingTheKMSKeyNeverStopsSigning(t *testing.T) {
	o := newOperator(t)
	s := o.inProduction()
	next := o.follow("Changing the KMS key")
	next()
	c, forgotten := o.serve().Client(s.token), s.Client(s.token)
	next()
	signingBecomes(t, forgotten, http.StatusServiceUnavailable) // it was not given the new key
	s.Stop()
	keepsSigning := func() {
		calls := len(o.kms.Calls("Decrypt"))
		bintest.Eventually(t, "more checks of KMS", func() bool {
			signs(t, c, s.first)
			return len(o.kms.Calls("Decrypt")) > calls+3
		})
	}
	makeToken(c, "sign") // in place of waiting: a server that changes the store has caught up with it
	keepsSigning()
	next()
	keepsSigning()
	if sig := signs(t, o.serve().Client(s.token), s.first); sig.KeyID != s.first.KeyID {
		t.Fatalf("a new server signs with %s, want %s", sig.KeyID, s.first.KeyID)
	}
	if out := o.Run("rewrap").OK(); !strings.HasPrefix(out, "Nothing to do") {
		t.Fatal(out)
	}
}

func TestLeakedTokenEndsWithAllThatItMade(t *testing.T) {
	o := newOperator(t)
	s := o.inProduction()
	id, leaked := makeToken(s.Client(s.token), "admin")
	childID, child := makeToken(s.Client(leaked), "sign")
	s.Client(leaked).Sign([]byte("not ours"))
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte("not ours")))
	s.Await("the signature's entry", func() bool { return strings.Contains(o.Run("signatures").OK(), digest) })
	o.set("TOKEN_ID", id)
	o.set("SINCE", "1h")

	next := o.follow("A leaked token")
	for _, want := range [][]string{{id, childID, digest, "1 voided"}, {}} {
		out := next()
		for _, phrase := range want {
			if !strings.Contains(out, phrase) {
				t.Fatalf("%q does not show %s", out, phrase)
			}
		}
	}
	signingBecomes(t, s.Client(leaked), http.StatusUnauthorized)
	signingBecomes(t, s.Client(child), http.StatusUnauthorized)
	signs(t, s.Client(o.publisherToken()))
	if out := o.Run("signatures", "--key-id", s.first.KeyID).OK(); !strings.HasSuffix(out, " kept") {
		t.Fatalf("the honest signature is not kept: %s", out)
	}
}

func (o *operator) publisherToken() string {
	return strings.TrimSpace(string(read(o.t, o.Path("publisher.token"))))
}

// startAfresh follows the runbook for a lost KMS key, and returns a producer of the new service.
func (o *operator) startAfresh(old service) *bintest.Client {
	signingBecomes(o.t, old.Client(old.token), http.StatusServiceUnavailable)
	o.Run("keys").Exits(1, "KMS refuses")
	next := o.follow("A lost KMS key")
	next()
	next()
	old.Client("").Keys()
	old.Stop()
	server := o.serve()
	o.backUp()
	server.Client(old.token).Post("/api/sign", snapshot).Want(http.StatusUnauthorized)
	producer := server.Client(o.publisherToken())
	signingBecomes(o.t, producer, http.StatusOK)
	return producer
}

func TestLostKMSKeyLosesNoSignature(t *testing.T) {
	o := newOperator(t)
	s := o.inProduction()
	o.Write("published.json", s.Client("").Get("/api/keys").Body)
	o.kms.Disable(o.Exec("bash", "-c", `echo "$OLD_KEY"`).OK())
	o.Run("keys", "--unverified").Exits(0, "not authenticated")
	o.Run("keys", "--unverified", "--project", "new").Exits(1, `["news" "void"]`)
	signs(t, o.startAfresh(s), s.first)
}

func TestLeakedKeyIsRefusedAndTheArchiveVerifiesAgain(t *testing.T) {
	o := newOperator(t)
	s := o.inProduction()
	check(t, os.Mkdir(o.Path("archive"), 0o700))
	o.Write("archive/first article.json", snapshot)
	o.set("KEY_ID", s.first.KeyID)
	s.Client(s.token).Post("/api/sign?receipt=true", []byte("the last honest one")).Want(http.StatusOK)
	safe := time.Now()
	o.set("SAFE_UNTIL", safe.Format(time.RFC3339Nano))
	time.Sleep(time.Until(safe.Truncate(time.Second).Add(time.Second))) // a revocation is dated in whole seconds
	s.Client(s.token).Post("/api/sign?receipt=true", []byte("forged")).Want(http.StatusOK)

	next := o.follow("A leaked signing key")
	next()
	if !revoked(s.Client(""), s.first) {
		t.Fatal("the server does not publish the revocation")
	}
	if out := next(); !strings.Contains(out, "2 would be kept and 1 voided") || !strings.Contains(out, "keeps its signatures") {
		t.Fatal(out)
	}
	interim := signs(t, s.Client(s.token))
	next()
	c := o.startAfresh(s)
	next()

	// A run in which signing fails changes nothing, and one in which it works keeps the old signature.
	original, err := json.Marshal(s.first)
	check(t, err)
	signature, token := o.Write("archive/first article.json.sig", original), o.publisherToken()
	o.Write("publisher.token", []byte(s.token))
	blocks := runbooks(t)["A leaked signing key"]
	out := o.Exec("bash", "-c", blocks[len(blocks)-1]).OK()
	if !strings.Contains(out, "stopped at") || !slices.Equal(read(t, signature), original) {
		t.Fatalf("the signature is now %q, after: %s", read(t, signature), out)
	}
	o.Write("publisher.token", []byte(token))
	next()
	if !slices.Equal(read(t, signature+".old"), original) {
		t.Error("the old signature was not kept")
	}

	var again bintest.Signature
	check(t, json.Unmarshal(read(t, o.Path("archive", "first article.json.sig")), &again))
	signs(t, c, again)
	bintest.Eventually(t, "both revocations", func() bool { return revoked(c, s.first) && revoked(c, interim) })
}

func TestStolenKeyOfADamagedProjectCanBeRevoked(t *testing.T) {
	o := newOperator(t)
	s := o.inProduction()
	id, _ := makeToken(s.Client(s.token), "sign")
	o.backUp()
	d, err := db.OpenPostgres(t.Context(), o.Exec("bash", "-c", `echo "$VOIDKEYS_DATABASE_URL"`).OK(), nil, false)
	check(t, err)
	check(t, d.Write(t.Context(), func(tx *db.Tx) error {
		_, err := tx.Exec(`UPDATE projects SET created_by = 'altered' WHERE name = 'void'`)
		return err
	}))
	check(t, d.Close())
	o.Run("revoke", s.first.KeyID, "--reason", "stolen", "--yes").Exits(1, "changed outside voidkeys")

	o.set("TOKEN_ID", id)
	o.set("PROJECT", "void")
	o.set("KEY_ID", s.first.KeyID)
	restore := o.follow("Restoring")
	for range 3 {
		restore()
	}
	o.follow("A damaged project")()
	s.Stop()
	c := o.serve().Client(s.token)
	signs(t, c)
	if !revoked(c, s.first) {
		t.Fatal("the stolen key is still trusted")
	}
}
