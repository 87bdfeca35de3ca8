package portal

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ops"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// countWait bounds the count of a key's signatures. The revocation can go ahead without it.
const countWait = 2 * time.Second

// keep reads from when the key is distrusted.
func (c *call) keep() (project.Keep, error) {
	from, err := c.time("from")
	switch {
	case err != nil:
		return project.Keep{}, err
	case c.text("distrust") == "from" && from.IsZero():
		return project.Keep{}, acl.Invalid("from", "give the time from which the key is distrusted")
	case c.text("distrust") == "from":
		return project.Keep{Until: &from}, nil
	case !from.IsZero():
		return project.Keep{}, acl.Invalid("from", "you gave a time, but chose to keep nothing; choose the time, or clear it")
	}
	return project.Keep{Nothing: c.text("distrust") == "always"}, nil
}

// showRevoke has two steps. The first asks from when the key is distrusted, and the second shows what
// that does and asks for confirmation. A pending key has signed nothing, so it needs only the second.
func showRevoke(c *call) error {
	p, err := c.View.Project(c.ctx(), c.project)
	if err != nil {
		return err
	}
	k, found := p.Ring.Find(c.id)
	if !found {
		return acl.Refuse(acl.KeyNotFound, "project %q has no key with this id; Signing keys lists them", c.project)
	}
	key := c.shown(p.Ring, k)
	title, d := "Revoke a key", data{"Key": key, "Version": project.KeyVersion(p.Ring, k, c.View.Now()), "Confirm": key.State == keyring.Pending}
	if key.State == keyring.Revoked {
		title = "Change what a revoked key keeps"
	}
	if !c.form.Has("distrust") || c.form.Has("change") {
		return c.show("revoke", title, d)
	}
	keep, err := c.keep()
	if err == nil {
		ctx, cancel := context.WithTimeout(c.ctx(), countWait)
		defer cancel()
		var result ops.KeyResult
		result, err = ops.RevokeKey.Run(ctx, &c.op, ops.KeyRevocation{KeyID: c.id, DryRun: true}.Keeping(keep))
		d["Preview"] = result.Preview
	}
	if acl.CodeOf(err) == acl.InvalidRequest {
		c.report(acl.InField("from", err))
		return c.show("revoke", title, d)
	}
	d["Confirm"], d["Counted"], d["Keep"] = true, err == nil, keep
	return c.show("revoke", title, d)
}

func revokeKey(c *call) (outcome, error) {
	reason, seen := c.text("reason"), c.text(seenField)
	wasRevoked := strings.HasPrefix(seen, string(keyring.Revoked))
	keep, mistake := c.keep()
	if c.text("confirm") != c.id {
		mistake = acl.All(mistake, acl.Invalid("confirm", "what you typed is not this key's id, so nothing was done; type %s", c.id))
	}
	if mistake != nil && !wasRevoked { // the form asked for a reason, and shows all of its mistakes at once
		mistake = acl.All(mistake, project.CheckReason(reason))
	}
	if mistake != nil {
		return outcome{}, mistake
	}
	result, err := run(c, ops.RevokeKey, ops.KeyRevocation{KeyID: c.id, Reason: reason, Seen: seen, Report: true}.Keeping(keep))
	withdrew := slices.ContainsFunc(result.Changes, func(change project.KeyChange) bool { return change.Kind == keyring.Withdrawn })
	if errors.Is(err, project.ErrKeyMoved) {
		result, _ = run(c, ops.GetKeyReport, ops.None{}) // if this fails, the refusal stands
	}
	key := revokedKey(result.KeyList, c.id)
	// A key that is as the form asks was probably made so by this form, on a first click.
	asAsked := keepsExactly(key, keep)
	if key.RevokedAt.IsZero() || err != nil && wasRevoked && !asAsked {
		return outcome{}, err
	}
	o := outcome{Page: c.in("/keys"), Notice: good("The key is revoked, and %s. Receivers learn that when they next fetch the key list.", keptOf(key))}
	if !withdrew && !wasRevoked && (key.Reason != reason || !asAsked) {
		o.Notice = warn("The key had been revoked already, at %s, so your reason and your choice of what to keep were not recorded; %s.",
			when(key.RevokedAt, c.View.Now()), keptOf(key))
	}
	if result.Unreplaced != "" {
		o.Notice = o.Notice.but("no new key could be made to replace it; check KMS, then rotate")
	}
	o.Notice = o.Notice.but(result.Unkept)
	return o, nil
}

// revokedKey returns the zero key unless the list has this one as revoked.
func revokedKey(list wire.KeyList, id string) wire.Key {
	for _, key := range list.Revoked {
		if key.ID == id {
			return key
		}
	}
	return wire.Key{}
}

func keepsExactly(key wire.Key, keep project.Keep) bool {
	if key.Kept == nil || keep.Until == nil {
		return key.Kept == nil && keep.Until == nil
	}
	return key.Kept.Until.Equal(*keep.Until)
}

func keptOf(key wire.Key) string {
	if key.Kept == nil {
		return "none of its signatures is kept"
	}
	return "its signatures until " + key.Kept.Until.UTC().Format(time.DateTime) + " UTC are kept"
}
