package portal

import "net/http"

// ShownTo returns what the forms of a request's page would say of their caller.
func (p *Portal) ShownTo(r *http.Request) string { return p.begin(nil, r).shownTo() }

// Paths lists the routes of a method, so that tests cover those that are added later.
func Paths(method string) (paths []string) {
	for _, r := range routes {
		if r.method == method && r.scope != anyone && r.path != "/{$}" {
			paths = append(paths, Path+r.path)
		}
	}
	return paths
}
