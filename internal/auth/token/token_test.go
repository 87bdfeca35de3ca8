package token_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store/db"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

var admin = []acl.Scope{acl.Admin}

func TestNoTokenGrantsMoreThanItHas(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		Must(s.Projects.Create(t.Context(), acl.Operator, project.Spec{Name: "other"}))
		create := func(caller acl.Caller, spec token.Spec) (token.Token, error) {
			spec.Name, spec.Scopes = "child", admin
			made, _, err := s.Tokens.Create(t.Context(), caller, spec, project.Default)
			return made, err
		}
		parent := Must(create(acl.Operator, token.Spec{Project: "other", ExpiresAt: s.Now().Add(time.Hour)}))
		caller := Must(parent.Caller(s.Now()))

		if child := Must(create(caller, token.Spec{})); child.Project != "other" || !child.ExpiresAt.Equal(parent.ExpiresAt) || child.CreatedBy != parent.ID {
			t.Errorf("%+v made %+v", parent, child)
		}
		if made := Must(create(acl.Operator, token.Spec{})); made.Project != project.Default {
			t.Errorf("with no project named, the token reaches %s", made.Project)
		}
		for _, name := range []string{"*", "void"} {
			_, err := create(caller, token.Spec{Project: name})
			Refused(t, err, acl.WrongProject)
		}
		_, err := create(caller, token.Spec{ExpiresAt: s.Now().Add(2 * time.Hour)})
		Refused(t, err, acl.InvalidRequest, "outlive")

		lesser, _ := s.Token(acl.Operator, "void", acl.Sign, acl.Publish, acl.Rotate, acl.Read)
		_, err = create(lesser, token.Spec{})
		Refused(t, err, acl.MissingScope)

		s.Advance(time.Hour)
		_, err = create(caller, token.Spec{})
		Refused(t, err, acl.InvalidToken, "expired")
	})
}

func TestBadSpecIsRefusedWithItsCause(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		for cause, spec := range map[string]token.Spec{
			"name is missing":   {Name: " ", Scopes: admin},
			"shorten":           {Name: strings.Repeat("n", 101), Scopes: admin},
			"NUL":               {Name: "a\x00", Scopes: admin},
			"scopes is missing": {Name: "n"},
			"is not a scope":    {Name: "n", Scopes: []acl.Scope{"sign,admin"}},
			"in the past":       {Name: "n", Scopes: admin, ExpiresAt: s.Now().Add(-time.Second)},
		} {
			_, _, err := s.Tokens.Create(t.Context(), acl.Operator, spec, "void")
			Refused(t, err, acl.InvalidRequest, cause)
		}
		_, _, err := s.Tokens.Create(t.Context(), acl.Operator, token.Spec{Name: "n", Scopes: admin}, "typo")
		Refused(t, err, acl.ProjectNotFound)
	})
}

func TestRevocationListsDescendantsAndCascadeStopsThem(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		leaked, _ := s.Token(acl.Operator, "*", acl.Admin)
		bystander, _ := s.Token(acl.Operator, "void", acl.Admin)
		Must(s.Projects.Create(t.Context(), leaked, project.Spec{Name: "made"}))
		child, _ := s.Token(leaked, "void", acl.Admin)
		grandchild, _ := s.Token(child, "void", acl.Admin)

		for _, cascade := range []bool{false, true} {
			var got []string
			for _, c := range Must(s.Tokens.Revoke(t.Context(), acl.Operator, leaked.ID, cascade)).Created {
				got = append(got, fmt.Sprint(c.ID, " ", c.Stopped))
			}
			if want := []string{fmt.Sprint(child.ID, " ", cascade), "made false", fmt.Sprint(grandchild.ID, " ", cascade)}; !slices.Equal(got, want) {
				t.Errorf("cascade %v: got %v, want %v", cascade, got, want)
			}
		}
		// These callers were authenticated before the revocation, as on a replica that has yet to hear of it.
		for _, dead := range []acl.Caller{leaked, child, grandchild} {
			_, err := s.Tokens.Revoke(t.Context(), dead, bystander.ID, false)
			Refused(t, err, acl.InvalidToken, "revoked")
		}
		s.Token(bystander, "void", acl.Sign)
	})
}

