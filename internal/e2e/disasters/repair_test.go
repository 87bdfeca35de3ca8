package disasters

import (
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/store/db"
)

func TestRepairMendsADamagedLedgerUnderARunningServer(t *testing.T) {
	eachDatabase(t, func(t *testing.T, w *world) {
		w.says(w.Run("ledger", "repair", "--ledger", w.mirror).OK(), "is whole", "nothing was changed")
		w.sql(`DELETE FROM ledger`, `DELETE FROM ledger_entries WHERE first_index < 10`, `DELETE FROM ledger_tiles`, `DELETE FROM key_lists`)
		w.awaitStuck()

		w.says(w.repair(), "keeps its name")
		if key := w.client().Get("/api/ledger").Want(http.StatusOK).Text("key"); key != w.ledgerKey {
			t.Errorf("the ledger's key became %s", key)
		}
		w.checkSigning(w.live[0])
		w.checkRepaired()
	})
}

func TestRepairAfterAFailoverTakesTheMirrorsEntriesAndChanges(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		failOver := w.standBy()
		w.changeAndSign()
		failOver()
		w.awaitStuck()
		w.Run("ledger", "verify", "--ledger", w.mirror).Exits(1, "its mirror has", "ledger repair")
		if p := w.Run("ledger", "repair", "--ledger", w.mirror); p.ExitCode() == 0 {
			t.Fatalf("it did not ask:\n%s", p.Output())
		}

		w.says(w.repair(), "goes on as", "The mirror's changes were applied", "voidkeys resume")
		w.resumeAfterRepair()
		w.checkRepaired()
		w.Run("verify", "--ledger", w.mirror, "--ledger-key", w.ledgerKey, "--signature", w.signatures[0].file+".sig", w.signatures[0].file).OK()
	})
}

func TestRepairKeepsTheSignaturesAndRevocationsOfBothSidesOfAFailover(t *testing.T) {
	eachDatabase(t, func(t *testing.T, w *world) {
		careless := w.newToken("careless")
		failOver := w.standBy()
		w.changeAndSign()
		w.server.Kill()
		failOver()
		w.server = w.Serve() // with no mirror to stop it
		w.sign(w.live[0], "news", true)
		since := time.Now().Format(time.RFC3339Nano)
		w.sign(careless, "news", false)
		w.Run("withdraw", "--actor", careless.id, "--since", since, "--reason", "leaked", "--yes").OK()
		w.dead = append(w.dead, careless)

		report := w.repair()
		w.says(report, "appended again", "each had changes", "since entries have moved", "that the ledger lacks")
		for _, cure := range regexp.MustCompile(`"voidkeys (revoke .*)"`).FindAllStringSubmatch(report, -1) {
			w.Run(append(strings.Fields(cure[1]), "--yes")...).OK()
		}
		w.resumeAfterRepair()
		w.checkSignatures()
		w.checkRefused(w.dead...)
		w.server.Stop()
		w.serve()
		w.checkSigning(w.live[0])
		w.awaitMirror()
	})
}

func TestVerifyAndRepairHearOfAFailoverFromAServerThatHasNoMirror(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false, false)
	w.server.Stop()
	w.server = w.Serve()
	w.says(w.Run("ledger", "verify").Output(), "intact", "cannot tell whether the last entries were lost")
	failOver := w.standBy()
	for range 5 {
		w.sign(w.live[0], "void", true)
	}
	failOver()
	w.awaitStuck()
	w.Run("ledger", "verify").Exits(1, "a server has seen", "ledger repair")

	w.says(w.Run("ledger", "repair", "--yes").OK(), "goes on as", "Any other entries recorded between")
	w.resumeAfterRepair()
	w.Run("ledger", "verify").OK()
}

// changeAndSign makes changes that a failover is about to lose, and waits until the mirror has them.
func (w *world) changeAndSign() {
	doomed := w.live[1]
	last := w.sign(doomed, "shop", true)
	w.Run("token", "revoke", doomed.id).OK()
	w.live, w.dead = w.live[:1], append(w.dead, doomed)
	w.Run("revoke", last.keyID, "--project", "shop", "--reason", "stolen", "--keep-until", "now", "--yes").OK()
	for range 5 {
		w.sign(w.live[0], "shop", true)
	}
	w.awaitMirror()
	w.lists["shop"] = w.list("shop")
}

