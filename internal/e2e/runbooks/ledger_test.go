package runbooks

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

// mirrored is a service in production that keeps a mirror.
func (o *operator) mirrored() service {
	o.set("MIRROR", o.Path("mirror"))
	o.set("NEW_MIRROR", o.Path("new mirror"))
	o.set("VOIDKEYS_LEDGER_MIRROR", o.Path("mirror"))
	return o.inProduction()
}

func (o *operator) get(name string) string { return o.Exec("bash", "-c", `echo "$`+name+`"`).OK() }

// archive has a snapshot signed and recorded, and saves it with its signature.
func (o *operator) archive(c *bintest.Client, name string) {
	o.Write(name, []byte(name))
	o.Write(name+".sig", c.Post("/api/sign?receipt=true", []byte(name)).Want(http.StatusOK).Body)
}

// revokeKeeping revokes the first key with all that it has signed so far kept, and waits for the mirror to say so.
func (o *operator) revokeKeeping(s service) {
	o.Write("kept.checkpoint", s.Client("").Get("/api/ledger/checkpoint").Body)
	o.Run("revoke", s.first.KeyID, "--reason", "stolen", "--keep-checkpoint", "kept.checkpoint", "--yes").OK()
	s.Await("the mirror's list", func() bool {
		list, _ := os.ReadFile(o.Path("mirror", "keys", "void.json"))
		return bytes.Contains(list, []byte(`"kept"`))
	})
}

// resume follows the runbook for a new name, and checks that the new service signs and proves the archive.
func (o *operator) resume(token string, archive ...string) *bintest.Server {
	next := o.follow("A new ledger name")
	next()
	shown := next()
	server := o.serve()
	c := server.Client(token)
	signingBecomes(o.t, c, http.StatusOK)
	signs(o.t, c)
	key := c.Get("/api/ledger").Text("key")
	if !strings.Contains(shown, key) || !strings.Contains(shown, "previous") {
		o.t.Fatalf("%q lacks the key %s or the earlier one", shown, key)
	}
	for _, name := range archive {
		o.Write("receipt", []byte(o.Run("receipt", "--url", server.URL, "--signature", name+".sig").OK()))
		o.Run("verify", "--keys", server.URL+"/api/keys", "--ledger-key", key, "--receipt", "receipt", name).OK()
	}
	o.Run("audit", "verify").OK()
	if alarms := append(server.Logs("integrity failure"), server.Logs("cannot keep")...); len(alarms) > 0 {
		o.t.Fatal(alarms)
	}
	return server
}

func (o *operator) sql(statements ...string) {
	d, err := db.OpenPostgres(o.t.Context(), o.get("VOIDKEYS_DATABASE_URL"), nil, false)
	check(o.t, err)
	defer d.Close()
	check(o.t, d.Write(o.t.Context(), func(tx *db.Tx) error {
		_, err := tx.Exec(strings.Join(statements, ";"))
		return err
	}))
}

func inEach(tables []string, format string) (statements []string) {
	for _, table := range tables {
		statements = append(statements, strings.ReplaceAll(format, "TABLE_NAME", table))
	}
	return statements
}

var ledgerTables = []string{"ledger", "ledger_tiles", "ledger_entries", "ledger_index", "ledger_summaries"}

func TestLostDatabaseLosesNoMirroredReceipt(t *testing.T) {
	o := newOperator(t)
	s := o.mirrored()
	id, _ := makeToken(s.Client(s.token), "sign")
	o.set("TOKEN_ID", id)
	o.backUp()
	o.archive(s.Client(s.token), "kept")
	o.revokeKeeping(s)
	o.sql("DROP SCHEMA public CASCADE") // the server goes on from memory, and its mirror gets nothing more

	next := o.follow("Restoring")
	for range 3 {
		next()
	}
	s.Kill()
	o.resume(s.token, "kept")
}

