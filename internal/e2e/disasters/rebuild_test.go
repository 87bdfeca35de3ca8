package disasters

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

func TestRebuildAfterALostWrappingKeyKeepsEveryKeyRevocationAndEntry(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		// The list of a key that keeps nothing does not show what was withdrawn from it.
		withdrawnFrom := w.keys("news").Revoked[0]
		w.Run("revoke", withdrawnFrom.ID, "--project", "news", "--keep-nothing", "--yes").OK()
		w.settle()
		before := w.allKeys()
		w.leaveStore()
		if err := os.Remove(w.Path("wrap.key")); err != nil {
			t.Fatal(err)
		}

		report := w.rebuild("--ledger-key", w.ledgerKey)
		w.says(report, "Project shop", "to drop "+w.ledgerKey, "The policies, the audit log and the endpoints", "dry run")
		// That store trusts the old keys, so it must not pass for one that was rebuilt after a theft.
		w.refuses(w.Run("rebuild", w.mirror, "--checkpoint", w.Write("saved", w.mirrored("checkpoint")), "--yes"), "another store")
		w.serveRebuilt()
		for project, was := range before {
			is := w.keys(project)
			fresh := is.Keys[0]
			is.Active, is.Keys = was.Active, is.Keys[1:]
			if string(is.JSON()) != string(was.JSON()) || strings.Contains(string(was.JSON()), fresh.ID) {
				t.Errorf("project %s had\n%s\nand beside %s has\n%s", project, was.JSON(), fresh.ID, is.JSON())
			}
		}
		time.Sleep(time.Until(withdrawnFrom.RevokedAt.Add(time.Second)))
		allItSigned := withdrawnFrom.RevokedAt.Add(999 * time.Millisecond).Format(time.RFC3339Nano)
		w.says(w.Run("revoke", withdrawnFrom.ID, "--project", "news", "--keep-until", allItSigned, "--yes").Output(), "the audit log was lost")
		w.server.Await("what is kept", func() bool { return w.keys("news").Revoked[0].KeptLater != nil })
		w.checkSignatures()
		w.checkNewTokensAlone()
	})
}

func TestRebuildAfterATheftKeepsTheCheckpointAndOnlyNarrowsIt(t *testing.T) {
	eachDatabase(t, func(t *testing.T, w *world) {
		w.Run("project", "update", "shop", "--ledger-mode", "off").OK()
		mistake := w.sign(w.live[0], "news", false)
		w.settle()
		saved := w.Write("saved", w.mirrored("checkpoint"))
		before := w.allKeys()

		// The owner withdraws a mistake. The thief forges, keeps more, voids an archive, and makes keys and a project.
		snapshot, _ := os.ReadFile(mistake.file)
		w.Run("withdraw", "--project", "news", "--sha256", fmt.Sprintf("%x", sha256.Sum256(snapshot)), "--yes").OK()
		w.sign(w.live[0], "void", false)
		w.Run("withdraw", "--undo", "--actor", w.dead[0].id, "--yes").OK()
		voided := before["void"].Active
		w.Run("revoke", voided, "--reason", "void the archive", "--yes").OK()
		w.Run("project", "create", "thiefs").OK()
		w.sign(w.live[0], "thiefs", false)
		w.sign(w.live[0], "void", false)
		w.client().Do(http.MethodPatch, w.endpoint("kept"), object{"url": w.receiver.URL + "/thief"}).Want(http.StatusOK)
		w.client().Do(http.MethodDelete, w.endpoint("younger"), nil).Want(http.StatusNoContent)
		w.settle()
		later := w.allKeys()
		w.leaveStore()

		oldKey := "file:" + w.Path("wrap.key")
		w.refuses(w.Run("rebuild", w.mirror, "--checkpoint", saved), "void the archive", "NOTHING", "--yes")
		w.refuses(w.Run("rebuild", w.mirror, "--checkpoint", saved, "--yes", "--kms-key", oldKey), "a new one")
		w.refuses(w.Run("rebuild", w.mirror, "--checkpoint", saved, "--yes", "--decline", "typo"), "names no key")
		report := w.rebuild("--checkpoint", saved, "--old-kms-key", oldKey, "--decline", voided)
		w.says(report, "Declined, from after the checkpoint: key "+voided, "Applied, from after the checkpoint: key "+mistake.keyID,
			"no key of project thiefs", "entries after the checkpoint", "deleted after the checkpoint", "while its ledger was off")

		w.serveRebuilt()
		for project, was := range later {
			is := w.keys(project)
			if len(is.Keys) != 1 || len(is.Revoked) != len(was.Keys)+len(was.Revoked) {
				t.Errorf("project %s should trust only its fresh key, and has %s", project, is.JSON())
			}
		}
		w.checkSignatures()
		w.says(w.Run("project", "list", "--json").OK(), `"200d"`)
		w.says(w.Run("audit", "list", "--action", "token.revoked").OK(), w.dead[0].id)
		w.Run("audit", "verify").OK()
		w.says(string(w.client().Get(w.endpoint("kept")).Want(http.StatusOK).Body), "/moved", `"paused"`, "new secret")
		w.client().Get(w.endpoint("younger")).Want(http.StatusNotFound)
		w.client().Get(w.endpoint("deleted")).Want(http.StatusNotFound)

		// A token that only the ledger knows can be withdrawn, and the counts say what they cannot see.
		preview := w.Run("withdraw", "--actor", w.live[1].id, "--since", "2020-01-01", "--dry-run")
		w.says(preview.OK()+preview.Output(), voided, "may have been lost")
		if strings.Contains(preview.Output(), "somewhere else") {
			t.Errorf("the audit log shows that no key is older than the ledger:\n%s", preview.Output())
		}
		w.checkNewTokensAlone()
		w.says(w.Run("signatures", "--project", "shop").OK(), w.keys("shop").Active)
	})
}

