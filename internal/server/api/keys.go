package api

import (
	"github.com/voidkeys/voidkeys/internal/signer/live"
)

func getKeys(c *call) error {
	published, err := c.published()
	if err != nil {
		return err
	}
	return c.sendCached(published.Keys, published.CacheControl)
}

func getJWKS(c *call) error {
	published, err := c.published()
	if err != nil {
		return err
	}
	return c.sendCached(published.JWKS, published.CacheControl)
}

func (c *call) published() (*live.Published, error) {
	if err := c.View.MayPublish(); err != nil {
		return nil, err
	}
	p, err := c.View.Project(c.ctx(), c.Project)
	if err != nil {
		return nil, err
	}
	return p.Published(c.View.Now()), nil
}
