package session_test

import (
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/session"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func personNamed(name string) session.Person {
	return session.Person{Issuer: "https://id.test", Subject: name, Name: name + "@example.com"}
}

func signIn(t *testing.T, s *Fixture, name, roles string) (acl.Caller, []byte) {
	t.Helper()
	started, made, err := s.Sessions.StartPerson(t.Context(), personNamed(name), acl.SplitRoles(roles), time.Time{})
	Must(0, err)
	return started.Caller(), made.Reveal()
}

func change(t *testing.T, s *Fixture, caller acl.Caller) error {
	return s.Store.Change(t.Context(), caller, func(*store.Change) error { return nil })
}

func listed(t *testing.T, s *Fixture, caller acl.Caller, f session.Filter) string {
	var names []string
	for _, found := range Must(s.Sessions.List(t.Context(), caller, f, db.Page{})).Items {
		names = append(names, strings.TrimSuffix(found.Name, "@example.com"))
	}
	return strings.Join(names, " ")
}

func TestEndedSessionChangesAndSignsNothingAtOnce(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, replica, snapshot := t.Context(), s.Replica(), wire.SnapshotOf([]byte("x"))
		_, presented := signIn(t, s, "ada", "admin@void")
		ada := Must(replica.View.Authenticate(ctx, presented))
		Must(replica.Signer.Snapshot(ctx, ada, "void", snapshot))

		Must(s.Sessions.End(ctx, acl.Operator, ada.Session))
		Refused(t, change(t, s, ada), acl.InvalidToken, "session has ended")
		_, err := replica.Signer.Snapshot(ctx, ada, "void", snapshot)
		Refused(t, err, acl.InvalidToken, "session has ended")
		_, err = replica.View.Authenticate(ctx, presented)
		Refused(t, err, acl.InvalidToken, "session has ended")

		Must(s.Sessions.End(ctx, acl.Operator, ada.Session))
		records := Must(s.Store.ListAudit(ctx, acl.Operator, "void", store.AuditFilter{Subject: ada.Session}, db.Page{})).Items
		if len(records) != 2 || records[0].Action != "session.ended" || records[1].Actor != ada.ID || records[1].ActorName != "ada@example.com" {
			t.Errorf("the audit log has %+v", records)
		}
	})
}

func TestRowThatIsPutBackOrAlteredAdmitsNobody(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ada, adas := signIn(t, s, "ada", "admin@void")
		bob, bobs := signIn(t, s, "bob", "read@void")
		putBack := s.Keep("sessions")
		Must(0, s.Sessions.SignOut(t.Context(), ada))
		putBack()
		s.SQL(`UPDATE sessions SET roles = 'admin@*' WHERE name = 'bob@example.com'`)

		fresh := s.Replica() // which never saw the ending
		for _, presented := range [][]byte{adas, bobs} {
			_, err := fresh.View.Authenticate(t.Context(), presented)
			Refused(t, err, acl.InvalidToken)
		}
		Refused(t, change(t, s, ada), acl.InvalidToken)
		Refused(t, change(t, s, bob), acl.InvalidToken)
	})
}

func TestRowsGoInTimeAndNoReplicaTakesThatForDamage(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		replica := s.Replica()
		ada, presented := signIn(t, s, "ada", "read@void")
		Must(replica.View.Authenticate(t.Context(), presented))
		s.Advance(session.PersonLife)
		_, err := replica.View.Authenticate(t.Context(), presented)
		Refused(t, err, acl.InvalidToken, "session has ended")

		s.Advance(session.Life)
		signIn(t, s, "bob", "read@void")
		_, err = s.Sessions.End(t.Context(), acl.Operator, ada.Session)
		Refused(t, err, acl.SessionNotFound)
		bintest.Eventually(t, "the replica to forget the row", func() bool { return !replica.Sessions.Remembers(ada.Session) })
		if strings.Contains(s.Log(), "is gone") {
			t.Error(s.Log())
		}
	})
}

