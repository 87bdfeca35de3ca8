package portal

import (
	"slices"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ops"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/wire"
)

const (
	keysOnPage       = 10
	exceptionsOnPage = 20
)

// shownKey is a key without its private half.
type shownKey struct {
	wire.Key
	State   keyring.State
	Keeping keyring.Keeping
	index   int64
}

func (c *call) shown(ring keyring.Ring, k keyring.Key) shownKey {
	return shownKey{Key: project.PublicKey(k), State: ring.State(k, c.View.Now()), Keeping: k.Keeping}
}

// Withdrawn returns the exceptions that the page names.
func (k shownKey) Withdrawn() []wire.Exception {
	return k.Keeping.Except[:min(len(k.Keeping.Except), exceptionsOnPage)]
}

// MoreWithdrawn counts the rest.
func (k shownKey) MoreWithdrawn() int64 { return int64(len(k.Keeping.Except) - len(k.Withdrawn())) }

func showKeys(c *call) error {
	p, err := c.View.Project(c.ctx(), c.project)
	if err != nil {
		return err
	}
	page := c.cursor()
	page.Limit = keysOnPage
	keys, err := db.Paginate(page, func(k shownKey) int64 { return k.index }, func(before int64, limit int) (keys []shownKey, _ error) {
		for i := min(max(before, 0), int64(len(p.Ring.Keys))) - 1; i >= 0 && len(keys) < limit; i-- {
			k := c.shown(p.Ring, p.Ring.Keys[i])
			k.index = i
			keys = append(keys, k)
		}
		return keys, nil
	})
	if err != nil {
		return err
	}
	now := c.View.Now()
	pending, _ := p.Ring.Pending(now)
	return c.show("keys", "Signing keys", data{
		"Summary": p.Summary(now), "Pending": pending.ID, "Overdue": p.Ring.Overdue(now), "Damaged": p.Fault != nil,
		"List": keys, "Timeline": newTimeline(keys.Items, now),
	})
}

func showRotate(c *call) error {
	p, err := c.View.Project(c.ctx(), c.project)
	if err != nil {
		return err
	}
	return c.show("rotate", "Rotate the signing key", data{"Summary": p.Summary(c.View.Now())})
}

func rotateKey(c *call) (outcome, error) {
	mode := project.Mode(c.text("mode"))
	if mode != project.WithNotice && mode != project.Now {
		return outcome{}, acl.Invalid("mode", "choose when the new key starts to sign")
	}
	result, err := run(c, ops.RotateKeys, ops.Rotation{Now: mode == project.Now, Report: true})
	o, keys := outcome{Page: c.in("/keys")}, result.KeyList.Keys
	next := slices.IndexFunc(keys, func(k wire.Key) bool { return result.States[k.ID] == keyring.Pending })
	switch {
	case len(result.Changes) == 0:
		o.Notice = warn("Nothing changed: the next key is already due to start at least as soon.")
	case next >= 0 && mode == project.WithNotice:
		o.Notice = good("The rotation is scheduled. %s is published, and starts to sign at %s.", keys[next].ID, when(keys[next].ValidFrom, c.View.Now()))
	default:
		o.Notice = good("The rotation is done. %s signs from now on.", result.KeyList.Active)
	}
	return o, err
}
