package manifest

import (
	"context"
	"errors"
	"slices"

	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// The faults of a file that is not signed again.
var (
	ErrWithdrawn      = errors.New("these bytes have been withdrawn, and are never signed again")
	ErrTokenWithdrawn = errors.New("its signature is void, and may be one of a token that has been withdrawn")
)

func withdrawnHashes(revoked []wire.Key) map[string]error {
	barred := map[string]error{}
	for _, key := range revoked {
		for _, exception := range key.Tree().Except {
			if exception.SHA256 != "" {
				barred[exception.SHA256] = ErrWithdrawn
			}
		}
	}
	return barred
}

// checkSignatures marks the lines after the seal that can be used, and the current ones that are to be replaced.
func (s *signing) checkSignatures(ctx context.Context, sealed bool) error {
	if len(s.tail) > 0 {
		err := s.check(ctx, s.Verifier, s.tail, func(r row, fault error) {
			s.barIfWithdrawn(r, fault)
			if fault == nil && r.isSigned() && (r.Receipt != "" || !s.Receipts) {
				s.tail[keyOf(r.path)].good = true
			}
		})
		if err != nil {
			return err
		}
	}
	if !s.Renew {
		return nil
	}
	return s.check(ctx, s.Verifier, s.current, func(r row, fault error) {
		s.barIfWithdrawn(r, fault)
		_, refused := errors.AsType[*receiver.Error](fault)
		switch {
		case refusedAs(fault, receiver.CodeRevokedKey), refused && sealed:
			s.current[keyOf(r.path)].refused = true
		case refused: // With no seal, the signature is all that shows that the line was not edited to fit the file.
			s.fail(&s.outcome, r.path, fault)
		}
	})
}

// barIfWithdrawn errs on the safe side: it bars any void signature of a key that a withdrawn token has used.
func (s *signing) barIfWithdrawn(r row, fault error) {
	if s.SignAgain || !refusedAs(fault, receiver.CodeRevokedKey) || s.barred[r.SHA256] != nil {
		return
	}
	byToken := func(e wire.Exception) bool { return e.SHA256 == "" }
	for _, key := range s.Revoked {
		if key.ID == r.Signature.KeyID && slices.ContainsFunc(key.Tree().Except, byToken) {
			s.barred[r.SHA256] = ErrTokenWithdrawn
		}
	}
}
