package api

import (
	"net/http"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/wire"
)

const (
	snapshotUsage = `send the snapshot's own bytes, even if they are JSON, with the header 'Content-Type: application/octet-stream', ` +
		`or {"snapshotBytes":"<base64>"} as application/json`
	batchUsage = `send {"snapshots":["<base64>",…]}`
	raiseLimit = "send less, or ask the operator to raise the limit"
)

// wantsReceipt reads the one query parameter that the routes which sign snapshots take.
func (c *call) wantsReceipt() (bool, error) {
	if c.Request().URL.RawQuery == "" {
		return false, nil
	}
	var wanted bool
	c.queryRead = true
	err := c.parseQuery(params{"receipt": &wanted})
	return wanted, err
}

func signSnapshot(c *call) error {
	withReceipt, err := c.wantsReceipt()
	if err != nil {
		return err
	}
	snapshot, err := c.readSnapshot()
	if err != nil {
		return err
	}
	var reply struct {
		wire.Signature
		Receipt string `json:"receipt,omitzero"`
	}
	if withReceipt {
		reply.Signature, reply.Receipt, err = c.backend.Signer.SnapshotWithReceipt(c.ctx(), c.caller, c.project, snapshot)
	} else {
		reply.Signature, err = c.backend.Signer.Snapshot(c.ctx(), c.caller, c.project, snapshot)
	}
	return c.ok(&reply, err)
}

// readSnapshot never guesses the form of the body: a signature over the wrong bytes would fail
// only later, at a receiver.
func (c *call) readSnapshot() (wire.Snapshot, error) {
	limits := &c.api.limits
	switch got := c.mediaType(); got {
	case typeBytes:
		var snapshot wire.Snapshot
		err := c.read(bodyRule{"the snapshot", limits.Snapshot, inPlace, raiseLimit}, func(size int) []byte {
			snapshot = wire.NewSnapshot(size)
			return snapshot.Bytes()
		})
		return snapshot, err
	case typeJSON:
		request := struct {
			Bytes encodedSnapshot `json:"snapshotBytes"`
		}{encodedSnapshot{limit: limits.Snapshot}}
		err := c.readJSON(bodyRule{"the snapshot in base64", limits.snapshotJSON(), withCopy, raiseLimit}, &request, snapshotUsage)
		if err == nil && !request.Bytes.present {
			err = acl.Refuse(acl.InvalidJSON, "snapshotBytes is missing; %s", snapshotUsage)
		}
		return request.Bytes.snapshot, err
	default:
		return wire.Snapshot{}, wrongMediaType(got, snapshotUsage)
	}
}

func signBatch(c *call) error {
	withReceipts, err := c.wantsReceipt()
	if err != nil {
		return err
	}
	request := struct {
		Batch encodedBatch `json:"snapshots"`
	}{encodedBatch{limits: &c.api.limits}}
	if err := c.readJSON(bodyRule{"the batch", c.api.limits.Batch, withCopy, "split it"}, &request, batchUsage); err != nil {
		return err
	}
	if err := c.drawForBatch(len(request.Batch.snapshots), withReceipts); err != nil {
		return err
	}
	var reply struct {
		Signatures []wire.Signature `json:"signatures"`
		Receipts   []string         `json:"receipts,omitzero"`
	}
	if withReceipts {
		reply.Signatures, reply.Receipts, err = c.backend.Signer.BatchWithReceipts(c.ctx(), c.caller, c.project, request.Batch.snapshots)
	} else {
		reply.Signatures, err = c.backend.Signer.Batch(c.ctx(), c.caller, c.project, request.Batch.snapshots)
	}
	return c.ok(&reply, err)
}

// signWebhook takes any content type, since its body has only one form.
func signWebhook(c *call) error {
	body, err := c.readBytes(bodyRule{"the webhook body", c.api.limits.Event, withCopy, raiseLimit})
	if err != nil {
		return err
	}
	signed, err := c.backend.Signer.Webhook(c.ctx(), c.caller, c.project, body)
	if err != nil {
		return err
	}
	headers := make(map[string]string, len(signed))
	for _, h := range signed {
		headers[h.Name] = h.Value
	}
	return c.reply(http.StatusOK, map[string]any{"headers": headers})
}
