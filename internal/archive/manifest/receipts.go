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

// AddReceipts gives a receipt to each current line that has none. A line that gets a second receipt is
// repeated with it, since the first is evidence too. If the server fails or ctx ends, the receipts that
// have come are saved before the error is returned.
func (e *Editor) AddReceipts(ctx context.Context, server *client.Client, options ReceiptOptions) (Tally, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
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
			case fault == nil && e.isCurrent(r):
				tally.Skipped++
			}
			_, err := fmt.Fprintf(w, "%s\n", r.text)
			return err
		}
		return e.run(pass{step: "Receipts", workers: receiptWorkers, prepare: prepare, work: work, then: then})
	})
	return tally, errors.Join(context.Cause(ctx), err)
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
	case !options.Record:
		return "", ErrNotRecorded
	}
	content, err := r.read(e.locate(r.path))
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
