package runbooks

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

func TestEveryRunbookIsFollowedHere(t *testing.T) {
	want := []string{
		"A leaked signing key", "A leaked token", "A lost KMS key", "A stolen store key", "Backing up", "Changing the KMS key",
		"Checking", "Moving to KMS and PostgreSQL", "Repairing the ledger", "Restoring",
	}
	if got := slices.Sorted(maps.Keys(runbooks(t))); !slices.Equal(got, want) {
		t.Fatalf("the page has %q, and the tests follow %q", got, want)
	}
}

func TestRunbooksAreShortAndHaveNoLoop(t *testing.T) {
	var pages string
	for _, page := range []string{"backup.md", "operations.md"} {
		pages += string(read(t, filepath.Join(testenv.Root(), "docs", page)))
	}
	if words := len(strings.Fields(pages)); words >= 1800 {
		t.Errorf("the two pages have %d words", words)
	}
	if loop := regexp.MustCompile(`(?m)^.*; do\b.*`).FindString(pages); loop != "" {
		t.Errorf("a runbook has a loop: %s", loop)
	}
}

func TestMovingToKMSAndPostgreSQLKeepsKeysAndTokens(t *testing.T) {
	o := newOperator(t)
	old := o.serve()
	token := o.AdminToken()
	first := old.Client(token).Sign(snapshot)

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

	c := o.serve().Client(token)
	signs(t, c, first)
	if list := c.Keys(); len(list.Keys) != 2 {
		t.Errorf("there is no successor: %+v", list)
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

	out := o.follow("A leaked token")()
	for _, phrase := range []string{id, childID, digest, "1 voided"} {
		if !strings.Contains(out, phrase) {
			t.Fatalf("%q does not show %s", out, phrase)
		}
	}
	signingBecomes(t, s.Client(leaked), http.StatusUnauthorized)
	signingBecomes(t, s.Client(child), http.StatusUnauthorized)
	signs(t, s.Client(o.tokenIn("publisher.token")))
	if out := o.Run("signatures", "--key-id", s.first.KeyID).OK(); !strings.HasSuffix(out, " kept") {
		t.Fatalf("the honest signature is not kept: %s", out)
	}
}

func (o *operator) tokenIn(file string) string {
	return strings.TrimSpace(string(read(o.t, o.Path(file))))
}

func TestLeakedKeyIsRefusedAndKeepsWhatCameBefore(t *testing.T) {
	o := newOperator(t)
	s := o.inProduction()
	o.set("KEY_ID", s.first.KeyID)
	o.archive(s.Client(s.token), "honest")
	safe := time.Now()
	o.set("SAFE_UNTIL", safe.Format(time.RFC3339Nano))
	time.Sleep(time.Until(safe.Truncate(time.Second).Add(time.Second))) // a revocation is dated in whole seconds
	o.archive(s.Client(s.token), "forged")

	o.follow("A leaked signing key")()
	s.Await("the kept tree", func() bool { return strings.Contains(string(s.Client("").Get("/api/keys").Body), `"kept"`) })
	o.verify(s.Server, "honest").OK()
	o.verify(s.Server, "forged").Exits(1, "revoked_key")
}
