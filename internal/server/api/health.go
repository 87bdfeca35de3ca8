package api

import (
	"net/http"
	"slices"

	"github.com/voidkeys/voidkeys"
	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/signer/live"
)

var (
	healthy     = map[string]string{"status": "ok"}
	errDraining = acl.Refuse(acl.NotReady, "this server is shutting down; use another")
)

func getHealth(c *call) error { return c.reply(http.StatusOK, healthy) }

// getReady ignores signing, so that the kill switch does not take the key list down.
func getReady(c *call) error {
	stale := c.Request.URL.Query()["stale"]
	switch {
	case len(stale) > 0 && !slices.Equal(stale, []string{"ok"}):
		return acl.Refuse(acl.InvalidRequest, "stale can only be ok, as in /readyz?stale=ok")
	case c.api.draining.Load():
		return errDraining
	case c.Backend == nil:
		return errStarting
	}
	if err := c.View.MayPublish(); err != nil {
		return err
	}
	ready := healthy
	if footing := c.View.Footing(); footing != live.Sound {
		ready = map[string]string{"status": "ok", "footing": string(footing)}
	}
	if len(stale) > 0 {
		return c.ok(ready, c.View.HasList())
	}
	return c.ok(ready, c.View.Ready())
}

func getSpec(c *call) error {
	return c.send(http.StatusOK, []string{"application/yaml"}, voidkeys.OpenAPI)
}
