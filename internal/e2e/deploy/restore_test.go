//go:build deploy

package deploy

import (
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

// A leak is a token that is in a backup, and is revoked afterwards along with the active key.
type leak struct{ tokenID, token, keyID string }

func newLeak(admin *bintest.Client) leak {
	made := admin.Post("/api/tokens", `{"name":"leaked","project":"void","scopes":["sign"]}`).Want(http.StatusCreated)
	return leak{tokenID: made.Text("id"), token: made.Text("token"), keyID: admin.Keys().Active}
}

func (l leak) revoke(admin *bintest.Client) {
	admin.Do(http.MethodDelete, "/api/tokens/"+l.tokenID, nil).Want(http.StatusOK)
	admin.Post("/api/projects/void/keys/"+l.keyID+"/revoke", `{"reason":"leaked"}`).Want(http.StatusOK)
}

func (l leak) wantRevoked(t *testing.T, server *bintest.Server) {
	t.Helper()
	server.Client(l.token).Post("/api/sign", []byte("forged")).Want(http.StatusUnauthorized)
	if list := server.Client("").Keys(); len(list.Revoked) != 1 || list.Revoked[0].ID != l.keyID {
		t.Errorf("%s is not revoked in %v", l.keyID, list)
	}
}

// sign waits, because a key may start in the second after its predecessor's revocation.
func sign(t *testing.T, client *bintest.Client, snapshot []byte) (sig bintest.Signature) {
	t.Helper()
	bintest.Eventually(t, "a signature", func() bool { return client.Post("/api/sign", snapshot).Status == http.StatusOK })
	sig = client.Sign(snapshot)
	check(t, client.Keys().Verify(snapshot, sig))
	return sig
}

func theRunbookRestoresIntoANewDatabase(t *testing.T, c *cluster, token string) {
	serve, snapshot := c.task(t, "serve"), []byte("newer than the backup")
	server := serve.start().Listening().Ready()
	leaked := newLeak(server.Client(token))
	server.Stop()
	backup, onRDSSnapshot := backupReachesTheBucket(t, c), serve.onCopy(t, "snapshot")

	server = serve.start().Listening().Ready()
	leaked.revoke(server.Client(token))
	server.Client(leaked.token).Post("/api/sign", snapshot).Want(http.StatusUnauthorized)
	for _, metric := range []string{"KeyRevoked", "TokenRevoked", "RevokedTokenUsed"} {
		c.awaitCount(t, metric, serve, server.Process)
	}
	late := sign(t, server.Client(token), snapshot)
	oldKey, oldReceipt := server.Client("").Get("/api/ledger").Text("key"), awaitReceipt(t, server.Client(""), late, "")
	server.Stop()

	refusing := onRDSSnapshot.start().Listening()
	c.awaitCount(t, "RolledBack", serve, refusing.Process)
	refusing.Client(leaked.token).Post("/api/sign", snapshot).Want(http.StatusServiceUnavailable)

	o := newOperator(c)
	o.set("OLD=1", "NEW=2", "BACKUP="+path.Base(backup))
	next := o.follow(restoring)
	if listed := next(); !strings.Contains(listed, path.Base(backup)) {
		t.Errorf("the backup is not among %s", listed)
	}
	refusing.Kill()
	restore := c.task(t, "restore")
	c.watchKMS(t, restore, func() {
		next()
		restore.site.Run("doctor").Exits(1, "a check failed") // it is suspended
		restore.site.Run("rotate").OK()
	})
	early := restore.site.Start(serve.Command...)
	c.awaitCount(t, "Suspended", serve, early)
	early.Kill()
	shown := next()

	restored := c.task(t, "serve")
	if restored.databaseURL == serve.databaseURL || c.resources[`aws_db_instance.this["1"]`] == nil {
		t.Fatal("the servers must use the new database, and the old one must stay")
	}
	server = restored.start().Listening().Ready()
	sign(t, server.Client(token), []byte("restored"))
	leaked.wantRevoked(t, server)
	newKey := server.Client("").Get("/api/ledger").Text("key")
	if newKey == oldKey || !strings.Contains(shown, newKey) {
		t.Errorf("the runbook did not show the ledger's new key, %s", newKey)
	}
	site := restored.site
	site.Write("snapshot", snapshot)
	for key, receipt := range map[string][]byte{oldKey: oldReceipt, newKey: awaitReceipt(t, server.Client(""), late, "")} {
		site.Run("verify", "--ledger-key", key, "--receipt", site.Write("receipt", receipt), "snapshot").OK()
	}
	server.Stop()
	if c.counts(t, "MirrorFailing", restored, server.Process) {
		t.Error("the new servers cannot keep their mirror")
	}
	o.run(`task restore doctor --ledger-mirror "$MIRROR" --backup "$BACKUPS/"`)
}
