package signer_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/server/api"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

const content = "confidential document"

var snapshot = wire.SnapshotOf([]byte(content))

// signAt moves the clock, lets the replica hear from the database and the wrapper, and signs.
func signAt(t *testing.T, s *Fixture, replica api.Backend, at time.Time) (wire.Signature, error) {
	t.Helper()
	s.Advance(at.Sub(s.Now()))
	if err := replica.Store.Sync(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := replica.Signer.Check(t.Context()); err != nil {
		t.Fatal(err)
	}
	return replica.Signer.Snapshot(t.Context(), acl.Operator, "void", snapshot)
}

func TestEachKeySignsInsideItsWindowAndNoneOutside(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		keys := Must(s.Projects.Rotate(t.Context(), acl.Operator, "void", project.WithNotice)).Project.Ring.Keys
		replica := s.Replica()
		for _, key := range keys {
			for _, at := range []time.Time{key.ValidFrom, key.ValidUntil.Add(-time.Minute)} {
				sig := Must(signAt(t, s, replica, at))
				raw := Must(base64.StdEncoding.DecodeString(sig.Sig))
				if sig.KeyID != key.ID || !ed25519.Verify(key.Public, []byte("void-snapshot-v1\x00"+content), raw) {
					t.Errorf("at %s: %+v, want a signature by %s", at, sig, key.ID)
				}
			}
		}
		for _, at := range []time.Time{keys[1].ValidUntil, keys[0].ValidFrom.Add(-time.Minute)} {
			_, err := signAt(t, s, replica, at)
			Refused(t, err, acl.NoActiveKey)
		}
	})
}

func TestRevokedKeyNeverSignsAfterTheRevocationReturns(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		replica := s.Replica()
		stolen := Must(signAt(t, s, replica, s.Now())).KeyID
		Must(replica.Projects.Revoke(t.Context(), acl.Operator, "void", project.Revocation{KeyID: stolen, Reason: "stolen"}))
		if sig := Must(replica.Signer.Snapshot(t.Context(), acl.Operator, "void", snapshot)); sig.KeyID == stolen {
			t.Fatal("the revoked key signed")
		}
	})
}

func TestLogHasEverySignatureButNoContentAndNoRefusal(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		producer, _ := s.Token(acl.Operator, "void", acl.Sign)
		signer := s.Replica().Signer
		_, err := signer.Batch(t.Context(), producer, "void", []wire.Snapshot{snapshot, {}})
		Refused(t, err, acl.EmptySnapshot, "snapshots[1]")
		_, err = signer.Webhook(t.Context(), producer, "void", []byte(content))
		Refused(t, err, acl.MissingScope)
		_, err = signer.Snapshot(t.Context(), producer, "other", snapshot)
		Refused(t, err, acl.WrongProject)

		sigs := Must(signer.Batch(t.Context(), producer, "void", []wire.Snapshot{snapshot, snapshot}))
		line := fmt.Sprintf(`"token":%q,"project":"void","keyId":%q,"size":%d,"sha256":"%x"`,
			producer.ID, sigs[0].KeyID, len(content), sha256.Sum256([]byte(content)))
		if log := s.Log(); strings.Count(log, line) != 2 || strings.Count(log, `"signed `) != 2 || strings.Contains(log, content) {
			t.Error(log)
		}
	})
}
