package instance_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/identity"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/issuertest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	"github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

var acceptLoss = instance.RestoreOptions{AcceptLoss: true, Current: true}

func backupOf(t *testing.T, in *instance.Instance) string {
	t.Helper()
	var out strings.Builder
	if err := in.Backup(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func keyFileOf(s *storetest.Fixture) string {
	return "file:" + filepath.Join(s.Config.DataDir, "wrap.key")
}

// emptyLike returns an empty store of the same kind, with the same wrapping key and clock.
func emptyLike(t *testing.T, s *storetest.Fixture) instance.Config {
	c := s.Config
	c.DataDir, c.KMSKeys = t.TempDir(), []string{keyFileOf(s)}
	if c.DatabaseURL != "" {
		c.DatabaseURL = pgtest.URL(t)
	}
	return c
}

func opened(t *testing.T, c instance.Config) *instance.Instance {
	t.Helper()
	in, err := instance.Open(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = in.Close() })
	return in
}

func latest(t *testing.T, s *storetest.Fixture, name string) project.Published {
	return project.Published{Source: name + ".json", List: storetest.Must(s.Projects.Get(t.Context(), acl.Operator, name)).KeyList(s.Now())}
}

func restoreRefused(t *testing.T, c instance.Config, from io.Reader, opts instance.RestoreOptions, phrase string) {
	t.Helper()
	if _, err := instance.Restore(t.Context(), c, from, opts); err == nil || !strings.Contains(err.Error(), phrase) {
		t.Fatalf("got %v, want a refusal that says %q", err, phrase)
	}
	if _, err := instance.Open(t.Context(), c); !errors.Is(err, db.ErrEmpty) {
		t.Fatalf("after a refused restore, opening the store gives %v", err)
	}
}

func TestRestoreKeepsEveryRowInEitherDatabase(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *storetest.Fixture) {
		storetest.Must(s.Projects.Revoke(t.Context(), acl.Operator, "void", project.Revocation{KeyID: latest(t, s, "void").List.Active, Reason: `'); -- "é😀" \`}))
		s.Token(acl.Operator, "void", acl.Sign)
		saved := backupOf(t, s.Instance)
		// A restore renames the ledger and appends to it, so its rows have a test of their own.
		rowsOf := func(backup string) []string {
			return slices.DeleteFunc(slices.Collect(strings.Lines(backup)), func(line string) bool {
				return strings.HasPrefix(line, `{"table":"ledger`) || strings.HasPrefix(line, `{"table":"key_lists"`)
			})
		}
		rows := rowsOf(saved)
		for _, url := range []string{"", pgtest.URL(t)} {
			c := emptyLike(t, s)
			c.DatabaseURL = url
			result := storetest.Must(instance.Restore(t.Context(), c, strings.NewReader(saved), instance.RestoreOptions{Current: true}))
			again := rowsOf(backupOf(t, opened(t, c)))
			last := len(rows) - 1
			if len(result.Damage) > 0 || !slices.Equal(again[1:last], rows[1:last]) || !strings.Contains(again[last], "store.restored") {
				t.Fatalf("damage %v; restored\n%s\nfrom\n%s", result.Damage, again, rows)
			}
			if serial := fmt.Sprintf(`"serial":%d,`, result.Backup.Serial+1); !strings.Contains(again[0], serial) {
				t.Fatalf("%s lacks %s, so replicas would miss changes", again[0], serial)
			}
		}
	})
}

