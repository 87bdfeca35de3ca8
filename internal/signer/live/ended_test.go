package live_test

import (
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func (w *workload) revoke(id string) {
	Must(w.Tokens.Revoke(w.t.Context(), acl.Operator, id, false))
	bintest.Eventually(w.t, "the revocation", func() bool { return w.view.Recheck(w.t.Context(), acl.Caller{ID: id}) != nil })
}

func (w *workload) wantLines(message string, want int) {
	w.t.Helper()
	if got := strings.Count(w.Log(), message); got != want {
		w.t.Errorf("%d lines say %q, want %d", got, message, want)
	}
}

func TestEveryUseOfARevokedTokenIsCountedAndAFewAreLogged(t *testing.T) {
	w := onSQLite(t)
	w.Freeze()
	access := Must(w.exchange(w.id, w.issuer.JWT(w.id)))
	leaked, secret := w.Token(acl.Operator, "void", acl.Sign)
	w.revoke(leaked.ID)
	w.revoke(w.id)
	for range 20 {
		_, err := w.view.Authenticate(t.Context(), secret)
		Refused(t, err, acl.InvalidToken, "revoked")
	}
	w.wantLines("a revoked token was used", 10)

	// One token's flood hides no other's use, and a token's id alone raises no alarm.
	_, err := w.view.Authenticate(t.Context(), access)
	Refused(t, err, acl.InvalidToken, "revoked")
	for _, jwt := range []string{w.issuer.JWT(w.id), w.issuer.JWT("another audience")} {
		_, err = w.exchange(w.id, jwt)
		Refused(t, err, acl.InvalidToken, "not accepted")
	}
	w.wantLines("a revoked token was used", 12)
	w.Advance(10 * time.Second)
	_, _ = w.view.Authenticate(t.Context(), secret)
	w.wantLines(`"skipped":10`, 1)
	if revoked, expired := w.view.EndedUses(); revoked != 23 || expired != 0 {
		t.Errorf("%d revoked and %d expired", revoked, expired)
	}
	if strings.Contains(w.Log(), string(secret)) || strings.Contains(w.Log(), string(access)) {
		t.Error("the log has a secret")
	}
}

func TestUseOfAnExpiredTokenIsCountedApart(t *testing.T) {
	w := onSQLite(t)
	access := Must(w.exchange(w.id, w.issuer.JWT(w.id)))
	spec := token.Spec{Name: "brief", Scopes: []acl.Scope{acl.Sign}, ExpiresAt: w.Now().Add(time.Minute)}
	_, secret, err := w.Tokens.Create(t.Context(), acl.Operator, spec, "void")
	Must(0, err)
	w.Advance(time.Hour)
	for _, presented := range [][]byte{secret.Reveal(), access, []byte("vk_unknown")} {
		_, err := w.view.Authenticate(t.Context(), presented)
		Refused(t, err, acl.InvalidToken)
	}
	w.wantLines("an expired token was used", 2)
	if revoked, expired := w.view.EndedUses(); revoked != 0 || expired != 2 {
		t.Errorf("%d revoked and %d expired", revoked, expired)
	}
}
