package project_test

import (
	"bytes"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

func TestSignatureMadeJustAsACopyOfTheSameBytesIsWithdrawnStands(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, replica, snapshot := t.Context(), s.Replica(), wire.SnapshotOf([]byte("x"))
		original := Must(replica.Signer.Snapshot(ctx, acl.Operator, "void", snapshot))
		request := revokeActive(t, s, withdrawal()) // of other bytes
		next, _ := ring(t, s, "void").Active(s.Now())
		private := Must(project.Unwrap(ctx, Must(s.Wrappers.Find(ctx, s.WrappedBy)), "void", next))
		copied := ledger.Signature{
			Project: "void", KeyID: next.ID, SHA256: wire.Digest(snapshot.Bytes()), Sig: wire.SignSnapshot(next.ID, private, snapshot).Sig,
			Actor: acl.Operator.ID, CopyOf: original.Sig,
		}
		Must(0, replica.Ledger.Commit(ctx, Unchecked([]ledger.Signature{copied})))

		// The clock is read once the copy has been found, and before its key is revoked.
		var honest wire.Signature
		signOnce := sync.OnceFunc(func() { honest = Must(replica.Signer.Snapshot(ctx, acl.Operator, "void", snapshot)) })
		s.Config.Now = func() time.Time {
			if bytes.Contains(debug.Stack(), []byte("withdrawCopiesBy")) {
				signOnce()
			}
			return s.Now()
		}
		request.Keep = project.Keep{Nothing: true}
		Must(0, Must(s.Open().Projects.Revoke(ctx, acl.Operator, "void", request)).Unkept)
		if honest.Sig != copied.Sig {
			t.Fatal("the caller did not get the copy's signature")
		}
		if standing := Must(s.Ledger.Find(ctx, "void", honest.Sig)).Standing; !standing.Stands() {
			t.Errorf("the honest signature is %s", standing)
		}
	})
}