func TestRestoreKeepsWhatConfinesAToken(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *storetest.Fixture) {
		ctx, issuer, read := t.Context(), issuertest.Start(t), []acl.Scope{acl.Read}
		trust := &identity.Trust{
			Issuer: issuer.URL, Subject: issuertest.Subject, Claims: map[string]string{"/team": `é"\`}, Audience: "keys", JWKS: issuer.JWKS(),
		}
		workload, _, workloadErr := s.Tokens.Create(ctx, acl.Operator, token.Spec{Name: "ci", Scopes: read, OIDC: trust}, "void")
		_, presented, tenantErr := s.Tokens.Create(ctx, acl.Operator, token.Spec{Name: "acme", Scopes: read, TenantID: new("acme"), RateLimit: new(int64(7))}, "void")
		storetest.Must(0, errors.Join(workloadErr, tenantErr))
		c := emptyLike(t, s)
		storetest.Must(instance.Restore(ctx, c, strings.NewReader(backupOf(t, s.Instance)), acceptLoss))
		restored := opened(t, c)

		before := storetest.Must(s.Tokens.List(ctx, acl.Operator, "void", db.Page{}))
		after := storetest.Must(restored.Tokens.List(ctx, acl.Operator, "void", db.Page{}))
		if len(after.Items) != 2 || !reflect.DeepEqual(after, before) {
			t.Errorf("restored %+v from %+v", after, before)
		}
		replica, stop, err := restored.Start(ctx, instance.DefaultRunOptions())
		storetest.Must(0, err)
		defer stop()
		view := replica.View
		if caller := storetest.Must(view.Authenticate(ctx, presented.Reveal())); caller.Tenant != "acme" || caller.RateLimit != 7 {
			t.Errorf("the tenant's token stands for %+v", caller)
		}
		for team, want := range map[string]acl.Code{`é"\`: "", "other": acl.InvalidToken} {
			_, _, err := view.Exchange(ctx, workload.ID, issuer.Sign(issuer.Claims("keys", map[string]any{"team": team}), nil))
			if acl.CodeOf(err) != want {
				t.Errorf("a JWT of team %s got %v", team, err)
			}
		}
	})
}

func TestCutOrAlteredBackupIsRefusedAndLeavesNoStore(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *storetest.Fixture) {
		saved, c := backupOf(t, s.Instance), emptyLike(t, s)
		refused := func(text, phrase string) {
			t.Helper()
			restoreRefused(t, c, strings.NewReader(text), acceptLoss, phrase)
		}
		lines := slices.Collect(strings.Lines(saved))
		for i, line := range lines {
			before, after := strings.Join(lines[:i], ""), strings.Join(lines[i+1:], "")
			refused(before, "backup")
			refused(before+line[:len(line)/2], "backup")
			refused(before+after, "backup")
			refused(before+line+line+after, "the backup")
			flipped := []byte(line)
			flipped[len(line)-12] ^= 1
			refused(before+string(flipped)+after, "the backup")
		}
		refused(strings.Replace(saved, `"serial":`, `"serial":1`, 1), "was altered")
		refused(strings.Replace(saved, `"table":"keys"`, `"table":"no such table"`, 1), "was altered")
		refused(strings.Replace(saved, `"ordinal"`, `"no such column"`, 1), "was altered")
		refused(strings.Replace(saved, `"version":3`, `"version":4`, 1), "upgrade voidkeys")
		refused(strings.Replace(saved, `"schema":`, `"schema":99`, 1), "upgrade voidkeys")
		refused("\x1f\x8b\x08", "gunzip")
		refused(`{"active":null,"keys":[]}`, "not a backup")
		restoreRefused(t, c, io.MultiReader(strings.NewReader(saved[:len(saved)/2]), iotest.ErrReader(errors.New("line down"))), acceptLoss, "line down")

		storetest.Must(instance.Restore(t.Context(), c, strings.NewReader(saved), acceptLoss))
		storetest.Must(instance.Restore(t.Context(), c, strings.NewReader(saved), acceptLoss))
		s.Token(acl.Operator, "void", acl.Sign)
		if _, err := instance.Restore(t.Context(), c, strings.NewReader(backupOf(t, s.Instance)), acceptLoss); err == nil || !strings.Contains(err.Error(), "not empty") {
			t.Fatalf("the restore of another backup gives %v", err)
		}
	})
}

func TestBackupSurvivesBeingCopiedAsText(t *testing.T) {
	t.Parallel()
	s := storetest.New(t, instance.Config{DataDir: t.TempDir()})
	saved := backupOf(t, s.Instance)
	crlf := strings.ReplaceAll(saved, "\n", "\r\n")
	utf16 := storetest.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf))
	for _, text := range []string{"\ufeff" + crlf, saved + "\n\n", strings.TrimSpace(saved), utf16} {
		if _, err := instance.Restore(t.Context(), emptyLike(t, s), strings.NewReader(text), acceptLoss); err != nil {
			t.Errorf("%.20q: %v", text, err)
		}
	}
}

