package api

import "github.com/voidkeys/voidkeys/internal/acl"

// Route is a line of the route table.
type Route struct {
	Method, Path string
	Scope        acl.Scope
	NeedsStore   bool
}

func Routes() (all []Route) {
	for _, r := range routes() {
		all = append(all, Route{r.Method, r.path, r.Scope, r.project != nil})
	}
	return all
}

// FreeMemory is what is left of the budget.
func (a *API) FreeMemory() int64 {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	return a.budget.free
}
