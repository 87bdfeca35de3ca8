package live

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/session"
)

// AuthenticateSession returns whom a session's secret stands for, while the session and any token behind it stand.
func (v *View) AuthenticateSession(ctx context.Context, presented []byte) (acl.Caller, error) {
	s, err := v.sessions.Find(ctx, presented)
	if err != nil {
		return acl.Caller{}, err
	}
	caller := s.Caller()
	if !caller.IsPerson() {
		if _, err := v.AuthenticateID(ctx, caller.ID); err != nil {
			return acl.Caller{}, err
		}
	}
	if err := v.Recheck(ctx, caller); err != nil {
		return acl.Caller{}, err
	}
	return caller, nil
}

// authenticatePerson refuses the sessions of tokens and tenants, which are for the portal alone.
func (v *View) authenticatePerson(ctx context.Context, presented []byte) (acl.Caller, error) {
	caller, err := v.AuthenticateSession(ctx, presented)
	if err == nil && !caller.IsPerson() {
		return acl.Caller{}, session.ErrEnded
	}
	return caller, err
}

// Recheck refuses a caller whose session or token has ended since it was authenticated.
func (v *View) Recheck(ctx context.Context, caller acl.Caller) error {
	if !caller.IsToken() {
		return nil
	}
	if caller.Session != "" {
		if _, err := v.sessions.FindByID(ctx, caller.Session); err != nil || acl.IsPerson(caller.ID) {
			return err
		}
	}
	t, err := v.tokenByID(ctx, caller.ID)
	if err != nil {
		return err
	}
	_, err = t.Caller(v.Now()) // not callerOf, since the operation that fails notes the use
	return err
}