func TestOnlyAPersonsSessionWorksAtTheAPI(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		replica := s.Replica()
		admin, _ := s.Token(acl.Operator, "void", acl.Admin)
		_, made, err := s.Sessions.StartToken(t.Context(), admin)
		Must(0, err)
		Must(replica.View.AuthenticateSession(t.Context(), made.Reveal()))
		_, err = replica.View.Authenticate(t.Context(), made.Reveal())
		Refused(t, err, acl.InvalidToken)
	})
}

func TestAdminListsAndEndsOnlySessionsWhollyWithinReach(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx := t.Context()
		Must(s.Projects.Create(ctx, acl.Operator, project.Spec{Name: "other"}))
		revoked, _ := s.Token(acl.Operator, "void", acl.Read)
		_, _, err := s.Sessions.StartToken(ctx, revoked)
		Must(0, err)
		Must(s.Tokens.Revoke(ctx, acl.Operator, revoked.ID, false))
		signIn(t, s, "ada", "sign@void")
		bob, _ := signIn(t, s, "bob", "admin@void,read@other")
		signIn(t, s, "cy", "read@*")
		admin, _ := s.Token(acl.Operator, "void", acl.Admin)

		for got, want := range map[string]string{
			listed(t, s, acl.Operator, session.Filter{}):                        "cy bob ada",
			listed(t, s, acl.Operator, session.Filter{Project: "other"}):        "cy bob",
			listed(t, s, acl.Operator, session.Filter{Actor: "cy@example.com"}): "cy",
			listed(t, s, bob, session.Filter{}):                                 "ada",
		} {
			if got != want {
				t.Errorf("listed %q, want %q", got, want)
			}
		}
		_, err = s.Sessions.End(ctx, admin, bob.Session)
		Refused(t, err, acl.SessionNotFound)
		_, err = s.Sessions.Revoke(ctx, admin, bob.ID, true)
		Refused(t, err, acl.TokenNotFound)
	})
}

func TestSignInsAreBoundedForAllButAdmins(t *testing.T) {
	t.Parallel()
	s := New(t, instance.Config{DataDir: t.TempDir()})
	reader, _ := s.Token(acl.Operator, "void", acl.Read)
	admin, _ := s.Token(acl.Operator, "void", acl.Admin)
	inAndOut := func(caller acl.Caller) error {
		started, _, err := s.Sessions.StartToken(t.Context(), caller)
		if err != nil {
			return err
		}
		return s.Sessions.SignOut(t.Context(), started.Caller())
	}
	for range session.MaxStarts {
		Must(0, inAndOut(reader))
		Must(0, inAndOut(admin))
	}
	Refused(t, inAndOut(reader), acl.RateLimited, "12 hours")
	Must(0, inAndOut(admin))
	s.Advance(session.Life)
	Must(0, inAndOut(reader))
}

func TestAdminSignsInAndEndsSessionsOnAStoreThatIsFullAndBarred(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		bob, _ := signIn(t, s, "bob", "read@void")
		opts := instance.DefaultRunOptions()
		opts.MaxStoreSize = 1
		ctx, full := t.Context(), s.Run(opts)
		full.Store.Bar(acl.Refuse(acl.IntegrityFailure, "rolled back"))

		_, _, err := full.Sessions.StartPerson(ctx, personNamed("bob"), bob.Roles, time.Time{})
		Refused(t, err, acl.StorageLow)
		ada, _, err := full.Sessions.StartPerson(ctx, personNamed("ada"), acl.SplitRoles("admin@*"), time.Time{})
		Must(0, err)
		Must(full.Sessions.End(ctx, ada.Caller(), bob.Session))
		Must(full.Sessions.Revoke(ctx, ada.Caller(), bob.ID, true))
		Must(0, full.Sessions.SignOut(ctx, ada.Caller()))
	})
}

