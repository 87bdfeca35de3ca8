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

// SectionIn returns the present section if the caller may see it in a project, and otherwise the one that all may see.
func (v view) SectionIn(name string) string {
	for _, rt := range routes {
		if rt.show != nil && rt.path == inProject+"/"+v.Section && rt.op.Permit(v.Caller, name) == nil {
			return v.Section
		}
	}
	return "keys"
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
	if c.caller.IsTenant() {
		return goHome(c)
	}
	return c.show("projects", "Projects", data{"Names": c.reachable()})
}