func TestRolledBackDatabaseIsRefusedAndRestored(t *testing.T) {
	o := newOperator(t)
	s := o.mirrored()
	id, ended := makeToken(s.Client(s.token), "sign")
	o.set("TOKEN_ID", id)
	o.backUp()
	tables := append([]string{"changes", "audit", "projects", "keys", "tokens"}, ledgerTables...)
	s.Stop()
	o.sql(inEach(tables, "CREATE TABLE dump_TABLE_NAME AS SELECT * FROM TABLE_NAME")...)
	s.Server = o.serve()
	o.archive(s.Client(s.token), "kept")
	o.Run("token", "revoke", id).OK()
	o.revokeKeeping(s)
	o.archive(s.Client(s.token), "later")
	s.Stop()
	o.sql(inEach(tables, "DELETE FROM TABLE_NAME; INSERT INTO TABLE_NAME SELECT * FROM dump_TABLE_NAME")...)

	refused := o.StartServe().Listening()
	refused.Await("the refusal", func() bool { return strings.Contains(refused.Stderr(), "A rolled-back database") })
	refused.Client(ended).Post("/api/sign", snapshot).Want(http.StatusServiceUnavailable)
	refused.Stop()

	o.set("VOIDKEYS_LEDGER_MIRROR", "")
	o.set("PROJECT", "void")
	o.set("KEY_ID", s.first.KeyID)
	saved := read(t, o.Path("lists", "void.json"))
	next := o.follow("A rolled-back database")
	if out := next(); out != "the store fails its check" {
		t.Fatal(out)
	}
	if out := next(); !strings.Contains(out, "stolen") || !bytes.Equal(read(t, o.Path("lists", "void.json")), saved) {
		t.Fatalf("the saved list was replaced, or the revocation is not in %q", out)
	}
	next()
	restore := o.followFrom("Restoring", 1)
	restore()
	restore()
	next()
	server := o.resume(s.token, "kept", "later")
	server.Client(ended).Post("/api/sign", snapshot).Want(http.StatusUnauthorized)
	if !revoked(server.Client(""), s.first) {
		t.Fatal("the stolen key is trusted again")
	}
}

func TestExportOfADoubtfulStoreLeavesTheKeyLists(t *testing.T) {
	o := newOperator(t)
	s := o.mirrored()
	o.revokeKeeping(s)
	s.Stop()
	good := read(t, o.Path("mirror", "keys", "void.json"))
	for _, damage := range []string{"UPDATE keys SET keeping = replace(keeping, 'size\":', 'size\":1')", "UPDATE keys SET keeping = ''"} {
		o.sql(damage)
		o.Run("ledger", "export", "mirror").Exits(1, "did not pass its check")
		if got := read(t, o.Path("mirror", "keys", "void.json")); !bytes.Equal(got, good) {
			t.Fatalf("after %s the list is %s", damage, got)
		}
	}
}

func TestLostKMSKeyLosesNoMirroredReceipt(t *testing.T) {
	o := newOperator(t)
	s := o.mirrored()
	o.archive(s.Client(s.token), "kept")
	o.revokeKeeping(s)
	o.archive(s.Client(s.token), "later")
	o.Write("published.json", s.Client("").Get("/api/keys").Body)
	o.set("LEDGER_KEY", s.Client("").Get("/api/ledger").Text("key"))
	s.Stop()
	o.kms.Disable(o.get("OLD_KEY"))
	for _, name := range []string{"kept", "later"} {
		o.With("VOIDKEYS_DATABASE_URL=").Run("verify", "--keys", "mirror/keys/void.json", "--ledger", "mirror", "--signature", name+".sig", name).OK()
	}

	next := o.follow("A lost KMS key")
	next()
	next()
	o.resume(o.publisherToken(), "kept", "later")
}

func TestThiefWhoRewroteTheLedgerKeepsNoForgery(t *testing.T) {
	o := newOperator(t)
	s := o.mirrored()
	o.archive(s.Client(s.token), "honest")
	o.backUp()
	saved, err := filepath.Glob(o.Path("checkpoints", "*"))
	check(t, err)
	o.archive(s.Client(s.token), "forged") // which reaches the mirror
	o.Write("published.json", s.Client("").Get("/api/keys").Body)
	s.Stop()
	// Whoever has the store key can make a whole ledger that passes every check.
	o.sql(inEach(ledgerTables, "DELETE FROM TABLE_NAME")...)
	thief := o.With("VOIDKEYS_LEDGER_MIRROR=").Serve()
	o.archive(thief.Client(s.token), "rewritten")
	thief.Stop()
	o.Run("ledger", "export", "thief's").OK()
	o.With("VOIDKEYS_DATABASE_URL=").Run("init", "--adopt-ledger", "thief's", "--checkpoint", saved[0]).Exits(1, "mirror")
	o.kms.Disable(o.get("OLD_KEY"))

	o.set("CHECKPOINT", saved[0])
	o.set("KEY_IDS", s.first.KeyID)
	next := o.follow("A stolen store key")
	next()
	next()
	server := o.resume(o.publisherToken(), "honest")
	for _, name := range []string{"forged", "rewritten"} {
		o.Run("verify", "--keys", server.URL+"/api/keys", "--signature", name+".sig", name).Exits(1, "revoked_key")
	}
}
