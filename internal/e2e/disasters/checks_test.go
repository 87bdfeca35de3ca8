package disasters

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

// runThroughKills kills a command at seeded points until it ends by itself, and returns that run. It must succeed.
// The points are spread over the time that a whole run took.
func (w *world) runThroughKills(whole time.Duration, args ...string) *bintest.Process {
	w.t.Helper()
	const kills = 6
	random := rand.New(rand.NewPCG(25, 0))
	for i := range kills {
		p := w.Start(args...)
		time.Sleep(time.Duration((float64(i) + random.Float64()) / kills * float64(whole)))
		p.Kill()
		if p.ExitCode() != -1 {
			p.OK()
		}
	}
	p := w.Run(args...)
	p.OK()
	return p
}

// says fails the test unless a report has each of the phrases.
func (w *world) says(report string, phrases ...string) {
	w.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(report, phrase) {
			w.t.Errorf("the report lacks %q:\n%s", phrase, report)
		}
	}
}

// checkSignatures verifies every signature as a receiver would. Only those that stand may pass.
func (w *world) checkSignatures() {
	w.t.Helper()
	for _, s := range w.signatures {
		p := w.Run("verify", "--keys", w.server.URL+"/api/projects/"+s.project+"/keys", "--signature", s.file+".sig", s.file)
		if passes := p.ExitCode() == 0; passes != s.stands {
			w.t.Errorf("%+v passes: %t\n%s", s, passes, p.Output())
		}
	}
}

// checkLists requires each key list to be as it was before the disaster.
func (w *world) checkLists() {
	w.t.Helper()
	for project, before := range w.lists {
		if after := w.list(project); after != before {
			w.t.Errorf("project %s had the list\n%s\nand has\n%s", project, before, after)
		}
	}
}

// checkRefused requires that none of some tokens can sign.
func (w *world) checkRefused(tokens ...token) {
	w.t.Helper()
	for _, by := range tokens {
		if reply := w.server.Client(by.secret).Post("/api/sign", []byte("forged")); reply.Status != http.StatusUnauthorized && reply.Status != http.StatusForbidden {
			w.t.Errorf("token %s got status %d: %s", by.id, reply.Status, reply.Body)
		}
	}
}

// checkSigning has a token sign in every project.
func (w *world) checkSigning(by token) {
	w.t.Helper()
	for _, project := range projects {
		w.sign(by, project, true)
	}
}

// arrived returns the paths of the receiver to which an event has come.
func (w *world) arrived(event string) (paths []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, arrival := range w.arrivals {
		if path, body, _ := strings.Cut(arrival, " "); strings.Contains(body, `"`+event+`"`) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
