package portal

import (
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/voidkeys/voidkeys/internal/auth/session"
	"github.com/voidkeys/voidkeys/internal/ops"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// ShownTo returns what the forms of a request's page would say of their caller.
func (p *Portal) ShownTo(r *http.Request) string { return p.begin(nil, r).shownTo() }

// Paths lists the routes of a method, so that tests cover those that are added later.
func Paths(method string) (paths []string) {
	for _, r := range routes {
		if r.method == method && r.op != anyone && r.path != "/{$}" {
			paths = append(paths, Path+r.path)
		}
	}
	return paths
}

// Guarded returns the operation of each route that has one, by its method and path.
func Guarded() map[string]*ops.Declaration {
	guarded := map[string]*ops.Declaration{}
	for _, r := range routes {
		if r.op != anyone && r.op != anyToken {
			guarded[r.method+" "+Path+r.path] = r.op
		}
	}
	return guarded
}

// CookieOf returns the cookie that a browser is given for a session.
func (p *Portal) CookieOf(s session.Session, made secret.Value) *http.Cookie {
	w := httptest.NewRecorder()
	p.begin(w, httptest.NewRequest("GET", Path+"/", nil)).keepSession(s, made, "")
	return w.Result().Cookies()[0]
}

// ReplayOnePageAtATime has time run out after each page of a replay.
func (p *Portal) ReplayOnePageAtATime() { p.replayStep = 1 }

// WaitForCounts keeps a busy machine from deciding whether a preview has its count.
func (p *Portal) WaitForCounts() { p.countWait = time.Minute }
