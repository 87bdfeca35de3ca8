package manifest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/sdk/go/client"
)

// receiptWorkers is how many requests are in flight, which lets the ledger commit several entries at once.
const receiptWorkers = 8

// ReceiptOptions say which receipts [Editor.AddReceipts] gets.
type ReceiptOptions struct {
	// Tree, unless it is zero, is the tree for which every line should have its receipt.
	Tree client.ReceiptOptions
	// Record enters in the ledger a signature that it lacks. The client then needs a token.
	Record bool
}

// ErrNotRecorded is the fault of a signature that the ledger lacks, when it was not to be recorded.
var ErrNotRecorded = errors.New("the ledger has no entry for its signature")

// AddReceipts gives a receipt to the last seal, and to each current signature, that has none. A line that gets a second receipt is
// repeated with it, since the first is evidence too. If the server fails or ctx ends, the receipts that
// have come are saved before the error is returned.
func (e *Editor) AddReceipts(ctx context.Context, server *client.Client, options ReceiptOptions) (Tally, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if e.seal == nil {
		e.takeTail()
	}
	if err := e.findFiles(); err != nil {
		return Tally{}, err
	}
	selects := func(r row) bool { return r.isSigned() && e.isCurrent(r) || e.seal != nil && r.number == e.seal.number }
	wanted := func(r *row) bool { return r.Receipt == "" || options.Tree != (client.ReceiptOptions{}) }
	prepare := func(rows []*row) {
		if options.Tree.Witness != "" {
			return // Each entry has its own earliest cosigned tree, and a lookup is for one tree.
		}
		rows = slices.DeleteFunc(rows, func(r *row) bool { return !wanted(r) })
		if err := lookUp(ctx, server, rows, options.Tree.Size); err != nil {
			stop(err)
		}
	}
	work := func(r *row) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if !wanted(r) {
			return nil
		}
		receipt, err := e.receiptOf(ctx, server, *r, options)
		if endsTheRun(err) {
			stop(err)
		}
		if err != nil || receipt == r.Receipt {
			return err
		}
		if r.Receipt != "" {
			r.revised = append(slices.Clone(r.text), '\n')
		}
		r.Receipt = receipt
		r.revised, err = r.appendTo(r.revised)
		return err
	}

	var tally Tally
	err := e.replace(func(w io.Writer) error {
		then := func(r row, fault error) error {
			switch {
			case r.revised != nil:
				tally.Done++
				_, err := w.Write(r.revised)
				return err
			case fault != nil && ctx.Err() == nil:
				tally.Failed++
				e.report.Failure(r.path, fault)
			case fault == nil && selects(r):
				tally.Skipped++
			}
			_, err := fmt.Fprintf(w, "%s\n", r.text)
			return err
		}
		e.report.Meter.Start("Receipts", e.signatures(), 0)
		err := e.run(pass{selects: selects, workers: receiptWorkers, prepare: prepare, work: work, then: then})
		if err == nil && tally.Done == 0 {
			return errNothingNew
		}
		return err
	})
	if errors.Is(err, errNothingNew) {
		err = nil
	}
	return tally, errors.Join(context.Cause(ctx), err)
}

// errNothingNew leaves the manifest untouched.
var errNothingNew = errors.New("no receipt was added")

// signatures counts those of the current lines and the last seal.
func (m *Manifest) signatures() (count int64) {
	for _, e := range m.current {
		if e.signed {
			count++
		}
	}
	if m.seal != nil {
		count++
	}
	return count
}

// lookUp sets what is found for each row, in the tree of a size or, with nil, the latest.
func lookUp(ctx context.Context, server *client.Client, rows []*row, size *uint64) error {
	signatures := make([]client.Signature, len(rows))
	for i, r := range rows {
		signatures[i] = r.Signature
	}
	receipts, err := server.Receipts(ctx, signatures, size)
	if err != nil {
		return err
	}
	for i, r := range rows {
		r.found = &receipts[i]
	}
	return nil
}

func (e *Editor) receiptOf(ctx context.Context, server *client.Client, r row, options ReceiptOptions) (string, error) {
	switch {
	case options.Tree.Witness != "":
		return server.Receipt(ctx, r.Signature, options.Tree)
	case *r.found != "":
		return *r.found, nil
	case options.Tree.Size != nil:
		return "", fmt.Errorf("%s: its signature is not among the ledger's first %d entries", acl.NotRecorded, *options.Tree.Size)
	case r.IsSeal():
		return "", errors.New(`the ledger has no entry for it; "voidkeys sign --receipt" makes a new seal that has one`)
	case !options.Record:
		return "", ErrNotRecorded
	}
	content, err := e.read(ctx, r)
	if err != nil {
		return "", err
	}
	return server.Record(ctx, content, r.Signature)
}

// endsTheRun reports whether the server has failed in a way that it would for any other file too.
func endsTheRun(err error) bool {
	_, fromServer := errors.AsType[*client.Error](err)
	ofOneFile := []acl.Code{acl.NotRecorded, acl.InvalidSignature, acl.KeyNotFound, acl.TooLarge, acl.InvalidRequest}
	return fromServer && !slices.ContainsFunc(ofOneFile, func(code acl.Code) bool { return hasCode(err, code) })
}
