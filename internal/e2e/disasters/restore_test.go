package disasters

import (
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

func TestRestoreFromBackupAndMirrorLosesNothingAndBringsNothingBack(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		audit := w.Run("audit", "list").OK()
		restore := []string{"restore", w.backup, "--ledger", w.mirror}
		w.Run(restore...).Exits(1, "not empty")
		began := time.Now()
		w.says(w.Run(append(restore, "--dry-run")...).OK(), "as the mirror had them", "nothing was kept")
		whole := time.Since(began)
		if again := w.Run("audit", "list").OK(); again != audit {
			t.Errorf("the drill changed the audit log to\n%s", again)
		}
		lastEntry := w.lastSigned()
		w.loseDatabase()

		report := w.runThroughKills(2*whole, restore...).Stdout()
		w.says(report, "as the mirror had them", "Any events published", "voidkeys resume")
		w.says(w.Run(restore...).OK(), "already done", "voidkeys resume")
		w.checkLossBegins(report, lastEntry)
		w.checkRestored()

		w.client().Post(w.endpoint("kept")+"/resume", nil).Want(http.StatusOK)
		w.server.Await("every delivery to end", func() bool {
			return !strings.Contains(string(w.client().Get("/api/projects/void/deliveries?endpointId="+w.endpoints["kept"]).Body), `"pending"`)
		})
		if honest, cancelled := w.arrived("honest"), w.arrived("cancelled"); !slices.Equal(honest, []string{"/moved"}) || len(cancelled) > 0 {
			t.Errorf("the honest event came to %q, and the cancelled one to %q", honest, cancelled)
		}
	})
}

func TestRestoreFromTheMirrorAloneWorksAgainFromTheSamePlace(t *testing.T) {
	t.Parallel()
	for name, postgres := range map[string]bool{"sqlite and s3": false, "postgres and a folder": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, postgres, !postgres)
			for range 2 {
				w.awaitMirror()
				w.loseDatabase()
				w.says(w.Run("restore", "--ledger", w.mirror).OK(), "Every event, delivery and cosignature")
				w.checkRestored()
			}
		})
	}
}

func TestRestoreWithNoMirrorTakesRevocationsFromListsAndSaysWhatIsLost(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false, false)
	w.loseDatabase()
	w.Run("restore", w.backup).Exits(2, "--keys", "--current", "--accept-loss")
	restore := []string{"restore", w.backup, "--keys", w.Write("void.json", []byte(w.lists["void"]))}
	w.Run(restore...).Exits(1, "no key list was given for news")
	restore = append(restore, "--keys", w.Write("news.json", []byte(w.lists["news"])))
	w.Run(restore...).Exits(1, "--accept-ledger-loss")
	w.says(w.Run(append(restore, "--accept-ledger-loss")...).OK(), "is revoked, as a list says", "is new", "Any withdrawals since", "voidkeys resume")

	w.server = w.Serve()
	w.checkRefused(slices.Concat(w.live, w.dead)...)
	w.Run("resume", "--yes").OK()
	w.awaitResumed()
	withdrawn := slices.DeleteFunc(slices.Clone(w.signatures), func(s signed) bool { return s.stands })
	w.signatures = append(withdrawn, w.sign(w.live[0], "void", true), w.sign(w.live[0], "news", true))
	w.checkSignatures()
}

func TestPlannedMoveSuspendsNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false, false)
	w.server.Stop()
	if err := os.Remove(w.backup); err != nil {
		t.Fatal(err)
	}
	w.Run("backup", w.backup).OK()
	w.newDatabase()
	w.says(w.Run("restore", w.backup, "--current").OK(), "Lost:\n  Nothing.")
	w.serve()
	w.checkLists()
	w.checkSigning(w.live[1])
	w.checkRefused(w.dead...)
}

// checkRestored starts a server on a restored store, and resumes it. All must then be as it was.
func (w *world) checkRestored() {
	w.t.Helper()
	w.serve()
	w.checkLists()
	w.checkRefused(slices.Concat(w.live, w.dead)...)
	w.Run("resume", "--yes").OK()
	w.awaitResumed()
	w.checkRefused(w.dead...)
	w.checkSignatures()
	w.checkSigning(w.live[1])
	w.client().Get(w.endpoint("deleted")).Want(http.StatusNotFound)
	w.says(w.Run("project", "list").OK(), "200d", "shop")
	w.publish(w.live[0], "after")
	w.server.Await("an event", func() bool { return slices.Contains(w.arrived("after"), "/younger") })

	w.awaitMirror()
	last := w.signatures[len(w.signatures)-1]
	if w.moto == nil {
		w.Run("verify", "--ledger", w.mirror, "--ledger-key", w.ledgerKey, "--project", last.project, "--signature", last.file+".sig", last.file).OK()
	}
}

func (w *world) awaitResumed() {
	bintest.Eventually(w.t, "tokens to work", func() bool { return w.client().Get("/api/tokens").Status == http.StatusOK })
}

// lastSigned returns the time of the last signature.
func (w *world) lastSigned() time.Time {
	var page struct {
		Items []struct {
			At time.Time `json:"at"`
		} `json:"items"`
	}
	w.client().Get("/api/projects/shop/signatures").Want(http.StatusOK).Decode(&page)
	return page.Items[0].At
}

var lostSignatures = regexp.MustCompile(`signatures made between (\S+) and (\S+)\.`)

// checkLossBegins requires the report to put no signature that was recovered in doubt, and to reach up to the present.
func (w *world) checkLossBegins(report string, lastSigned time.Time) {
	w.t.Helper()
	times := lostSignatures.FindStringSubmatch(report)
	if times == nil || times[1] < lastSigned.UTC().Format(time.RFC3339) || times[2] < times[1] || times[2] > time.Now().UTC().Format(time.RFC3339) {
		w.t.Errorf("the last signature was made at %s, and the report says:\n%s", lastSigned, report)
	}
}
