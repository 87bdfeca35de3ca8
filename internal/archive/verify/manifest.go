package verify

import (
	"context"
	"errors"
	"sync"

	"github.com/voidkeys/voidkeys/internal/archive/evidence"
	"github.com/voidkeys/voidkeys/internal/archive/manifest"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// CheckManifest checks every file that a manifest lists.
func (t Trust) CheckManifest(ctx context.Context, m *manifest.Manifest) (*Summary, error) {
	var verifier manifest.Verifier
	if t.Mirror != nil {
		t.Mirror = t.Mirror.expecting(m)
	} else if t.Keys != nil {
		verifier.Kept = t.Keys.keptSource(ctx)
	}
	needsReceipts := t.Mirror == nil && (t.LedgerKey != nil || len(t.Witnesses) > 0)
	summary := &Summary{Basis: t.basis()}
	verifier.Check = func(ctx context.Context, line manifest.Line, content []byte, keptReceipt string) error {
		if needsReceipts && line.Receipt == "" {
			return errors.New(`it has no receipt; run "voidkeys receipt --manifest"`)
		}
		verdict, err := t.Check(ctx, Claim{
			Snapshot: content, Signature: receiver.Signature(line.Signature), Receipt: []byte(line.Receipt), keptReceipt: []byte(keptReceipt),
		})
		return summary.addLine(line, verdict, err)
	}
	return summary, summary.verify(ctx, m, verifier)
}

// addLine takes in a seal's dates as it does a file's, but does not count it as a file that is kept.
func (s *Summary) addLine(line manifest.Line, v Verdict, err error) error {
	v.Kept = v.Kept && !line.IsSeal()
	return s.add(v, err)
}

func (s *Summary) verify(ctx context.Context, m *manifest.Manifest, verifier manifest.Verifier) (err error) {
	s.Manifest, err = m.Verify(ctx, verifier)
	s.Passed, s.Failed = s.Manifest.Done, s.Manifest.Failed
	return err
}

// expecting returns a mirror that finds all of a manifest's entries in one pass.
func (m *Mirror) expecting(listed *manifest.Manifest) *Mirror {
	return &Mirror{m.Name, sync.OnceValues(func() (*ledger.Source, error) {
		source, err := m.Open()
		if err == nil {
			source.Expect(listed.Signatures())
		}
		return source, err
	})}
}

// ForSigner returns what a signer needs of the list: a judge of a manifest's lines, and the revoked keys.
func (k *Keys) ForSigner(ctx context.Context) (manifest.Verifier, []wire.Key, error) {
	revoked, err := k.revoked(ctx)
	check := func(ctx context.Context, line manifest.Line, content []byte, receipt string) error {
		_, err := receiver.VerifySnapshotWithReceipt(ctx, k.set, content, receiver.Signature(line.Signature), []byte(receipt))
		return err
	}
	return manifest.Verifier{Check: check, Kept: k.keptSource(ctx)}, revoked, err
}

// keptSource returns where a manifest's kept receipts are looked up, or nil if the list is not a server's.
// It is nil too if the list cannot be read, which the check of the first file then reports.
func (k *Keys) keptSource(ctx context.Context) *manifest.KeptSource {
	server, err := evidence.ServerOf(k.url)
	if err != nil {
		return nil
	}
	revoked, err := k.revoked(ctx)
	if err != nil {
		return nil
	}
	return &manifest.KeptSource{Server: server.Client, Revoked: revoked}
}
