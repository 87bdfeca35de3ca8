package signer

import (
	"context"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// Seal signs and records the seal of an archive, and gives its receipt if that is wanted.
// It is the only way to a signature of text that begins with [wire.SealLine].
func (s *Signer) Seal(ctx context.Context, caller acl.Caller, project string, seal wire.Snapshot, withReceipt bool) (wire.Signature, string, error) {
	commit, receipts := s.record, []string{""}
	if withReceipt {
		commit = s.recordInto(&receipts, project)
	}
	signatures, err := s.sign(ctx, caller, project, []wire.Snapshot{seal}, checkSeal, commit)
	if err != nil {
		return wire.Signature{}, "", err
	}
	return signatures[0], receipts[0], nil
}

func checkSeal(texts []wire.Snapshot) error {
	if !wire.IsSeal(texts[0].Bytes()) {
		return acl.Refuse(acl.InvalidRequest, `a seal begins with the line %s, and this does not; sign anything else as a snapshot`, strings.TrimSpace(wire.SealLine))
	}
	return nil
}

// errSeal does not name the route for seals: a producer that meets it has been handed someone else's text.
func errSeal(what string) error {
	return acl.Refuse(acl.SealAsSnapshot, `%s begins with the line %s, so its signature would pass for the seal of an archive; `+
		`nothing was signed or recorded, so find out where it came from`, what, strings.TrimSpace(wire.SealLine))
}