func TestAnotherProjectsTokensAreOutOfSight(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		global, _ := s.Token(acl.Operator, "*", acl.Admin)
		local, presented := s.Token(acl.Operator, "void", acl.Admin)
		if got := Must(s.Tokens.List(t.Context(), local, "void", db.Page{})).Items; len(got) != 1 || got[0].ID != local.ID {
			t.Errorf("listed %+v", got)
		}
		for _, id := range []string{global.ID, string(presented)} {
			_, err := s.Tokens.Revoke(t.Context(), local, id, false)
			Refused(t, err, acl.TokenNotFound)
			if strings.Contains(err.Error(), id) {
				t.Errorf("%q repeats what may be a secret", err)
			}
		}
	})
}

func TestDamagedTokenDoesNotShelterWhatItMadeFromACascade(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		maker, _ := s.Token(acl.Operator, "void", acl.Admin)
		leaked, _ := s.Token(maker, "void", acl.Admin)
		child, _ := s.Token(leaked, "void", acl.Admin)
		grandchild, _ := s.Token(child, "void", acl.Sign)
		s.SQL(`UPDATE tokens SET name = 'altered' WHERE id = '` + child.ID + `'`)
		// A loop of makers must end too.
		s.SQL(`UPDATE tokens SET created_by = '` + leaked.ID + `' WHERE id = '` + maker.ID + `'`)

		got := Must(s.Tokens.Revoke(t.Context(), acl.Operator, leaked.ID, true)).Created
		if len(got) != 1 || got[0].ID != grandchild.ID || !got[0].Stopped {
			t.Errorf("got %+v, want %s stopped", got, grandchild.ID)
		}
	})
}

func TestTenantsTokenNamesOneProjectAndOneTenant(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		create := func(project, tenant string, scopes ...acl.Scope) (token.Token, error) {
			made, _, err := s.Tokens.Create(t.Context(), acl.Operator, token.Spec{Name: "t", Project: project, TenantID: &tenant, Scopes: scopes}, "void")
			return made, err
		}
		for _, tenant := range []string{"", "*", " acme", "a\nb"} {
			_, err := create("void", tenant, acl.Read)
			Refused(t, err, acl.InvalidRequest, "one tenant")
		}
		_, err := create("*", "acme", acl.Read)
		Refused(t, err, acl.InvalidRequest, "one project")
		for _, scope := range []acl.Scope{acl.Sign, acl.Publish, acl.Rotate, acl.Admin} {
			_, err := create("void", "acme", acl.Read, scope)
			Refused(t, err, acl.InvalidRequest, string(scope))
		}
		Must(create("void", "acme", acl.Read, acl.Endpoints))
		stored := Must(s.Tokens.List(t.Context(), acl.Operator, "void", db.Page{})).Items[0]
		Refused(t, Must(stored.Caller(s.Now())).May(acl.Read, "void"), acl.MissingScope, "tenant")
	})
}

func TestTenantsTokenInheritsOnlyARateThatIsLowerThanItsOwn(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		maker, _ := s.Token(acl.Operator, "void", acl.Admin)
		for makers, want := range map[int64]int64{0: 0, 5: 5, 500: 0} {
			maker.RateLimit = makers
			made, _, err := s.Tokens.Create(t.Context(), maker, token.Spec{Name: "t", TenantID: new("acme"), Scopes: []acl.Scope{acl.Read}}, "void")
			if err != nil || made.RateLimit != want {
				t.Errorf("from a maker with %d: %d, %v", makers, made.RateLimit, err)
			}
		}
	})
}
