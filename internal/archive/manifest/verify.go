package manifest

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// Check judges the signature of a line whose file is unchanged. It is called from several goroutines.
// An error that says the keys are unavailable judges nothing, and ends the work.
// The receipt is for the tree that the line's key keeps if one was looked up, and otherwise the line's own.
type Check func(ctx context.Context, line Line, content []byte, receipt string) error

// Verifier says how signatures are judged.
type Verifier struct {
	Check Check
	Kept  *KeptSource // nil if there is no server to ask
}

// Verify checks the current line of every path, and reports each one that fails.
func (m *Manifest) Verify(ctx context.Context, v Verifier) (Tally, error) {
	var tally Tally
	err := m.check(ctx, v, func(r row, fault error) {
		if fault == nil {
			tally.Done++
			return
		}
		tally.Failed++
		m.report.Failure(r.path, fault)
	})
	if err == nil && tally == (Tally{}) {
		err = fmt.Errorf("%s lists no files, so nothing was verified", m.name)
	}
	return tally, err
}

// check passes on each current or damaged row, with its fault if it has one.
func (m *Manifest) check(ctx context.Context, v Verifier, judged func(r row, fault error)) error {
	var stop atomic.Pointer[error]
	prepare := func(rows []*row) {
		if v.Kept == nil {
			return
		}
		if err := v.Kept.lookUp(ctx, rows); err != nil {
			stop.Store(&err)
		}
	}
	work := func(r *row) error {
		if err := stop.Load(); err != nil {
			return *err
		}
		content, err := r.read(m.locate(r.path))
		if err != nil {
			return err
		}
		receipt, err := r.keptReceipt()
		if err != nil {
			return err
		}
		err = v.Check(ctx, r.Line, content, receipt)
		if keysUnavailable(err) {
			stop.Store(&err)
		}
		return err
	}
	then := func(r row, fault error) error {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case keysUnavailable(fault):
			return fault
		case r.number == m.cutAt:
			judged(r, errors.New(`this last line is cut short; if "voidkeys sign" was interrupted, run it again`))
		case r.damage != nil:
			judged(r, r.damage)
		case m.isCurrent(r):
			judged(r, fault)
		}
		return nil
	}
	return m.run(pass{step: "Files checked", workers: runtime.GOMAXPROCS(0), prepare: prepare, work: work, then: then})
}

func keysUnavailable(err error) bool {
	failed, ok := errors.AsType[*receiver.Error](err)
	return ok && failed.Code == receiver.CodeKeysUnavailable
}
