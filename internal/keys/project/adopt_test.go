package project_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

func seedOf(id string) []byte { return bytes.Repeat([]byte(id), ed25519.SeedSize) }

// listed returns a key whose window is given in days from now.
func listed(id string, from, until int) wire.Key {
	now := time.Now().UTC().Truncate(time.Second)
	public := ed25519.NewKeyFromSeed(seedOf(id)).Public().(ed25519.PublicKey)
	return wire.Key{ID: id, Public: public, ValidFrom: now.AddDate(0, 0, from), ValidUntil: now.AddDate(0, 0, until)}
}

func TestPrivateKeyIsReadHoweverItWasSaved(t *testing.T) {
	seed := seedOf("\n") // the DER ends in what looks like white space
	der := Must(x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(seed)))
	text, encoded := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})), base64.StdEncoding.EncodeToString(der)
	for name, saved := range map[string]string{
		"DER": string(der), "DER and a newline": string(der) + "\n", "wrapped base64": encoded[:40] + "\r\n" + encoded[40:] + "\r\n",
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), "indented": "key: |\n  " + strings.ReplaceAll(text, "\n", "\n  "),
		"CR":               strings.ReplaceAll(text, "\n", "\r"),
		"UTF-16":           "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00",
		"after its public": string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: []byte("public")})) + text,
	} {
		if got, err := project.ParsePrivateKey([]byte(saved)); err != nil || !bytes.Equal(got.Reveal(), seed) {
			t.Errorf("%s: wrong seed (%v)", name, err)
		}
	}
	for _, damaged := range []string{"", text + text, text[:60], string(der[:47]), string(seed)} {
		if _, err := project.ParsePrivateKey([]byte(damaged)); err == nil {
			t.Errorf("%q was taken for one key", damaged)
		}
	}
}

func TestOnlyTheKeyThatSignsNowIsAdoptedUnlessAnotherIsNamed(t *testing.T) {
	keys := []wire.Key{listed("e", -90, -60), listed("a", -60, 60), listed("b", -10, 90), listed("p", 90, 400)}
	for _, tc := range []struct{ active, private, id, refusal string }{
		{"b", "b", "", ""}, {"", "b", "", ""}, {"a", "a", "", ""}, {"b", "a", "a", ""},
		{"b", "a", "", "b signs now"}, {"", "a", "", "b signs now"}, {"b", "a", "b", "not of b"}, {"b", "x", "", "matches no key"},
		{"b", "b", "typo", "names no key"}, {"e", "e", "", "--accept-loss"}, {"b", "p", "p", "does not start"},
	} {
		adoption := &project.Adoption{List: wire.NewKeyList(tc.active, keys), Seed: secret.New(seedOf(tc.private)), KeyID: tc.id}
		err := project.Spec{Name: "news", Adopt: adoption}.Check(time.Now())
		if (err == nil) != (tc.refusal == "") || err != nil && !strings.Contains(err.Error(), tc.refusal) {
			t.Errorf("%+v: got %v", tc, err)
		}
	}
}

func TestAdoptedKeyHandsOverToOurOwnSuccessorWithNotice(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		list := wire.NewKeyList("a", []wire.Key{listed("a", -60, 60), listed("b", -10, 400), listed("p", 50, 400)})
		spec := project.Spec{Name: "news", Adopt: &project.Adoption{List: list, Seed: secret.New(seedOf("a"))}}
		Must(s.Projects.Create(t.Context(), acl.Operator, spec))
		if got := Must(s.Projects.Get(t.Context(), acl.Operator, "news")).KeyList(s.Now()); !bytes.Equal(got.JSON(), list.JSON()) {
			t.Errorf("published %s, want %s", got.JSON(), list.JSON())
		}
		if got, want := actions(t, s, 3), []string{"key.adopted a", "key.imported b", "key.imported p"}; !slices.Equal(got, want) {
			t.Errorf("recorded %v, want %v", got, want)
		}
		spec.Name = "again"
		_, err := s.Projects.Create(t.Context(), acl.Operator, spec)
		Refused(t, err, acl.ProjectExists, `belongs to project "news"`)

		s.Advance(31 * day)
		Must(s.Projects.RotateAllDue(t.Context(), acl.System))
		r, end := ring(t, s, "news"), list.Keys[0].ValidUntil
		last, _ := r.Active(end.Add(-time.Second))
		if next, _ := r.Active(end); last.ID != "a" || !strings.HasPrefix(next.ID, "news-") || next.Unannounced {
			t.Errorf("%s hands over to %+v", last.ID, next)
		}
	})
}

func TestExtendingTheActiveKeyIsNotRecordedAsARotation(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		// The list leaves a gap before the pending key, which the due check closes.
		Must(s.Projects.Rotate(t.Context(), acl.Operator, "void", project.WithNotice))
		p := Must(s.Projects.Get(t.Context(), acl.Operator, "void"))
		gapped := p.Ring
		gapped.Keys = slices.Clone(gapped.Keys)
		gapped.Keys[0].ValidUntil = gapped.Keys[0].ValidUntil.Add(-time.Hour)
		Must(project.SaveRing(t.Context(), s.Projects, p, gapped))

		result := Must(s.Projects.Rotate(t.Context(), acl.Operator, "void", project.IfDue))
		if got := actions(t, s, 1)[0]; len(result.Changes) != 1 || result.Changes[0].Kind != keyring.Rescheduled || got != "key.rescheduled "+gapped.Keys[0].ID {
			t.Errorf("changed %+v, and recorded %s last", result.Changes, got)
		}
	})
}

func TestHostAheadOfPostgreSQLMayRevokeButNotRotate(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Config.SimulatedClock = false
		host := s.Open()
		Must(host.Projects.Rotate(t.Context(), acl.Operator, "void", project.WithNotice))
		before := ring(t, s, "void")

		s.Advance(800 * day)
		_, err := host.Projects.RotateAllDue(t.Context(), acl.System)
		if s.Config.DatabaseURL == "" { // SQLite has no clock of its own
			Must(0, err)
			return
		}
		Refused(t, err, acl.StoreUnavailable, "clock", "ahead")
		if after := ring(t, s, "void"); len(after.Keys) != 2 || len(after.Keys[0].Wrapped) == 0 {
			t.Errorf("the ring changed: %+v", after.Keys)
		}
		Must(host.Projects.Revoke(t.Context(), acl.Operator, "void", project.Revocation{KeyID: before.Keys[0].ID, Reason: "stolen"}))
	})
}

func TestRevokedKeyIsNotTrustedUnderAnotherID(t *testing.T) {
	for _, id := range []string{"a", "earlier"} {
		t.Run(id, func(t *testing.T) {
			Each(t, func(t *testing.T, s *Fixture) {
				twin := listed("a", -90, -60)
				twin.ID = "earlier"
				list := wire.NewKeyList("a", []wire.Key{listed("o", -120, -90), twin, listed("a", -60, 60)})
				Must(s.Projects.Create(t.Context(), acl.Operator,
					project.Spec{Name: "news", Adopt: &project.Adoption{List: list, Seed: secret.New(seedOf("a"))}}))
				got := Must(s.Projects.Revoke(t.Context(), acl.Operator, "news", project.Revocation{KeyID: id, Reason: "stolen"})).Project.KeyList(s.Now())
				if len(got.Revoked) != 2 || len(got.Keys) != 2 || got.Keys[1].ID != "o" || !strings.HasPrefix(got.Active, "news-") {
					t.Errorf("published %s", got.JSON())
				}
			})
		})
	}
}
