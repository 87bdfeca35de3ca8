package portal

import (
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

// keep reads from when the key is distrusted.
func (c *call) keep() (project.Keep, error) {
	from, err := c.time("from")
	switch {
	case err != nil:
		return project.Keep{}, err
	case c.text("distrust") == "from" && from.IsZero():
		return project.Keep{}, acl.Invalid("from", "give the time from which the key is distrusted")
	case c.text("distrust") == "from":
		return project.Keep{Until: new(from.Add(-time.Millisecond))}, nil // so that a forgery's own time voids it
	case !from.IsZero():
		return project.Keep{}, acl.Invalid("from", "you gave a time, but chose another answer; choose the time, or clear it")
	}
	return project.Keep{Nothing: c.text("distrust") == "always", All: c.text("distrust") == "now"}, nil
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
		d["Preview"], err = c.previewKey(keep)
	}
	if acl.CodeOf(err) == acl.InvalidRequest {
		c.report(acl.InField("from", err))
		return c.show("revoke", title, d)
	}
	d["Confirm"], d["Keep"] = true, keep
	d["From"], _ = c.time("from") // keep has checked it
	return c.show("revoke", title, d)
}

// previewKey returns nil with an error.
func (c *call) previewKey(keep project.Keep) (*project.Preview, error) {
	result, err := preview(c, ops.RevokeKey, ops.KeyRevocation{KeyID: c.id, DryRun: true}.Keeping(keep))
	if err != nil {
		return nil, err
	}
	return result.Preview, nil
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
		c.form.Del("confirm")                            // the form comes back to be read, and confirmed, anew
		result, _ = run(c, ops.GetKeyReport, ops.None{}) // if this fails, the refusal stands
	}
	key := revokedKey(result.KeyList, c.id)
	// A key that is as the form asks was probably made so by this form, on a first click.
	tree := c.keptTree(key)
	asAsked := keepsExactly(key, tree, keep)
	if key.RevokedAt.IsZero() || err != nil && wasRevoked && !asAsked {
		return outcome{}, err
	}
	counted, _ := c.previewKey(project.Keep{}) // the key is revoked, with or without a count
	o := outcome{Page: c.in("/keys"), Notice: good("The key is revoked, and %s. Receivers learn that when they next fetch the key list.", keptOf(tree, counted))}
	if key.RevokedAt.Before(key.ValidFrom) {
		o.Notice = good("The key is revoked, and will never sign.")
	}
	if !withdrew && !wasRevoked && (key.Reason != reason || !asAsked) {
		o.Notice = warn("The key had been revoked already, at %s, so your reason and your choice of what to keep were not recorded; %s.",
			when(key.RevokedAt, c.View.Now()), keptOf(tree, counted))
	}
	if counted != nil && tree != nil {
		o.Notice = o.Notice.but(lossOf(counted.Doubts))
	}
	if result.Unreplaced != "" {
		o.Notice = o.Notice.but(unreplaced)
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

// keptTree returns the tree that a key keeps, or nil. The store is asked first, since a key list does not date a later tree.
func (c *call) keptTree(listed wire.Key) *wire.Kept {
	p, err := c.Projects.Get(c.ctx(), c.caller, c.project)
	if key, found := p.Ring.Find(listed.ID); err == nil && found {
		return key.Tree()
	}
	return keyring.KeepingOf(listed).Tree()
}

func keepsExactly(key wire.Key, tree *wire.Kept, keep project.Keep) bool {
	switch {
	case tree == nil:
		return keep.Until == nil && !keep.All
	case keep.All:
		return !tree.Until.Before(key.RevokedAt)
	}
	return keep.Until != nil && tree.Until.Equal(*keep.Until)
}

// keptOf claims no more than the ledger has. counted may be nil.
func keptOf(tree *wire.Kept, counted *project.Preview) string {
	switch {
	case tree == nil:
		return "none of its signatures is kept"
	case counted == nil:
		return "it keeps only what the ledger recorded until " + exact(tree.Until)
	case counted.KeptSignatures == 0:
		return "none of its signatures is kept, since the ledger has none to keep until " + exact(tree.Until)
	}
	return "it keeps " + count(counted.KeptSignatures, "signature", "signatures") + " that the ledger recorded until " + exact(tree.Until)
}
