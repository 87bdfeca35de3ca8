package evidence

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/voidkeys/voidkeys/internal/archive/manifest"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// snapshot is all that memory holds of one.
type snapshot struct {
	digest     Digest
	name       string               // of its first file, or "" if only the evidence has it
	signatures []receiver.Signature // that this run came upon
	bare       bool                 // it was given with no signature
}

func (s *snapshot) add(signature receiver.Signature) {
	if !slices.Contains(s.signatures, signature) {
		s.signatures = append(s.signatures, signature)
	}
}

// collection is the snapshots that a file is to cover.
type collection struct {
	inOrder  []*snapshot // as they came, which is near enough to the ledger's order for its reading to be quick
	byDigest map[Digest]*snapshot
}

func (c *collection) of(digest Digest) *snapshot {
	s := c.byDigest[digest]
	if s == nil {
		s = &snapshot{digest: digest}
		c.byDigest[digest] = s
		c.inOrder = append(c.inOrder, s)
	}
	return s
}

// sigs gives the "sig" of every signature for which a receipt may be wanted.
func (u *update) sigs() iter.Seq[string] {
	return func(yield func(string) bool) {
		for held := range u.held.All() {
			if !yield(held.Signature.Sig) {
				return
			}
		}
		for _, s := range u.snapshots.inOrder {
			for _, signature := range s.signatures {
				if !yield(signature.Sig) {
					return
				}
			}
		}
	}
}

// collectHeld takes in the snapshots that the file has already.
func (u *update) collectHeld() error {
	for held, err := range u.held.All() {
		if err != nil {
			return err
		}
		_, wasListed := u.heldList.find(held.Signature.KeyID)
		if _, isListed := u.list.find(held.Signature.KeyID); wasListed && !isListed {
			return fmt.Errorf("the key list lacks %q, which signed what the file holds; tell the signer that a key was lost", held.Signature.KeyID)
		}
		digest, _ := hex.DecodeString(held.SHA256) // Open has checked it.
		u.snapshots.of(Digest(digest))
	}
	return nil
}

func (u *update) collectPaths(ctx context.Context) error {
	var read int64
	for name, err := range Paths(u.Paths, u.Out) {
		var in Input
		if err == nil {
			in, err = ReadInput(name, u.held.Has)
		}
		if err == nil {
			err = u.checkSignature(&in)
		}
		if err == nil {
			u.collect(in)
		} else {
			u.fail(name, err)
		}
		read++
		u.Report.Progress("Files read", read, 0)
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

func (u *update) collectManifest(ctx context.Context) error {
	var mu sync.Mutex
	check := func(_ context.Context, line manifest.Line, content []byte, _ string) error {
		in := Input{Name: cmp.Or(line.Path, "the seal"), Snapshot: content, Digest: sha256.Sum256(content), Signature: receiver.Signature(line.Signature)}
		if err := u.checkSignature(&in); err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		u.collect(in)
		return nil
	}
	outcome, err := u.Manifest.Verify(ctx, manifest.Verifier{Check: check})
	u.result.Failed += outcome.Failed
	if errors.Is(outcome.SealFault, manifest.ErrBadSeal) {
		u.fail("the manifest", outcome.SealFault)
	}
	return err
}

func (u *update) collect(in Input) {
	s := u.snapshots.of(in.Digest)
	if s.name == "" {
		s.name = in.Name
	}
	if in.Signature.Sig == "" {
		s.bare = true
	} else {
		s.add(in.Signature)
	}
}

// checkSignature keeps out what could never verify. It respells the signature as the ledger does.
func (u *update) checkSignature(in *Input) error {
	if in.Signature.Sig == "" {
		return nil
	}
	key, found := u.list.find(in.Signature.KeyID)
	if !found {
		return fmt.Errorf("project %q has no key %.80q; each project needs its own file of evidence", u.project, in.Signature.KeyID)
	}
	sig, valid := wire.VerifySnapshot(key.Public, wire.SnapshotOf(in.Snapshot), wire.Signature(in.Signature))
	if !valid {
		return errors.New("it does not match its signature; check that the signature is this file's, and that no editor changed the file")
	}
	in.Signature = receiver.Signature(wire.NewSignature(key.ID, base64.StdEncoding.EncodeToString(sig)))
	return nil
}
