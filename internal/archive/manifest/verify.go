package manifest

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// heldBytes is how much of signed files is held at once, unless one alone is larger. A signature is checked
// against a whole file, so without it memory would grow with the number of cores.
const heldBytes = 8 << 20

// Check judges the signature of a seal, or of a line whose file is unchanged. It is called from several goroutines.
// An error that says the keys are unavailable judges nothing, and ends the work.
// The receipt is for the tree that the line's key keeps if one was looked up, and otherwise the line's own.
type Check func(ctx context.Context, line Line, content []byte, receipt string) error

// Verifier says how signatures are judged.
type Verifier struct {
	Check Check
	Kept  *KeptSource // nil if there is no server to ask
}

// ErrUnlisted is the fault of what the seal does not cover, when the archive has to be complete.
var ErrUnlisted = errors.New("not covered by the seal")

// Verify checks the seal and the current line of every path, and looks for files that are not listed.
func (m *Manifest) Verify(ctx context.Context, v Verifier) (o Outcome, err error) {
	if err := m.checkPin(); err != nil {
		return o, err
	}
	o.Seal, o.SealFault = m.judgeSeal(ctx, v)
	if err := m.admit(o.SealFault); err != nil {
		return o, err
	}
	if o.Seal == nil {
		m.takeTail()
	}
	if err := m.findFiles(); err != nil {
		return o, err
	}
	if m.leadOut && m.options.Root == "" {
		o.Outside = m.root
	}
	err = m.check(ctx, v, m.current, func(r row, fault error) {
		if fault == nil && !r.isSigned() && o.Seal == nil {
			fault = errors.New("it has no signature, and no valid seal covers it")
		}
		if fault != nil {
			m.fail(&o, r.path, fault)
			return
		}
		o.Done++
		if !r.isSigned() {
			o.Unsigned++
		}
		m.report.tell(resultOf(r.Line, Verified, ""))
	})
	switch {
	case err != nil:
		return o, err
	case o.Tally == Tally{}:
		return o, fmt.Errorf("%s lists no files, so nothing was verified", m.name)
	}
	return o, m.findUnlisted(ctx, &o)
}

func (m *Manifest) fail(o *Outcome, path string, fault error) {
	o.Failed++
	if errors.Is(fault, ErrMissing) {
		o.Missing++
	}
	m.report.Failure(path, fault)
}

// findUnlisted reports the files in the signed folders that have no current line, and the lines after the seal.
func (m *Manifest) findUnlisted(ctx context.Context, o *Outcome) error {
	unlisted := func(path string, reason error) {
		o.Unlisted++
		if m.options.Complete {
			m.fail(o, path, reason)
		} else {
			m.report.tell(NewResult(path, Unlisted, reason.Error()))
		}
	}
	if len(m.tail) > 0 {
		unlisted(m.name, fmt.Errorf(`its lines after line %d are %w; if "voidkeys sign" was interrupted, run it again`, m.seal.number, ErrUnlisted))
	}
	for file, fault := range m.walk(m.signedFolders(), m.scope()) {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(fault, errExcluded):
			o.Excluded++
			m.report.tell(NewResult(file, Excluded, ""))
		case fault != nil:
			unlisted(file, fmt.Errorf("it cannot be searched for files that are not listed: %w", fault))
		case m.current[keyOf(m.listed(file))] == nil:
			unlisted(file, fmt.Errorf("not listed, and so %w", ErrUnlisted))
		}
	}
	return nil
}

// signedFolders returns the scope's folders as they are spelt here. A copy may lack one that held no file.
func (m *Manifest) signedFolders() (found []string) {
	folders := m.scope().Folders
	if len(folders) == 0 && m.options.Complete {
		return []string{m.base}
	}
	names := m.newListings()
	for _, folder := range folders {
		if m.options.Root != "" && !isWithin(folder, m.base) {
			continue
		}
		for _, alike := range names.alike(folder) {
			if sameText(alike, folder) || sameFile(m.locate(alike), m.locate(folder)) {
				found = append(found, alike)
			}
		}
	}
	return found
}

// check passes on each row that is damaged or in an index, with its fault if it has one.
func (m *Manifest) check(ctx context.Context, v Verifier, index map[pathKey]*entry, judged func(r row, fault error)) error {
	var stop atomic.Pointer[error]
	memory := semaphore.NewWeighted(heldBytes)
	prepare := func(rows []*row) {
		if err := v.Kept.lookUp(ctx, rows); err != nil {
			stop.Store(&err)
		}
	}
	work := func(r *row) error {
		if err := stop.Load(); err != nil {
			return *err
		}
		if !r.isSigned() {
			_, err := m.read(ctx, *r)
			return err
		}
		held := min(*r.Size, heldBytes)
		if err := memory.Acquire(ctx, held); err != nil {
			return err
		}
		defer memory.Release(held)
		content, err := m.read(ctx, *r)
		if err != nil {
			return err
		}
		err = v.checkRow(ctx, *r, content)
		if keysUnavailable(err) {
			stop.Store(&err)
		}
		return err
	}
	selects := func(r row) bool { return r.isIn(index) }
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
		case selects(r):
			judged(r, fault)
		}
		return nil
	}
	var size int64
	for _, e := range index {
		size += e.size
	}
	m.report.Meter.Start("Verifying", int64(len(index)), size)
	return m.run(pass{selects: selects, workers: runtime.GOMAXPROCS(0), prepare: prepare, work: work, then: then})
}

func (v Verifier) checkRow(ctx context.Context, r row, content []byte) error {
	receipt, err := r.keptReceipt()
	if err != nil {
		return err
	}
	return v.Check(ctx, r.Line, content, receipt)
}

func (v Verifier) checkSeal(ctx context.Context, r row) error {
	if err := v.Kept.lookUp(ctx, []*row{&r}); err != nil {
		return err
	}
	return v.checkRow(ctx, r, []byte(r.Statement))
}

func keysUnavailable(err error) bool { return refusedAs(err, receiver.CodeKeysUnavailable) }

func refusedAs(err error, code receiver.Code) bool {
	failed, ok := errors.AsType[*receiver.Error](err)
	return ok && failed.Code == code
}
