package webhook

import (
	"context"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// SecretNotice is how long a receiver gets to learn a new secret, unless the caller says otherwise.
const SecretNotice = 24 * time.Hour

// clockError is how far ahead a caller's "now" may be. A secret that has leaked is replaced without a question.
const clockError = time.Minute

// RotateSecret gives an endpoint a secret that takes over at a time, by default after SecretNotice. given may be empty.
// A time in the past means now. While a new secret has yet to take over, any other time needs replace, since a receiver may hold that secret.
func (w *Webhooks) RotateSecret(ctx context.Context, caller acl.Caller, project, id string, given secret.Value, at time.Time, replace bool) (e endpoint.Endpoint, shared secret.Value, err error) {
	e, err = w.edit(ctx, caller, project, id, func(c *store.Change, e *endpoint.Endpoint) error {
		if err := e.CheckSettableBy(caller); err != nil {
			return err
		}
		shared, err = endpoint.ChooseSecret(given, e.Format)
		if err != nil {
			return err
		}
		switch {
		case at.IsZero():
			at = c.At.Add(SecretNotice).Truncate(time.Second)
		case at.After(c.At.AddDate(1, 0, 0)):
			return acl.Refuse(acl.InvalidRequest, "activatesAt is more than a year away; give an earlier time")
		}
		if len(e.NextSecret) > 0 && e.SecretActivatesAt.After(c.At) {
			due := e.SecretActivatesAt.Format(time.RFC3339)
			if !replace && at.After(c.At.Add(clockError)) {
				return acl.Refuse(acl.Conflict, "a new secret takes over at %s already, and the receiver may have it; wait until then, or ask to replace it", due)
			}
			e.Warning = "the secret that was to take over at " + due + " never will"
		}
		e.Secret, e.NextSecret = e.SecretAt(c.At), w.secrets.Seal(shared, id)
		e.SecretActivatesAt = at.UTC().Truncate(time.Millisecond)
		e.NoteEditor(caller.ID)
		e.WarnOfSecret(shared)
		if !at.After(c.At) { // the old secret may have leaked, so not even a slow clock may use it
			e.Secret, e.NextSecret, e.SecretActivatesAt = e.NextSecret, nil, c.At
		}
		return e.Save(c, "endpoint.secret_rotated", store.Detail{"activatesAt": e.SecretActivatesAt.Format(time.RFC3339)})
	})
	return e, shared, err
}