// repair makes a dry run and then the repair, through kills. It returns the dry run's report, since the run that does
// the work may be killed before it prints one.
func (w *world) repair() string {
	w.t.Helper()
	began := time.Now()
	report := w.Run("ledger", "repair", "--ledger", w.mirror, "--dry-run").OK()
	whole := time.Since(began)
	w.Run("ledger", "verify", "--ledger", w.mirror).Exits(1, "ledger repair")
	w.runThroughKills(whole, "ledger", "repair", "--ledger", w.mirror, "--yes")
	w.Run("ledger", "verify", "--ledger", w.mirror).OK()
	w.server.Await("the ledger", func() bool { return w.client().Get("/api/ledger").Status == http.StatusOK })
	return report
}

func (w *world) resumeAfterRepair() {
	w.t.Helper()
	w.server.Await("the suspension", func() bool { return len(w.server.Logs("tokens are suspended")) > 0 })
	w.checkRefused(w.live...)
	w.Run("resume", "--yes").OK()
	w.server.Await("the end of the suspension", func() bool { return len(w.server.Logs("are resumed")) > 0 })
	w.checkSigning(w.live[0])
}

func (w *world) checkRepaired() {
	w.t.Helper()
	w.checkSignatures()
	w.checkLists()
	w.checkRefused(w.dead...)
	w.awaitMirror()
	w.says(w.Run("audit", "list", "--project", "*").OK(), "ledger.repaired")
	w.Run("audit", "verify", "--ledger-mirror", w.mirror).OK()
}

// awaitStuck waits until the server has stopped signing, and has written down what it had seen.
func (w *world) awaitStuck() {
	w.t.Helper()
	d := w.database()
	w.server.Await("a sighting", func() bool {
		n, _ := db.Value[int](d.Direct(w.t.Context()), `SELECT count(*) FROM ledger_sightings`)
		return n > 0
	})
	w.says(string(w.server.Client("").Get("/api/ledger/checkpoint").Body), "ledger repair")
}

// standBy copies the tables that signing and revoking write, and returns what puts those copies in their place.
func (w *world) standBy() (failOver func()) {
	tables := []string{"keys", "projects", "tokens", "audit", "changes", "ledger", "ledger_entries", "ledger_tiles", "ledger_listings", "key_lists"}
	var copies, deletes, inserts []string
	for _, table := range tables {
		copies = append(copies, `CREATE TABLE standby_`+table+` AS SELECT * FROM `+table)
		deletes = append(deletes, `DELETE FROM `+table)
		inserts = slices.Insert(inserts, 0, `INSERT INTO `+table+` SELECT * FROM standby_`+table)
	}
	w.sql(copies...)
	return func() { w.sql(slices.Concat(deletes, inserts)...) }
}

// sql runs statements in one transaction, behind the back of voidkeys.
func (w *world) sql(statements ...string) {
	w.t.Helper()
	if w.postgres {
		statements = slices.Insert(statements, 0, `LOCK TABLE ledger, changes IN EXCLUSIVE MODE`)
	}
	err := w.database().Write(w.t.Context(), func(tx *db.Tx) (err error) {
		for i := 0; i < len(statements) && err == nil; i++ {
			_, err = tx.Exec(statements[i])
		}
		return err
	})
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) database() (d *db.DB) {
	env := map[string]string{}
	for _, setting := range w.Env {
		name, value, _ := strings.Cut(setting, "=")
		env[name] = value
	}
	var err error
	if w.postgres {
		d, err = db.OpenPostgres(w.t.Context(), env["VOIDKEYS_DATABASE_URL"], nil, false)
	} else {
		d, err = db.OpenSQLite(w.t.Context(), filepath.Join(env["VOIDKEYS_DATA_DIR"], "voidkeys.db"), false)
	}
	if err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(func() { _ = d.Close() })
	return d
}