func TestRebuildTakesNothingFromAMirrorThatWasRewritten(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false, false)
	w.settle()
	saved := w.Write("saved", w.mirrored("checkpoint"))
	w.leaveStore()
	for _, folder := range []string{"tile/entries", "keys/sha256"} {
		undo := w.rewrite(folder, `"news`, `"mews`)
		w.refuses(w.Run("rebuild", w.mirror, "--checkpoint", saved, "--yes"), "mirror")
		w.refuses(w.Run("rebuild", w.mirror, "--ledger-key", w.ledgerKey, "--yes"), "mirror")
		undo()
	}
	// What the saved checkpoint does not cover can neither stop a rebuild nor give a key back its trust.
	w.Write("mirror/checkpoint", []byte("junk"))
	w.Write("mirror/keys/news.json", []byte("junk"))
	w.rewrite("keys/void.json", `"revoked":[`, `"revoked":[],"was":[`)
	w.says(w.rebuild("--checkpoint", saved), "later key lists cannot be read")
	w.serveRebuilt()
	w.checkSignatures()
}

// rewrite replaces a text in the files under a path of a mirror that is a folder.
func (w *world) rewrite(under, text, with string) (undo func()) {
	before := map[string][]byte{}
	_ = filepath.WalkDir(filepath.Join(w.mirror, under), func(path string, _ fs.DirEntry, _ error) error {
		if data, err := os.ReadFile(path); err == nil && bytes.Contains(data, []byte(text)) {
			before[path] = data
			return os.WriteFile(path, bytes.ReplaceAll(data, []byte(text), []byte(with)), 0o600)
		}
		return nil
	})
	if len(before) == 0 {
		w.t.Fatalf("nothing under %s has %s", under, text)
	}
	return func() {
		for path, data := range before {
			_ = os.WriteFile(path, data, 0o600)
		}
	}
}

// settle waits until the mirror has what commands have changed.
func (w *world) settle() {
	w.awaitMirror()
	for _, project := range projects {
		stored := w.Run("keys", "--project", project, "--json").OK()
		w.server.Await("the list of "+project, func() bool {
			return strings.TrimSpace(w.list(project)) == stored && strings.TrimSpace(string(w.mirrored("keys/"+project+".json"))) == stored
		})
	}
	w.awaitMirror()
}

// leaveStore gives the processes that start from now on an empty database and a new wrapping key.
func (w *world) leaveStore() {
	w.loseDatabase()
	w.Env = append(w.Env, "VOIDKEYS_KMS_KEY=file:"+w.Path("new.key"))
}

// rebuild makes a dry run, whose report it returns, and then a real one that is killed at several points.
func (w *world) rebuild(flags ...string) (report string) {
	w.t.Helper()
	args := slices.Concat([]string{"rebuild", w.mirror, "--yes"}, flags)
	began := time.Now()
	drill := w.Run(append(args, "--dry-run")...)
	whole := time.Since(began)
	if drill.OK() != "" || w.Run("keys").ExitCode() == 0 {
		w.t.Fatalf("a dry run printed a token, or kept a store:\n%s", drill.Output())
	}
	w.admin.secret = strings.Repeat("rebuilt-", 5)
	w.Env = append(w.Env, "VOIDKEYS_ADMIN_TOKEN="+w.admin.secret)
	w.runThroughKills(whole, args...)
	again := w.Run(args...)
	w.says(again.OK()+again.Output(), "nothing was changed", "Tell whoever pinned")
	return drill.Output()
}

func (w *world) serveRebuilt() {
	w.mirror += "-new"
	w.serve()
}

func (w *world) checkNewTokensAlone() {
	w.t.Helper()
	w.checkRefused(slices.Concat(w.live, w.dead)...)
	w.checkSigning(w.newToken("fresh"))
}

func (w *world) refuses(p *bintest.Process, phrases ...string) {
	w.t.Helper()
	if p.ExitCode() == 0 {
		w.t.Fatalf("it succeeded:\n%s", p.Output())
	}
	w.says(p.Output(), phrases...)
}

func (w *world) keys(project string) wire.KeyList {
	list, err := wire.ParseKeyList([]byte(w.list(project)))
	if err != nil {
		w.t.Fatal(err)
	}
	return list
}

func (w *world) allKeys() map[string]wire.KeyList {
	lists := map[string]wire.KeyList{}
	for _, project := range projects {
		lists[project] = w.keys(project)
	}
	return lists
}
