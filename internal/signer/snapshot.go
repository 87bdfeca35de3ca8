package signer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// entrySize is about what one signature adds to the store.
const entrySize = 400

var errEmpty = acl.Refuse(acl.EmptySnapshot, "the snapshot is empty; send the document's bytes")

// Snapshot signs one snapshot.
func (s *Signer) Snapshot(ctx context.Context, caller acl.Caller, project string, snapshot wire.Snapshot) (wire.Signature, error) {
	signatures, err := s.Batch(ctx, caller, project, []wire.Snapshot{snapshot})
	if err != nil {
		return wire.Signature{}, err
	}
	return signatures[0], nil
}

// SnapshotWithReceipt is Snapshot that also returns the receipt of the entry.
func (s *Signer) SnapshotWithReceipt(ctx context.Context, caller acl.Caller, project string, snapshot wire.Snapshot) (wire.Signature, string, error) {
	signatures, receipts, err := s.BatchWithReceipts(ctx, caller, project, []wire.Snapshot{snapshot})
	if err != nil {
		return wire.Signature{}, "", err
	}
	return signatures[0], receipts[0], nil
}

// Batch signs every snapshot with one key, or none of them.
func (s *Signer) Batch(ctx context.Context, caller acl.Caller, project string, snapshots []wire.Snapshot) ([]wire.Signature, error) {
	return s.Sign(ctx, caller, project, snapshots, s.record)
}

// BatchWithReceipts is Batch that also returns the receipts of the entries.
func (s *Signer) BatchWithReceipts(ctx context.Context, caller acl.Caller, project string, snapshots []wire.Snapshot) (signatures []wire.Signature, receipts []string, err error) {
	signatures, err = s.Sign(ctx, caller, project, snapshots, s.recordInto(&receipts, project))
	return signatures, receipts, err
}

func (s *Signer) record(ctx context.Context, made Made) error {
	if len(made.Entries) == 0 {
		return nil
	}
	return s.config.Ledger.Commit(ctx, made.Entries[0])
}

// recordInto is record for a caller who needs the receipts.
func (s *Signer) recordInto(receipts *[]string, project string) func(context.Context, Made) error {
	return func(ctx context.Context, made Made) (err error) {
		if len(made.Entries) == 0 {
			return errLedgerOff(project)
		}
		*receipts, err = s.config.Ledger.CommitWithReceipts(ctx, made.Entries[0])
		return err
	}
}

// Made is signatures that may not leave the process yet.
type Made struct {
	Signatures []wire.Signature
	// Entries is what the ledger must commit first: one request, or none if the project's ledger is off.
	Entries []ledger.Request
}

// Sign is the one way to a snapshot's signature. It returns the signatures once commit has had them recorded.
// If the ledger finds that the key or the token has changed meanwhile, they are dropped, and all begins again.
func (s *Signer) Sign(ctx context.Context, caller acl.Caller, project string, snapshots []wire.Snapshot,
	commit func(context.Context, Made) error,
) ([]wire.Signature, error) {
	return s.sign(ctx, caller, project, snapshots, checkBatch, commit)
}

// sign is Sign for the texts that check lets through.
func (s *Signer) sign(ctx context.Context, caller acl.Caller, project string, snapshots []wire.Snapshot,
	check func([]wire.Snapshot) error, commit func(context.Context, Made) error,
) (_ []wire.Signature, err error) {
	if s.config.Observe != nil {
		defer s.observed(KindSnapshot, project, len(snapshots), time.Now(), &err)
	}
	if err := cmp.Or(caller.May(acl.Sign, project), check(snapshots)); err != nil {
		return nil, err
	}
	if _, err := s.active(ctx, project); err != nil { // this may wait for KMS, which has a time limit of its own
		return nil, err
	}
	var made Made
	err = s.untilFresh(ctx, caller, func(ctx context.Context, checked int64) (err error) {
		made, err = s.make(ctx, caller, project, snapshots, checked)
		if err != nil {
			return err
		}
		return commit(ctx, made)
	})
	if err != nil {
		return nil, err
	}
	return made.Signatures, nil
}

// untilFresh checks the caller and runs an attempt, and does both again for as long as the ledger finds it stale.
// The attempt is given the store's serial from before any check.
func (s *Signer) untilFresh(ctx context.Context, caller acl.Caller, attempt func(ctx context.Context, checked int64) error) error {
	ctx, cancel := context.WithTimeout(ctx, ledger.Patience)
	defer cancel()
	for {
		checked := s.config.Store.Serial()
		if err := s.config.View.Recheck(ctx, caller); err != nil {
			return err
		}
		if err := attempt(ctx, checked); !errors.Is(err, ledger.ErrStale) {
			return err
		}
		if err := s.config.Store.Sync(ctx); err != nil {
			return err
		}
	}
}

func (s *Signer) make(ctx context.Context, caller acl.Caller, project string, snapshots []wire.Snapshot, checked int64) (made Made, err error) {
	key, err := s.active(ctx, project)
	if err != nil {
		return made, err
	}
	if key.mode == keyring.Require {
		if err := s.mayRecord(caller, len(snapshots)); err != nil {
			return made, err
		}
	}
	entries, lines := make([]ledger.Signature, len(snapshots)), make([]slog.Record, len(snapshots))
	for i, snapshot := range snapshots {
		entries[i] = ledger.Signature{Project: project, KeyID: key.id, SHA256: wire.Digest(snapshot.Bytes()), Actor: caller.ID}
		lines[i] = logLine(KindSnapshot, caller, project, key, len(snapshot.Bytes()), entries[i].SHA256)
	}
	if err := s.log(ctx, lines...); err != nil {
		return made, err
	}
	made.Signatures = make([]wire.Signature, len(snapshots))
	for i, snapshot := range snapshots {
		made.Signatures[i] = wire.SignSnapshot(key.id, key.private, snapshot)
		entries[i].Sig = made.Signatures[i].Sig
	}
	if key.mode == keyring.Require {
		made.Entries = []ledger.Request{{Signatures: entries, Checked: checked}}
	}
	return made, nil
}

func (s *Signer) mayRecord(caller acl.Caller, signatures int) error {
	// What the queue signs is for an event that was accepted, and the room that is left is there for that.
	if err := s.config.Ledger.Damage(); err != nil || caller.IsQueue() {
		return err
	}
	return s.config.Store.TakeRoom(caller, int64(signatures)*entrySize)
}

func checkBatch(snapshots []wire.Snapshot) error {
	if len(snapshots) == 0 {
		return acl.Refuse(acl.InvalidRequest, `"snapshots" is missing or empty; send one or more, each in base64`)
	}
	if len(snapshots) == 1 && len(snapshots[0].Bytes()) == 0 {
		return errEmpty
	}
	if len(snapshots) == 1 && wire.IsSeal(snapshots[0].Bytes()) {
		return errSeal("the snapshot")
	}
	for i, snapshot := range snapshots {
		if len(snapshot.Bytes()) == 0 {
			return acl.Refuse(acl.EmptySnapshot, "snapshots[%d] is empty, so nothing was signed; send the document's bytes", i)
		}
		if wire.IsSeal(snapshot.Bytes()) {
			return errSeal(fmt.Sprintf("snapshots[%d]", i))
		}
	}
	return nil
}

func errLedgerOff(project string) error {
	return acl.Refuse(acl.LedgerOff, `project %q records nothing, so there can be no receipt; an admin can set its ledger mode to "require"`, project)
}
