package portal

import (
	"net/http"

	"github.com/voidkeys/voidkeys/internal/ops"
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
