//go:build !unix

package bintest

// Freeze skips the test, since only Unix can stop a process.
func (p *Process) Freeze() (thaw func()) {
	p.t.Skip("needs SIGSTOP")
	return nil
}
