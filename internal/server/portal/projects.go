package portal

import (
	"slices"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/project"
)

// inSwitcher is how many projects the switcher lists. The rest are on a page of their own.
const inSwitcher = 12

// reachable returns the names of the projects that the caller reaches, in order.
func (c *call) reachable() (names []string) {
	if !c.caller.Reaches(acl.AllProjects) {
		return acl.ProjectsOf(c.caller.AllRoles())
	}
	for p := range c.View.Projects() {
		names = append(names, p.Name())
	}
	slices.Sort(names)
	return names
}

// switcher returns the first projects, and always the present one.
func (c *call) switcher() (names []string, more bool) {
	names = c.reachable()
	if len(names) <= inSwitcher {
		return names, false
	}
	names = names[:inSwitcher]
	if c.project != "" && !slices.Contains(names, c.project) {
		names[inSwitcher-1] = c.project
	}
	return names, true
}

func goHome(c *call) error {
	c.project = acl.ProjectsOf(c.caller.AllRoles())[0]
	if c.project == acl.AllProjects {
		c.project = project.Default
	}
	if c.caller.IsTenant() {
		c.redirect(c.in("/endpoints"))
	} else {
		c.redirect(c.in("/keys"))
	}
	return nil
}

func showProjects(c *call) error {
	return c.show("projects", "Projects", data{"Names": c.reachable()})
}
