package api

import (
	"crypto/ed25519"
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/wire"
)

var (
	contentText  = []string{"text/plain; charset=utf-8"}
	contentBytes = []string{typeBytes}
	// A tile never changes under one name, but a restored ledger has other tiles at the same paths.
	tileCaching = []string{"public, max-age=60"}
)

func getLedger(c *call) error { return c.ok(c.backend.Ledger.Info(c.ctx())) }

func getCheckpoint(c *call) error {
	checkpoint, err := c.backend.Ledger.Checkpoint(c.ctx())
	return c.sendUncached(contentText, checkpoint, err)
}

func getTile(c *call) error {
	if c.Param("level") == "entries" { // only on the public listener, which has no route for them
		return acl.Refuse(acl.NotFound, "entries need a token, so they are on the main listener, not this one")
	}
	tile, err := c.backend.Ledger.Tile(c.ctx(), acl.Caller{}, c.tilePath())
	if err != nil {
		return err
	}
	c.header()["Cache-Control"] = tileCaching
	return c.send(http.StatusOK, contentBytes, tile)
}

func getEntries(c *call) error {
	if err := c.draw(c.api.replies, bundleCost); err != nil {
		return err
	}
	bundle, err := c.backend.Ledger.Tile(c.ctx(), c.caller, c.tilePath())
	return c.sendUncached(contentBytes, bundle, err)
}

func (c *call) tilePath() string { return strings.TrimPrefix(c.Request().URL.Path, "/api/ledger/") }

func getReceipt(c *call) error {
	size := int64(ledger.Latest)
	var witness string
	if err := c.readQuery(params{"size": &size, "witness": &witness}); err != nil {
		return err
	}
	witnessed := c.Request().URL.Query().Has("witness")
	if witnessed && (witness == "" || size != ledger.Latest) {
		return acl.Refuse(acl.InvalidRequest, "witness takes a witness's name, and chooses the tree itself, so it cannot go with size")
	}
	if err := c.requireProject(); err != nil {
		return err
	}
	sig, err := base64.RawURLEncoding.DecodeString(c.Param("sig"))
	if err != nil || len(sig) != ed25519.SignatureSize {
		return acl.Refuse(acl.InvalidRequest, `the path must end with a signature's 64 bytes in unpadded base64url; `+
			`in its "sig", write - for + and _ for /, and drop the =`)
	}
	if witnessed {
		receipt, err := c.backend.Ledger.WitnessedReceipt(c.ctx(), c.project, base64.StdEncoding.EncodeToString(sig), witness)
		return c.sendUncached(contentText, []byte(receipt), err)
	}
	receipt, err := c.backend.Ledger.Receipt(c.ctx(), c.project, base64.StdEncoding.EncodeToString(sig), size)
	return c.sendUncached(contentText, []byte(receipt), err)
}

func recordSignature(c *call) error {
	const usage = `send {"snapshotBytes":"<base64>","signature":{"alg":"ed25519","keyId":"…","sig":"…"}}`
	limits := &c.api.limits
	request := struct {
		Bytes     encodedSnapshot `json:"snapshotBytes"`
		Signature *wire.Signature `json:"signature"`
	}{Bytes: encodedSnapshot{limit: limits.Snapshot}}
	if err := c.readJSON(bodyRule{"the snapshot in base64", limits.snapshotJSON(), withCopy, raiseLimit}, &request, usage); err != nil {
		return err
	}
	if !request.Bytes.present || request.Signature == nil {
		return acl.Refuse(acl.InvalidJSON, "snapshotBytes or signature is missing; %s", usage)
	}
	receipt, err := c.backend.Signer.RecordOlder(c.ctx(), c.caller, c.project, request.Bytes.snapshot, *request.Signature)
	return c.ok(map[string]string{"receipt": receipt}, err)
}

func listSignatures(c *call) error {
	var f ledger.Filter
	page, err := c.readPage(params{"actor": &f.Actor, "keyId": &f.KeyID, "sha256": &f.SHA256, "since": &f.Since, "until": &f.Until})
	if err != nil {
		return err
	}
	if err := c.requireProject(); err != nil {
		return err
	}
	return c.ok(c.backend.Ledger.Signatures(c.ctx(), c.caller, c.project, f, page))
}
