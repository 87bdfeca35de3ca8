package verify

import (
	"context"
	"errors"
	"iter"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/voidkeys/voidkeys/internal/archive/evidence"
	"github.com/voidkeys/voidkeys/internal/archive/manifest"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// chunkFiles is how many files are checked before their failures are reported, in order.
const chunkFiles = 256

// ReadClaim reads a snapshot, with its signature if one is beside it, or a saved webhook body. The error does not repeat the path.
func (e *Evidence) ReadClaim(path string) (Claim, error) {
	in, err := evidence.ReadInput(path, e.file.Has)
	return Claim{Snapshot: in.Snapshot, Signature: in.Signature, FromBody: in.FromBody}, err
}

// CheckManifest checks every file that a manifest lists, by the signature that it has there.
func (e *Evidence) CheckManifest(ctx context.Context, m *manifest.Manifest) (*Summary, error) {
	summary := &Summary{Basis: e.basis()}
	check := func(ctx context.Context, line manifest.Line, content []byte, _ string) error {
		verdict, err := e.Check(ctx, Claim{Snapshot: content, Signature: receiver.Signature(line.Signature)})
		return summary.addLine(line, verdict, err)
	}
	return summary, summary.verify(ctx, m, manifest.Verifier{Check: check})
}

// outcome is a path, and its fault if it has one.
type outcome struct {
	path  string
	fault error
}

// CheckFiles checks what [evidence.Paths] gives, and reports each file that fails.
func (e *Evidence) CheckFiles(ctx context.Context, paths iter.Seq2[string, error], report manifest.Report) (*Summary, error) {
	summary := &Summary{Basis: e.basis()}
	var chunk []outcome
	finish := func() error {
		e.checkChunk(ctx, chunk, summary)
		for _, o := range chunk {
			switch {
			case ctx.Err() != nil:
				return ctx.Err()
			case hasCode(o.fault, receiver.CodeKeysUnavailable):
				return o.fault // It judges nothing, and would be the same for the rest.
			case o.fault != nil:
				summary.Failed++
				report.Failure(o.path, o.fault)
			default:
				summary.Passed++
			}
		}
		chunk = chunk[:0]
		report.Progress("Files checked", summary.Passed+summary.Failed, 0)
		return nil
	}
	for path, fault := range paths {
		if len(chunk) == chunkFiles {
			if err := finish(); err != nil {
				return nil, err
			}
		}
		chunk = append(chunk, outcome{path, fault})
	}
	if len(chunk) == 0 {
		return nil, errors.New("there is no snapshot among these paths, so nothing was verified")
	}
	return summary, finish()
}

// checkChunk sets the fault of each file that fails.
func (e *Evidence) checkChunk(ctx context.Context, chunk []outcome, summary *Summary) {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, o := range chunk {
		if o.fault != nil {
			continue
		}
		group.Go(func() error {
			claim, err := e.ReadClaim(o.path)
			if err == nil {
				err = summary.add(e.Check(ctx, claim))
			}
			chunk[i].fault = err
			return nil
		})
	}
	_ = group.Wait()
}
