package project

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/store"
)

// SaveRing stores a ring as it is, for states that take a long history to reach.
func SaveRing(ctx context.Context, ps *Projects, p Project, ring keyring.Ring) (saved Project, err error) {
	err = ps.store.Change(ctx, acl.Operator, func(c *store.Change) error {
		saved, err = save(c, p, ring)
		return err
	})
	return saved, err
}
