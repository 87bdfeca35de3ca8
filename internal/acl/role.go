package acl

import (
	"slices"
	"strings"
)

// PersonPrefix begins the id of every person.
const PersonPrefix = "per_"

// IsPerson reports whether an actor's id is a person's.
func IsPerson(id string) bool { return strings.HasPrefix(id, PersonPrefix) }

// Role is a scope in one project, or in AllProjects.
type Role struct {
	Scope   Scope  `json:"scope"`
	Project string `json:"project"`
}

func (r Role) String() string { return string(r.Scope) + "@" + r.Project }

func (r Role) gives(scope Scope) bool {
	if scope == SeeEndpoints {
		return r.gives(Read) || r.gives(Endpoints)
	}
	return r.Scope == scope || r.Scope == Admin
}

func (r Role) reaches(project string) bool { return r.Project == AllProjects || r.Project == project }

// JoinRoles writes roles as in "admin@void,read@*".
func JoinRoles(roles []Role) string {
	texts := make([]string, len(roles))
	for i, role := range roles {
		texts[i] = role.String()
	}
	return strings.Join(texts, ",")
}

// SplitRoles reads what JoinRoles wrote.
func SplitRoles(text string) (roles []Role) {
	for _, item := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' }) {
		scope, project, _ := strings.Cut(item, "@")
		roles = append(roles, Role{Scope(scope), project})
	}
	return roles
}

// ProjectsOf returns the projects of some roles in order, or AllProjects alone if one of them has that.
func ProjectsOf(roles []Role) (projects []string) {
	for _, role := range roles {
		if role.Project == AllProjects {
			return []string{AllProjects}
		}
		projects = append(projects, role.Project)
	}
	slices.Sort(projects)
	return slices.Compact(projects)
}

// Enclosing returns the only one of some projects, or else AllProjects.
func Enclosing(projects []string) string {
	if len(projects) == 1 {
		return projects[0]
	}
	return AllProjects
}

// IsPerson reports whether the caller signed in through an identity provider.
func (c Caller) IsPerson() bool { return len(c.Roles) > 0 }

// AllRoles returns a person's roles, or a token's scopes as roles in its project.
func (c Caller) AllRoles() []Role {
	if c.IsPerson() {
		return c.Roles
	}
	roles := make([]Role, len(c.Scopes))
	for i, scope := range c.Scopes {
		roles[i] = Role{scope, c.Project}
	}
	return roles
}

// Reach returns the projects in which the caller holds a scope, as ProjectsOf does.
func (c Caller) Reach(scope Scope) []string {
	return ProjectsOf(slices.DeleteFunc(slices.Clone(c.AllRoles()), func(r Role) bool { return !r.gives(scope) }))
}

// Home returns the project of a request that names none: a token's own, or the first in which a person holds the scope.
func (c Caller) Home(scope Scope) string {
	if !c.IsPerson() {
		return c.Project
	}
	return append(c.Reach(scope), c.Roles[0].Project)[0]
}

// Whole returns the project of a request for all that is within reach. For a person who holds the scope in
// several projects it is AllProjects, so that they are asked to name one, and not shown a part as the whole.
func (c Caller) Whole(scope Scope) string {
	if len(c.Reach(scope)) > 1 {
		return AllProjects
	}
	return c.Home(scope)
}

// Within returns the caller with no rights outside a project, which it must reach.
func (c Caller) Within(project string) Caller {
	if !c.IsPerson() {
		c.Project = project
		return c
	}
	var roles []Role
	for _, role := range c.Roles {
		if role.reaches(project) {
			roles = append(roles, Role{role.Scope, project})
		}
	}
	c.Roles = roles
	return c
}

// Can reports whether May would pass.
func (c Caller) Can(scope Scope, project string) bool { return c.May(scope, project) == nil }

// MaySomewhere refuses unless the caller holds the scope in some project.
func (c Caller) MaySomewhere(scope Scope) error { return c.May(scope, c.Home(scope)) }

// Governs reports whether the caller is an admin in the project of each of some roles.
func (c Caller) Governs(roles []Role) bool {
	return !slices.ContainsFunc(roles, func(r Role) bool { return !c.Can(Admin, r.Project) })
}

func (c Caller) personMay(scope Scope, project string) error {
	if slices.ContainsFunc(c.Roles, func(r Role) bool { return r.gives(scope) && r.reaches(project) }) {
		return nil
	}
	code, cure := MissingScope, "ask whoever runs this service for it"
	if !c.Reaches(project) {
		code = WrongProject
	}
	if project == AllProjects && c.Has(scope) {
		cure = "name one project, or " + cure
	}
	return Refuse(code, "this needs the role %.100q, and yours are %s; %s", Role{scope, project}, JoinRoles(c.Roles), cure)
}
