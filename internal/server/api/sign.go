package api

import (
	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/ops"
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
	if c.Request.URL.RawQuery == "" {
		return false, nil
	}
	var wanted bool
	c.queryRead = true
	err := c.parseQuery(params{"receipt": &wanted})
	return wanted, err
}

func readSigning(c *call) (in ops.Snapshot, err error) {
	in.WithReceipt, err = c.wantsReceipt()
	if err != nil {
		return in, err
	}
	in.Snapshot, err = c.readSnapshot()
	return in, err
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

func readBatch(c *call) (in ops.Batch, err error) {
	in.WithReceipts, err = c.wantsReceipt()
	if err != nil {
		return in, err
	}
	request := struct {
		Batch encodedBatch `json:"snapshots"`
	}{encodedBatch{limits: &c.api.limits}}
	if err := c.readJSON(bodyRule{"the batch", c.api.limits.Batch, withCopy, "split it"}, &request, batchUsage); err != nil {
		return in, err
	}
	in.Snapshots = request.Batch.snapshots
	return in, c.drawForBatch(len(in.Snapshots), in.WithReceipts)
}

// readWebhook takes any content type, since its body has only one form.
func readWebhook(c *call) ([]byte, error) {
	return c.readBytes(bodyRule{"the webhook body", c.api.limits.Event, withCopy, raiseLimit})
}

func readOlderSignature(c *call) (in ops.OlderSignature, err error) {
	const usage = `send {"snapshotBytes":"<base64>","signature":{"alg":"ed25519","keyId":"…","sig":"…"}}`
	limits := &c.api.limits
	request := struct {
		Bytes     encodedSnapshot `json:"snapshotBytes"`
		Signature *wire.Signature `json:"signature"`
	}{Bytes: encodedSnapshot{limit: limits.Snapshot}}
	if err := c.readJSON(bodyRule{"the snapshot in base64", limits.snapshotJSON(), withCopy, raiseLimit}, &request, usage); err != nil {
		return in, err
	}
	if !request.Bytes.present || request.Signature == nil {
		return in, acl.Refuse(acl.InvalidJSON, "snapshotBytes or signature is missing; %s", usage)
	}
	return ops.OlderSignature{Snapshot: request.Bytes.snapshot, Signature: *request.Signature}, nil
}

func readEvent(c *call) (*event.Event, error) {
	limits := &c.api.limits
	body, err := c.readObject(bodyRule{"the event", limits.Event, withCopy, raiseLimit}, event.Usage)
	if err != nil {
		return nil, err
	}
	return event.Parse(body, event.Limits{Depth: limits.EventDepth, Snapshot: limits.Snapshot})
}
