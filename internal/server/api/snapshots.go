package api

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// encodedSnapshot is a JSON member that holds a snapshot in base64. It decodes straight into the
// buffer that is signed.
type encodedSnapshot struct {
	limit    int64
	present  bool
	snapshot wire.Snapshot
}

func (e *encodedSnapshot) UnmarshalJSONFrom(dec *jsontext.Decoder) (err error) {
	e.present = true
	e.snapshot, err = decodeSnapshot(dec, e.limit, func() string { return "snapshotBytes" })
	return err
}

// encodedBatch is a JSON array of snapshots in base64. It stops at the first item too many, so a
// body of millions of tiny items costs no more than an allowed one.
type encodedBatch struct {
	limits    *Limits
	snapshots []wire.Snapshot
}

func (b *encodedBatch) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	open, err := dec.ReadToken()
	if err != nil {
		return err
	}
	if open.Kind() != '[' {
		return acl.Refuse(acl.InvalidJSON, "snapshots must be an array; %s", batchUsage)
	}
	name := func() string { return fmt.Sprintf("snapshots[%d]", len(b.snapshots)) }
	for dec.PeekKind() != ']' {
		snapshot, err := decodeSnapshot(dec, b.limits.Snapshot, name)
		if err != nil {
			return err
		}
		if len(b.snapshots) == b.limits.BatchItems {
			return acl.Refuse(acl.TooLarge, "the batch has more than %d snapshots; split it", b.limits.BatchItems)
		}
		b.snapshots = append(b.snapshots, snapshot)
	}
	_, err = dec.ReadToken()
	return err
}

func decodeSnapshot(dec *jsontext.Decoder, limit int64, name func() string) (wire.Snapshot, error) {
	// Another kind is refused unread: checking an object for repeated names costs many times its size.
	// Where the JSON is malformed there is no kind, and ReadValue says why.
	if kind := dec.PeekKind(); kind != '"' && kind != 0 {
		return wire.Snapshot{}, acl.Refuse(acl.InvalidJSON, "%s must be a string that holds the snapshot's bytes in base64", name())
	}
	value, err := dec.ReadValue()
	if err != nil {
		return wire.Snapshot{}, err
	}
	snapshot, err := wire.DecodeSnapshot(value)
	switch n := len(snapshot.Bytes()); {
	case err != nil:
		return wire.Snapshot{}, acl.Refuse(acl.InvalidBase64, "%s %v", name(), err)
	case n == 0:
		return wire.Snapshot{}, acl.Refuse(acl.EmptySnapshot, "%s is empty, and an empty snapshot is never signed; check what produced it", name())
	case int64(n) > limit:
		return wire.Snapshot{}, bodyRule{what: name(), limit: limit, cure: raiseLimit}.tooLarge()
	}
	return snapshot, nil
}
