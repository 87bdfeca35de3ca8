package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/kmstest"
)

// A kmsSite is a store that init made under a KMS key of its own.
type kmsSite struct {
	*bintest.Site
	kms        *kmstest.KMS
	arn, token string
	keys       bintest.KeyList // as init left them
}

func newKMSSite(t *testing.T) kmsSite {
	t.Helper()
	s := kmsSite{kms: kmstest.Start(t)}
	s.arn = s.kms.CreateKey()
	s.Site = bintest.New(t, s.kms.Env()...).With("VOIDKEYS_KMS_KEY=" + s.arn)
	s.token = s.Run("init").OK()
	s.keys = s.Keys()
	return s
}

// madeNoKey fails if anything was wrapped or stored after init's store key and first signing key.
func (s kmsSite) madeNoKey(t *testing.T) {
	t.Helper()
	if n := len(s.kms.Calls("Encrypt")); n != 2 {
		t.Errorf("KMS was asked to wrap %d secrets, want 2", n)
	}
	sameKeys(t, s.Keys(), s.keys)
}

func awaitLog(server *bintest.Server, phrase string) {
	server.Await("a log of "+phrase, func() bool { return strings.Contains(server.Stderr(), phrase) })
}

func TestKMSWrappedKeySignsTheSameAfterARestartUnderAnyOfItsNames(t *testing.T) {
	t.Parallel()
	s := newKMSSite(t)
	s.kms.CreateAlias("alias/voidkeys", s.arn)
	var first string
	for _, name := range []string{s.arn, kmstest.KeyID(s.arn), "alias/voidkeys", s.kms.CreateKey() + "," + s.arn} {
		server := s.Serve("--kms-key", name)
		sig := string(signs(t, server.Client(s.token)).Sig)
		if first == "" {
			first = sig
		}
		if sig != first {
			t.Errorf("--kms-key %s signs with another key", name)
		}
		server.Kill()
	}
	s.madeNoKey(t)

	wraps := s.kms.Calls("Encrypt")
	if c := wraps[1].Context; wraps[0].Context["voidkeys:purpose"] != "store-key" ||
		c["voidkeys:purpose"] != "signing-key" || c["voidkeys:project"] != "void" || c["voidkeys:key-id"] != s.keys.Active {
		t.Errorf("the contexts were %v and %v", wraps[0].Context, c)
	}
	if _, err := os.Stat(s.Data(keyFile)); err == nil {
		t.Error("a store under KMS has a key file")
	}
}

func TestSigningMakesNoKMSCall(t *testing.T) {
	t.Parallel()
	s := newKMSSite(t)
	client := s.Serve("--kms-recheck", "30m").Client(s.token)
	want := string(client.Post("/api/sign", snapshot).Want(http.StatusOK).Body)
	before := len(s.kms.Calls())
	var producers errgroup.Group
	for range 8 {
		producers.Go(func() error {
			for range 10_000 / 8 {
				reply, err := client.Try(http.MethodPost, "/api/sign", snapshot)
				if err != nil {
					return err
				}
				if string(reply.Body) != want {
					t.Errorf("got %s, want %s", reply.Body, want)
					break
				}
			}
			return nil
		})
	}
	check(t, producers.Wait())
	signs(t, client)
	if calls := s.kms.Calls()[before:]; len(calls) > 0 {
		t.Errorf("%d KMS calls, the first %s", len(calls), calls[0].Action)
	}
}

func TestKMSOutageLeavesSigningUp(t *testing.T) {
	t.Parallel()
	for _, fault := range []kmstest.Fault{kmstest.Throttle, kmstest.Hang, kmstest.Drop} {
		t.Run(string(fault), func(t *testing.T) {
			t.Parallel()
			s := newKMSSite(t)
			server := s.Serve("--kms-recheck", "1s")
			client := server.Client(s.token)
			signs(t, client)

			s.kms.Fail(fault)
			server.Await("a check of KMS to fail", func() bool {
				signs(t, client)
				return strings.Contains(server.Stderr(), "KMS is unavailable")
			})
			signs(t, client)
			client.Get("/readyz").Want(http.StatusOK)

			// That the kill switch works again shows that the checks have resumed.
			s.kms.Disable(s.arn)
			s.kms.Heal()
			wantCode(t, signingBecomes(t, client, http.StatusServiceUnavailable), "kms_refused")
			s.kms.Enable(s.arn)
			signingBecomes(t, client, http.StatusOK)
			s.madeNoKey(t)
		})
	}
}

func TestSigningStopsWhileTheListStaysUpAndThenHeals(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fail           func(kmsSite)
		maxStale, code string
	}{
		"key disabled":          {func(s kmsSite) { s.kms.Disable(s.arn) }, "1h", "kms_refused"},
		"access denied":         {func(s kmsSite) { s.kms.Fail(kmstest.Deny) }, "1h", "kms_refused"},
		"outage past max-stale": {func(s kmsSite) { s.kms.Fail(kmstest.Hang) }, "5s", "kms_unavailable"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newKMSSite(t)
			server := s.Serve("--kms-recheck", "1s", "--max-stale", c.maxStale)
			client := server.Client(s.token)
			signingBecomes(t, client, http.StatusOK)

			c.fail(s)
			wantCode(t, signingBecomes(t, client, http.StatusServiceUnavailable), c.code)
			wantCode(t, client.Post("/api/projects/void/sign/batch", `{"snapshots":["aGk="]}`), c.code)
			wantCode(t, client.Post("/api/projects/void/sign/webhook", `{"type":"webhook.test"}`), c.code)
			sameKeys(t, client.Keys(), s.keys)
			client.Get("/.well-known/jwks.json").Want(http.StatusOK)
			client.Get("/readyz").Want(http.StatusOK)

			s.kms.Enable(s.arn)
			s.kms.Heal()
			check(t, s.keys.Verify(snapshot, decoded(signingBecomes(t, client, http.StatusOK))))
			s.madeNoKey(t)
		})
	}
}

