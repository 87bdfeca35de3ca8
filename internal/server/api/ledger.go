package api

import (
	"crypto/ed25519"
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ops"
)

var (
	contentText  = []string{"text/plain; charset=utf-8"}
	contentBytes = []string{typeBytes}
	// A tile never changes under one name, but a restored ledger has other tiles at the same paths.
	tileCaching = []string{"public, max-age=60"}
)

func getTile(c *call) error {
	if c.Param("level") == "entries" { // only on the public listener, which has no route for them
		return acl.Refuse(acl.NotFound, "entries need a token, so they are on the main listener, not this one")
	}
	tile, err := c.Ledger.Tile(c.ctx(), acl.Caller{}, c.tilePath())
	if err != nil {
		return err
	}
	c.header()["Cache-Control"] = tileCaching
	return c.send(http.StatusOK, contentBytes, tile)
}

func readTile(c *call) (ops.Tile, error) {
	return ops.Tile{Path: strings.TrimPrefix(c.tilePath(), "tile/entries/")}, c.draw(c.api.replies, bundleCost)
}

func (c *call) tilePath() string { return strings.TrimPrefix(c.Request.URL.Path, "/api/ledger/") }

func getReceipt(c *call) error {
	size := int64(ledger.Latest)
	var witness string
	if err := c.readQuery(params{"size": &size, "witness": &witness}); err != nil {
		return err
	}
	witnessed := c.Request.URL.Query().Has("witness")
	if witnessed && (witness == "" || size != ledger.Latest) {
		return acl.Refuse(acl.InvalidRequest, "witness takes a witness's name, and chooses the tree itself, so it cannot go with size")
	}
	if err := c.RequireProject(c.ctx()); err != nil {
		return err
	}
	sig, err := base64.RawURLEncoding.DecodeString(c.Param("sig"))
	if err != nil || len(sig) != ed25519.SignatureSize {
		return acl.Refuse(acl.InvalidRequest, `the path must end with a signature's 64 bytes in unpadded base64url; `+
			`in its "sig", write - for + and _ for /, and drop the =`)
	}
	if witnessed {
		receipt, err := c.Ledger.WitnessedReceipt(c.ctx(), c.Project, base64.StdEncoding.EncodeToString(sig), witness)
		return c.sendUncached(contentText, []byte(receipt), err)
	}
	receipt, err := c.Ledger.Receipt(c.ctx(), c.Project, base64.StdEncoding.EncodeToString(sig), size)
	return c.sendUncached(contentText, []byte(receipt), err)
}
