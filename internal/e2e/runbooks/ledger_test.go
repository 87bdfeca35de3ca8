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
	"github.com/voidkeys/voidkeys/internal/wire"
)

func (o *operator) get(name string) string { return o.Exec("bash", "-c", `echo "$`+name+`"`).OK() }

// archive has a snapshot signed and recorded, and saves it with its signature.
func (o *operator) archive(c *bintest.Client, name string) {
	o.Write(name, []byte(name))
	o.Write(name+".sig", c.Post("/api/sign?receipt=true", []byte(name)).Want(http.StatusOK).Body)
}

func (o *operator) verify(server *bintest.Server, name string) *bintest.Process {
	return o.Run("verify", "--keys", server.URL+"/api/keys", "--signature", name+".sig", name)
}

// revokeKeeping revokes the first key with all that it has signed so far kept, and waits for the mirror to say so.
func (o *operator) revokeKeeping(s service) {
	o.Run("revoke", s.first.KeyID, "--reason", "stolen", "--keep-until", "now", "--yes").OK()
	s.Await("the mirror's list", func() bool {
		list, _ := os.ReadFile(o.Path("mirror", "keys", "void.json"))
		return bytes.Contains(list, []byte(`"kept"`))
	})
}

// goOn starts a server, and checks that it signs and that the archive verifies.
func (o *operator) goOn(token string, archive ...string) *bintest.Server {
	server := o.serve()
	signingBecomes(o.t, server.Client(token), http.StatusOK)
	signs(o.t, server.Client(token))
	for _, name := range archive {
		o.verify(server, name).OK()
	}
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

func TestRestoreEndsWithAStoreThatPassesEveryCheck(t *testing.T) {
	o := newOperator(t)
	s := o.inProduction()
	id, ended := makeToken(s.Client(s.token), "sign")
	o.backUp()
	o.archive(s.Client(s.token), "kept")
	o.Run("token", "revoke", id).OK()
	o.revokeKeeping(s)
	// The server goes on from memory, and its mirror gets nothing more. Dropping the tables could deadlock with it.
	o.sql("ALTER SCHEMA public RENAME TO lost")

	next := o.follow("Restoring")
	next()
	next()
	s.Kill()
	server := o.goOn(s.token, "kept")
	server.Client(ended).Post("/api/sign", snapshot).Want(http.StatusUnauthorized)
	server.Stop()
	o.follow("Checking")()
}

func TestRepairMendsAnAlteredEntry(t *testing.T) {
	o := newOperator(t)
	s := o.inProduction()
	s.Stop()
	o.sql("UPDATE ledger_entries SET entries = '{}' WHERE first_index = 0")
	o.Run("ledger", "verify").Exits(1)
	o.follow("Repairing the ledger")()
	o.Run("ledger", "verify").OK()
}

func TestExportOfADoubtfulStoreLeavesTheKeyLists(t *testing.T) {
	o := newOperator(t)
	s := o.inProduction()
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

func TestLostKMSKeyLosesNoSignature(t *testing.T) {
	o := newOperator(t)
	s := o.inProduction()
	o.archive(s.Client(s.token), "kept")
	o.revokeKeeping(s)
	o.archive(s.Client(s.token), "later")
	o.set("LEDGER_KEY", s.Client("").Get("/api/ledger").Text("key"))
	s.Stop()
	o.kms.Disable(o.get("OLD_KEY"))

	o.follow("A lost KMS key")()
	o.set("VOIDKEYS_LEDGER_MIRROR", o.Path("new mirror"))
	o.goOn(o.tokenIn("admin.token"), "kept", "later")
}

// These are the commands of "After losing a store", in adoption.md.
func TestLostKMSKeyWithNoMirrorLosesNoPublicKey(t *testing.T) {
	o := newOperator(t)
	s := o.inProduction()
	s.Stop()
	o.kms.Disable(o.get("OLD_KEY"))
	o.set("VOIDKEYS_LEDGER_MIRROR", "")
	o.Run("keys").Exits(1, "KMS refuses")
	o.Run("keys", "--unverified").Exits(0, "not authenticated")
	o.Run("keys", "--unverified", "--project", "new").Exits(1, `["news" "void"]`)
	for _, name := range []string{"void", "news"} {
		o.Write(name+".json", []byte(o.Run("keys", "--unverified", "--json", "--project", name).OK()))
	}

	o.set("VOIDKEYS_KMS_KEY", o.get("NEW_KEY"))
	o.set("VOIDKEYS_DATABASE_URL", o.get("NEW_DATABASE"))
	token := o.Run("init", "--adopt-keys", "void.json", "--accept-loss", "--accept-ledger-loss").OK()
	o.Run("project", "create", "news", "--adopt-keys", "news.json", "--accept-loss", "--accept-ledger-loss").OK()
	signs(t, o.goOn(token).Client(token), s.first)
}

func TestTheftKeepsWhatTheCheckpointHoldsAndNoForgery(t *testing.T) {
	o := newOperator(t)
	s := o.inProduction()
	o.archive(s.Client(s.token), "honest")
	o.backUp()
	saved, err := filepath.Glob(o.Path("checkpoints", "*"))
	check(t, err)
	o.archive(s.Client(s.token), "forged") // which reaches the mirror

	o.set("CHECKPOINT", saved[0])
	o.set("KEY_ID", s.first.KeyID)
	next := o.follow("A stolen store key")
	next()
	next()
	s.Kill()
	o.set("VOIDKEYS_LEDGER_MIRROR", o.Path("new mirror"))
	o.verify(o.goOn(o.tokenIn("admin.token"), "honest"), "forged").Exits(1, "revoked_key")
}

func TestStolenKeyIsRevokedAlthoughItsProjectWasDamagedWhileNoServerRan(t *testing.T) {
	o := newOperator(t)
	s := o.inProduction()
	o.archive(s.Client(s.token), "kept")
	s.Stop()
	o.Run("ledger", "export", "mirror").OK()
	ofNews := o.firstKeyOf("news")
	o.sql("UPDATE projects SET created_by = 'x'", "UPDATE keys SET reason = 'x'", "DELETE FROM projects WHERE name = 'void'")
	o.Run("revoke", s.first.KeyID, "--reason", "stolen", "--keep-until", "now", "--yes").OK()

	server := o.serve()
	o.Run("revoke", "--url", server.URL, "--token", s.token, "--project", "news", "--reason", "stolen", "--yes", ofNews).OK()
	server.Stop()
	o.Run("audit", "verify").OK()
	o.goOn(s.token, "kept")
}

func (o *operator) firstKeyOf(project string) string {
	list, err := wire.ParseKeyList(read(o.t, o.Path("mirror", "keys", project+".json")))
	check(o.t, err)
	return list.Keys[0].ID
}