func TestRestoreTakesLaterKeysAndRevocationsFromTheLists(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *storetest.Fixture) {
		ctx := t.Context()
		stale := latest(t, s, "void")
		storetest.Must(s.Projects.Create(ctx, acl.Operator, project.Spec{Name: "news"}))
		storetest.Must(s.Projects.Rotate(ctx, acl.Operator, "void", project.Now))
		saved, c := backupOf(t, s.Instance), emptyLike(t, s)
		s.Advance(time.Minute)
		storetest.Must(s.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: latest(t, s, "void").List.Active, Reason: "stolen"}))
		storetest.Must(s.Projects.Create(ctx, acl.Operator, project.Spec{Name: "later"}))
		void, news := latest(t, s, "void"), latest(t, s, "news")

		for phrase, lists := range map[string][]project.Published{
			"no key list was given for news": {void},
			"--adopt-keys":                   {void, news, latest(t, s, "later")},
		} {
			restoreRefused(t, c, strings.NewReader(saved), instance.RestoreOptions{Lists: lists}, phrase)
		}
		result := storetest.Must(instance.Restore(ctx, c, strings.NewReader(saved), instance.RestoreOptions{Lists: []project.Published{void, stale, news, void}}))
		got := storetest.Must(opened(t, c).Projects.Get(ctx, acl.Operator, "void")).KeyList(s.Now())
		fresh := result.Projects[1].Changes[len(result.Projects[1].Changes)-1].Key
		if len(fresh.Wrapped) == 0 || fresh.ValidFrom.After(s.Now().Add(time.Second)) {
			t.Fatalf("the last change is to %+v, which is no key to sign with", fresh)
		}
		got.Keys = slices.DeleteFunc(got.Keys, func(k wire.Key) bool { return k.ID == fresh.ID })
		got.Active = void.List.Active
		if !bytes.Equal(got.JSON(), void.List.JSON()) || len(result.Damage) > 0 {
			t.Fatalf("restored %s with damage %v, want %s", got.JSON(), result.Damage, void.List.JSON())
		}
	})
}

func TestBackupDoesNotLaunderAnAlteredRow(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *storetest.Fixture) {
		list := latest(t, s, "void")
		s.SQL(`UPDATE keys SET valid_until = valid_until + 1000`, `UPDATE tokens SET name = 'x'`, `UPDATE audit SET actor = 'x' WHERE seq = 2`)
		if damage := s.Damage(t.Context()); len(damage) != 4 { // the three rows, and the chain that one of them breaks
			t.Fatalf("found %v", damage)
		}
		saved, c := backupOf(t, s.Instance), emptyLike(t, s)
		restoreRefused(t, c, strings.NewReader(saved), instance.RestoreOptions{Lists: []project.Published{list}}, "already damaged")
		if result := storetest.Must(instance.Restore(t.Context(), c, strings.NewReader(saved), acceptLoss)); len(result.Damage) != 3 {
			t.Fatalf("found %v", result.Damage)
		}
		_, err := opened(t, c).Projects.Get(t.Context(), acl.Operator, "void")
		storetest.Refused(t, err, acl.IntegrityFailure)
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestBackupIsOneSnapshotAndBlocksNoWriter(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *storetest.Fixture) {
		for range 200 { // enough to fill the write buffer before the audit table is read
			s.Token(acl.Operator, "void", acl.Sign)
		}
		want := slices.Collect(strings.Lines(backupOf(t, s.Instance)))
		var out strings.Builder
		err := s.Backup(t.Context(), writerFunc(func(p []byte) (int, error) {
			if out.Len() == 0 && bytes.Contains(p, []byte(`"table":"audit"`)) {
				t.Error("the first write came too late to show anything")
			}
			s.Token(acl.Operator, "void", acl.Sign)
			return out.Write(p)
		}))
		if got := slices.Collect(strings.Lines(out.String())); err != nil || !slices.Equal(got[1:len(got)-1], want[1:len(want)-1]) {
			t.Fatalf("got %d lines (%v), want the %d from before the writes", len(got), err, len(want))
		}
	})
}

func TestPublicKeysAreReadFromABackupOfEachFormatWithoutItsWrappingKey(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"v1", "v2", "v3"} {
		saved := string(storetest.Must(os.ReadFile(filepath.Join("testdata", format, "backup.jsonl"))))
		p := storetest.Must(instance.UnverifiedInBackup(t.Context(), strings.NewReader(saved), "void"))
		want := 0
		for line := range strings.Lines(saved) {
			if strings.HasPrefix(line, `{"table":"keys"`) && strings.Contains(line, `"project":"void"`) {
				want++
			}
		}
		if got := len(p.Ring.Keys); got != want || want == 0 {
			t.Errorf("%s: read %d keys of %d", format, got, want)
		}
	}
}