func TestSuspensionRefusesPeopleAndEndsTheirSessionsForGood(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, replica := t.Context(), s.Replica()
		ada, presented := signIn(t, s, "ada", "admin@*")
		Must(replica.View.Authenticate(ctx, presented))
		Must(0, s.Store.Change(ctx, acl.Operator, func(c *store.Change) error { return store.Suspend(c, "repair") }))
		_, err := replica.Signer.Snapshot(ctx, ada, "void", wire.SnapshotOf([]byte("at once")))
		Refused(t, err, acl.InvalidToken)
		_, _, err = s.Sessions.StartPerson(ctx, personNamed("ada"), ada.Roles, time.Time{})
		Refused(t, err, acl.InvalidToken, "voidkeys resume")

		Must(0, s.Store.Change(ctx, acl.Operator, store.EndSuspension))
		Refused(t, change(t, s, ada), acl.InvalidToken)
		again, _ := signIn(t, s, "ada", "admin@*")
		Must(0, change(t, s, again))
	})
}

func TestLinkIsWorthlessOnceItsMakerIsSignedOut(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ada, _ := signIn(t, s, "ada", "admin@void")
		code, _, err := s.Tokens.CreateLink(t.Context(), ada, "void", token.LinkSpec{TenantID: "acme", Scopes: []acl.Scope{acl.Read}})
		Must(0, err)
		grant := Must(s.Tokens.UseLink(t.Context(), code.Reveal()))
		tenant, _, err := s.Sessions.StartLink(t.Context(), grant)
		Must(0, err)
		if tenant.ExpiresAt.After(ada.Until) {
			t.Errorf("the tenant's session lasts until %v, and its maker's until %v", tenant.ExpiresAt, ada.Until)
		}
		Must(s.Sessions.Revoke(t.Context(), acl.Operator, ada.ID, false))
		Refused(t, change(t, s, tenant.Caller()), acl.InvalidToken)
		_, _, err = s.Sessions.StartLink(t.Context(), grant)
		Refused(t, err, acl.InvalidToken)
	})
}

func TestEndingAPersonsSessionEndsTheLinksMadeInItAndNoOthers(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx := t.Context()
		withLink := func() (person, tenant acl.Caller) {
			person, _ = signIn(t, s, "ada", "admin@void")
			code, _, err := s.Tokens.CreateLink(ctx, person, "void", token.LinkSpec{TenantID: "acme", Scopes: []acl.Scope{acl.Read}})
			Must(0, err)
			started, _, err := s.Sessions.StartLink(ctx, Must(s.Tokens.UseLink(ctx, code.Reveal())))
			Must(0, err)
			return person, started.Caller()
		}
		stolen, thiefs := withLink()
		own, customers := withLink()
		Must(s.Sessions.End(ctx, acl.Operator, stolen.Session))
		Refused(t, change(t, s, thiefs), acl.InvalidToken)
		Must(0, change(t, s, customers))
		Must(0, s.Sessions.SignOut(ctx, own))
		Refused(t, change(t, s, customers), acl.InvalidToken)
	})
}

func TestPersonIsAnIssuerAndASubjectWhateverTheirName(t *testing.T) {
	t.Parallel()
	s, elsewhere := New(t, instance.Config{DataDir: t.TempDir()}), New(t, instance.Config{DataDir: t.TempDir()})
	id := s.Sessions.IDOf(session.Person{Issuer: "a", Subject: "bc", Name: "old"})
	if renamed := s.Sessions.IDOf(session.Person{Issuer: "a", Subject: "bc", Name: "new"}); renamed != id {
		t.Errorf("%s became %s", id, renamed)
	}
	if id == s.Sessions.IDOf(session.Person{Issuer: "ab", Subject: "c", Name: "old"}) || id == elsewhere.Sessions.IDOf(session.Person{Issuer: "a", Subject: "bc"}) {
		t.Errorf("another person, or another store, has %s too", id)
	}
}
