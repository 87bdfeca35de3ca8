package manifest

import (
	"context"
	"errors"
	"math"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/sdk/go/client"
)

// A batch is well within a server's default limits, and is all that an interruption can waste.
const (
	batchFiles = 500
	batchBytes = 2 << 20
)

// batcher holds the lines that are yet to be saved, and learns what the server takes.
type batcher struct {
	batch []waiting
	held  int // bytes of content

	refusedBatch int   // the bytes of the smallest batch that was too large
	refusedFile  int   // and of the smallest file
	refusal      error // of that file
}

type waiting struct {
	path    string
	line    Line
	content []byte // nil if the line is to have no signature
	listed  bool   // it has this very line already, with none
}

func newBatcher() batcher { return batcher{refusedBatch: math.MaxInt, refusedFile: math.MaxInt} }

func (b *batcher) queue(file waiting) {
	b.batch = append(b.batch, file)
	b.held += len(file.content)
}

func (b *batcher) isFull() bool { return len(b.batch) >= batchFiles || b.held >= batchBytes }

func (s *signing) flush(ctx context.Context) error {
	var small, large, bare []waiting
	for _, file := range s.batch {
		switch {
		case file.content == nil:
			bare = append(bare, file)
		case len(file.content) >= batchBytes: // It ends a batch, and goes alone, with no copy in base64.
			large = append(large, file)
		default:
			small = append(small, file)
		}
	}
	s.batch, s.held = nil, 0
	for _, batch := range [][]waiting{small, large} {
		if err := s.sign(ctx, batch); err != nil {
			return err
		}
	}
	return s.save(bare, Hashed, "")
}

// sign saves a line for each file of a batch. It halves one that is too large for the server, until the
// parts fit or the file at fault is found.
func (s *signing) sign(ctx context.Context, batch []waiting) error {
	var size int
	for _, file := range batch {
		size += len(file.content)
	}
	switch {
	case len(batch) == 0:
		return nil
	case len(batch) == 1 && size >= s.refusedFile:
		return s.saveRefused(batch[0])
	case len(batch) > 1 && size >= s.refusedBatch:
		half := len(batch) / 2
		if err := s.sign(ctx, batch[:half]); err != nil {
			return err
		}
		return s.sign(ctx, batch[half:])
	}
	err := s.request(ctx, batch)
	switch {
	case err == nil:
		return s.save(batch, Signed, "")
	case !hasCode(err, acl.TooLarge):
		return err
	case len(batch) == 1:
		s.refusedFile, s.refusal = size, err
	default:
		s.refusedBatch = size
	}
	return s.sign(ctx, batch)
}

// saveRefused leaves to the seal a file that is too large for the server. A proxy's limit is a mistake
// that can be mended, so it costs no file its signature.
func (s *signing) saveRefused(file waiting) error {
	if refusal, ok := errors.AsType[*client.Error](s.refusal); ok && refusal.Code != string(acl.TooLarge) {
		s.fail(&s.outcome, file.path, refusal)
		return nil
	}
	reason := "only the seal covers it, since it is too large to be signed: " + s.refusal.Error()
	if file.listed {
		s.skip(file.line, reason)
		return nil
	}
	return s.save([]waiting{file}, Hashed, reason)
}

func (s *signing) save(files []waiting, status Status, reason string) error {
	lines := make([]Line, len(files))
	for i, file := range files {
		lines[i] = file.line
	}
	if err := s.append(lines...); err != nil {
		return err
	}
	for _, file := range files {
		s.current[keyOf(file.path)] = entryOf(0, file.path, file.line)
		s.outcome.Done++
		if status == Hashed {
			s.outcome.Unsigned++
		}
		s.report.tell(resultOf(file.line, status, reason))
	}
	return nil
}

// request fills in the signatures. A single file goes as it is, since it may be too large for any batch.
func (s *signing) request(ctx context.Context, batch []waiting) (err error) {
	contents := make([][]byte, len(batch))
	for i, file := range batch {
		contents[i] = file.content
	}
	signatures, receipts := make([]client.Signature, len(batch)), make([]string, len(batch))
	switch {
	case len(batch) == 1 && s.Receipts:
		signatures[0], receipts[0], err = s.server.SignWithReceipt(ctx, contents[0])
	case len(batch) == 1:
		signatures[0], err = s.server.Sign(ctx, contents[0])
	case s.Receipts:
		signatures, receipts, err = s.server.SignBatchWithReceipts(ctx, contents)
	default:
		signatures, err = s.server.SignBatch(ctx, contents)
	}
	if err != nil {
		return err
	}
	for i := range batch {
		batch[i].line.Signature, batch[i].line.Receipt = signatures[i], receipts[i]
	}
	return nil
}

// hasCode counts a proxy's own page for a body that is too large as the server's refusal.
func hasCode(err error, code acl.Code) bool {
	failed, ok := errors.AsType[*client.Error](err)
	return ok && (failed.Code == string(code) || code == acl.TooLarge && failed.Status == acl.Statuses[code])
}