func decoded(reply bintest.Reply) (sig bintest.Signature) {
	reply.Decode(&sig)
	return sig
}

func TestColdStartWaitsForKMS(t *testing.T) {
	t.Parallel()
	for fault, logged := range map[kmstest.Fault]string{kmstest.Drop: "KMS is unavailable", kmstest.Deny: "KMS refused"} {
		t.Run(string(fault), func(t *testing.T) {
			t.Parallel()
			s := newKMSSite(t)
			s.kms.Fail(fault)
			server, quitter := s.StartServe().Listening(), s.StartServe().Listening()
			awaitLog(server, logged)
			client := server.Client(s.token)
			client.Get("/healthz").Want(http.StatusOK)
			client.Get("/readyz").Want(http.StatusServiceUnavailable)
			client.Post("/api/sign", snapshot).Want(http.StatusServiceUnavailable)
			if cache := client.Get("/api/keys").Want(http.StatusServiceUnavailable).Header.Get("Cache-Control"); cache != "no-store" {
				t.Errorf("the missing list has Cache-Control %q", cache)
			}
			quitter.Stop()

			s.kms.Heal()
			server.Ready()
			signs(t, client)
			s.madeNoKey(t)
		})
	}
}

func TestStolenKeyCanBeRevokedWhileKMSIsAway(t *testing.T) {
	t.Parallel()
	s := newKMSSite(t)
	client := s.Serve("--auto-rotate=false").Client(s.token)
	stolen := signs(t, client)

	s.kms.Fail(kmstest.Deny)
	client.Post("/api/projects/void/keys/rotate", `{}`).Want(http.StatusServiceUnavailable)
	sameKeys(t, client.Keys(), s.keys)
	client.Post("/api/projects/void/keys/"+stolen.KeyID+"/revoke", `{"reason":"stolen"}`).Want(http.StatusOK)
	if list := client.Keys(); list.Active != "" || len(list.Keys) != 0 || len(list.Revoked) != 1 {
		t.Fatalf("after the revocation the list is %+v", list)
	}
	wantCode(t, client.Post("/api/sign", snapshot), "no_active_key")

	s.kms.Heal()
	s.Run("rotate", "--if-due").OK()
	signingBecomes(t, client, http.StatusOK)
	if signs(t, client).KeyID == stolen.KeyID {
		t.Error("the revoked key signs")
	}
}

func TestBlobMovedToAnotherKeysRowIsRefused(t *testing.T) {
	t.Parallel()
	s := newKMSSite(t)
	s.Run("project", "create", "other").OK()
	db := openDatabase(t, s.Site)
	var original []byte
	check(t, db.QueryRow(`SELECT wrapped_seed FROM keys WHERE project = 'void'`).Scan(&original))
	_, err := db.Exec(`UPDATE keys SET wrapped_seed = (SELECT wrapped_seed FROM keys WHERE project = 'other') WHERE project = 'void'`)
	check(t, err)

	server := s.StartServe().Listening()
	client := server.Client(s.token)
	server.Await("the other project to sign", func() bool {
		return client.Post("/api/projects/other/sign", snapshot).Status == http.StatusOK
	})
	wantCode(t, client.Post("/api/sign", snapshot).Want(http.StatusServiceUnavailable), "integrity_failure")
	awaitLog(server, `"level":"ERROR"`)

	_, err = db.Exec(`UPDATE keys SET wrapped_seed = ? WHERE project = 'void'`, original)
	check(t, err)
	check(t, s.keys.Verify(snapshot, decoded(signingBecomes(t, client, http.StatusOK))))
	sameKeys(t, client.Keys(), s.keys)
}

// The store key's own row cannot be authenticated before it is open, so KMS's context is what refuses here.
func TestSeedMovedToTheStoreKeysRowIsRefusedByKMS(t *testing.T) {
	t.Parallel()
	s := newKMSSite(t)
	_, err := openDatabase(t, s.Site).Exec(`UPDATE store SET wrapped_key = (SELECT wrapped_seed FROM keys)`)
	check(t, err)
	s.Run("keys").Exits(1, "the store key does not open")
}

func TestWrongKMSKeyEndsStartUpAndNamesTheRightOne(t *testing.T) {
	t.Parallel()
	s := newKMSSite(t)
	s.StartServe("--kms-key", s.kms.CreateKey()).Exits(1, s.arn)
	s.With("VOIDKEYS_KMS_KEY=").StartServe().Exits(1, s.arn)
	if _, err := os.Stat(s.Data(keyFile)); err == nil {
		t.Error("forgetting --kms-key made a key file")
	}
	s.madeNoKey(t)
}

func TestServeNeverStartsAFreshHistoryUnderKMS(t *testing.T) {
	t.Parallel()
	s := newKMSSite(t)
	s.StartServe("--data-dir", "mistyped").Exits(1, "voidkeys init")
	if out := s.Run("init").OK(); out != "" {
		t.Errorf("a second init printed %q", out)
	}
	s.madeNoKey(t)
}
