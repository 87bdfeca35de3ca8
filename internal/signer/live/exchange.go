package live

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/identity"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/host/source"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// Whoever fails an exchange has proved nothing, and is told the same whatever the cause.
var (
	errExchangeRefused = acl.Refuse(acl.InvalidToken, "the JWT is not accepted for this client_id; the server's log has the cause")
	errExchangeLater   = acl.Refuse(acl.Busy, "the JWT cannot be checked now; retry shortly, or see the server's log")
)

// exchanges is what a View keeps to exchange JWTs for access tokens.
type exchanges struct {
	verifier                      *identity.Verifier
	granted, refused, unavailable atomic.Int64
}

// ExchangeCounts is how the exchanges of this process have ended, and how often an issuer's keys could not be fetched.
type ExchangeCounts struct{ Granted, Refused, Unavailable, FailedFetches int64 }

// VerifyWith gives the view what Exchange needs. It is called before any request is served.
func (v *View) VerifyWith(verifier *identity.Verifier) { v.exchanges.verifier = verifier }

// Exchanges counts the calls of Exchange.
func (v *View) Exchanges() ExchangeCounts {
	e := &v.exchanges
	return ExchangeCounts{Granted: e.granted.Load(), Refused: e.refused.Load(), Unavailable: e.unavailable.Load(), FailedFetches: e.verifier.FailedFetches()}
}

// Exchange gives an access token to the holder of a JWT that a token trusts, and says how long it lasts.
func (v *View) Exchange(ctx context.Context, tokenID, jwt string) (secret.Value, time.Duration, error) {
	t, err := v.tokenByID(ctx, tokenID)
	if errors.Is(err, token.ErrUnknown) {
		// The id is not logged: it may be a secret, pasted by mistake.
		return secret.Value{}, 0, v.failExchange(ctx, "", errors.New("no token has the id in client_id"))
	}
	if err != nil {
		return secret.Value{}, 0, v.failExchange(ctx, "", fmt.Errorf("%w: %w", identity.ErrUnavailable, err))
	}
	caller, subject, err := v.identify(ctx, t, jwt)
	if err != nil {
		return secret.Value{}, 0, v.failExchange(ctx, t.ID, err)
	}
	if t.Suspended { // the workload has proved itself, so it may know the cause
		v.exchanges.refused.Add(1)
		return secret.Value{}, 0, token.ErrSuspended
	}
	if !caller.Has(acl.Admin) { // an admin may be on its way to a revocation, which no limit may hold up
		if err := v.CountRequest(caller); err != nil {
			return secret.Value{}, 0, err
		}
	}
	now := v.Now()
	access := t.NewAccess(now)
	access.Workload = subject
	v.exchanges.granted.Add(1)
	v.store.Log().InfoContext(ctx, "token exchanged", "token", t.ID, "issuer", t.OIDC.Issuer, "subject", subject, "until", access.Until,
		store.Origin{Address: source.Address(ctx)}.Attr())
	return v.tokens.SealAccess(access), access.Until.Sub(now), nil
}

func (v *View) identify(ctx context.Context, t *token.Token, jwt string) (caller acl.Caller, subject string, err error) {
	if t.OIDC == nil {
		return caller, "", errors.New("the token has a secret, and trusts no issuer")
	}
	subject, err = v.exchanges.verifier.Verify(ctx, t.OIDC, t.ID, jwt)
	subject = store.OriginText(subject)
	caller, ended := t.Caller(v.Now())
	if ended == nil || errors.Is(ended, token.ErrSuspended) {
		return caller, subject, err
	}
	if err == nil { // a token's id is no secret, so only a good JWT makes this a use
		v.noteEndedUse(ctx, t, subject)
	}
	return caller, "", ended
}

// failExchange counts and logs a failure, and returns what the caller may know of it.
func (v *View) failExchange(ctx context.Context, tokenID string, cause error) error {
	v.refusals.WarnContext(ctx, "token exchange failed", "token", tokenID, "cause", cause, store.Origin{Address: source.Address(ctx)}.Attr())
	if errors.Is(cause, identity.ErrUnavailable) {
		v.exchanges.unavailable.Add(1)
		return errExchangeLater
	}
	v.exchanges.refused.Add(1)
	return errExchangeRefused
}
