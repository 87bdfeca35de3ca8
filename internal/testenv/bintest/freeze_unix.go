//go:build unix

package bintest

import "syscall"

// Freeze stops the process where it is, with its locks and connections, until thaw is called.
func (p *Process) Freeze() (thaw func()) {
	p.Signal(syscall.SIGSTOP)
	return func() { p.Signal(syscall.SIGCONT) }
}
