package bintest

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A Site is an empty folder in which commands and servers run, and so share the default store.
type Site struct {
	Dir string
	Env []string // NAME=value, for processes started from now on; the last of a name wins, and NAME= unsets it

	t      testing.TB
	binary string
}

// New makes a site whose processes get env on top of a clean environment.
func New(t testing.TB, env ...string) *Site {
	t.Helper()
	return &Site{Dir: t.TempDir(), Env: append(cleanEnv(t), env...), t: t, binary: Binary(t)}
}

// With returns the same site with more in its environment.
func (s *Site) With(env ...string) *Site {
	with := *s
	with.Env = slices.Concat(s.Env, env)
	return &with
}

func (s *Site) environment() (env []string) {
	for _, entry := range s.Env {
		name, value, _ := strings.Cut(entry, "=")
		env = slices.DeleteFunc(env, func(earlier string) bool { return strings.HasPrefix(earlier, name+"=") })
		if value != "" {
			env = append(env, entry)
		}
	}
	return env
}

// Using returns the same site with another build of voidkeys.
func (s *Site) Using(binary string) *Site {
	using := s.With()
	using.binary = binary
	return using
}

// Path names a file in the site's folder.
func (s *Site) Path(names ...string) string {
	return filepath.Join(append([]string{s.Dir}, names...)...)
}

// Data names a file in the default data folder.
func (s *Site) Data(names ...string) string {
	return s.Path(append([]string{"voidkeys-data"}, names...)...)
}

// Write saves a file in the site's folder and returns its path.
func (s *Site) Write(name string, content []byte) string {
	s.t.Helper()
	if err := os.WriteFile(s.Path(name), content, 0o600); err != nil {
		s.t.Fatal(err)
	}
	return s.Path(name)
}

// AdminToken returns the token that the first serve saved.
func (s *Site) AdminToken() string {
	s.t.Helper()
	token, err := os.ReadFile(s.Data("admin.token"))
	if err != nil {
		s.t.Fatal(err)
	}
	return strings.TrimSpace(string(token))
}

// Run runs voidkeys to its end.
func (s *Site) Run(args ...string) *Process {
	s.t.Helper()
	return s.Start(args...).Wait()
}

// Start starts voidkeys and does not wait.
func (s *Site) Start(args ...string) *Process {
	s.t.Helper()
	return s.Exec(s.binary, args...)
}

// Exec starts any program in the site's folder and environment, and does not wait.
func (s *Site) Exec(program string, args ...string) *Process {
	s.t.Helper()
	p := &Process{t: s.t, cmd: exec.Command(program, args...), done: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env = s.Dir, s.environment()
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	p.cmd.WaitDelay = 5 * time.Second
	dieWithParent(p.cmd)
	if err := p.cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // ExitCode has the outcome.
		close(p.done)
	}()
	s.t.Cleanup(func() {
		p.Kill()
		if s.t.Failed() {
			out := p.Output()
			s.t.Logf("%s ended with status %d:\n%s", p, p.ExitCode(), out[max(0, len(out)-4000):])
		}
	})
	return p
}

// A Process is a child of the test. The end of its output is logged if the test fails.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	done           chan struct{}
	stdout, stderr output
}

func (p *Process) String() string {
	return filepath.Base(p.cmd.Path) + " " + strings.Join(p.cmd.Args[1:], " ")
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout is the standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr is the standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Output is Stdout and then Stderr.
func (p *Process) Output() string { return p.Stdout() + p.Stderr() }

// Running reports whether the process has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Wait waits for the process to end.
func (p *Process) Wait() *Process {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.t.Fatalf("%s is still running after %s", p, Patience)
	}
	return p
}

// ExitCode waits for the end and returns the exit status, which is -1 after a signal.
func (p *Process) ExitCode() int {
	p.t.Helper()
	return p.Wait().cmd.ProcessState.ExitCode()
}

// CPU waits for the process to end, and returns the processor time that it used.
func (p *Process) CPU() time.Duration {
	state := p.Wait().cmd.ProcessState
	return state.UserTime() + state.SystemTime()
}

// OK waits for exit status 0, and returns the standard output without surrounding white space.
func (p *Process) OK() string {
	p.t.Helper()
	p.Exits(0)
	return strings.TrimSpace(p.Stdout())
}

// Exits waits for an exit status, and for standard error to mention each of the phrases.
func (p *Process) Exits(code int, phrases ...string) {
	p.t.Helper()
	if got := p.ExitCode(); got != code {
		p.t.Fatalf("%s ended with status %d, want %d", p, got, code)
	}
	for _, phrase := range phrases {
		if !strings.Contains(p.Stderr(), phrase) {
			p.t.Fatalf("%s does not mention %q", p, phrase)
		}
	}
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(sig os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(sig); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.t.Errorf("signalling %s: %v", p, err)
	}
}

// Kill is kill -9. It returns once the process is gone.
func (p *Process) Kill() {
	p.t.Helper()
	p.Signal(os.Kill)
	<-p.done
}

// Stop sends SIGTERM and waits for exit status 0.
func (p *Process) Stop() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	p.Exits(0)
}

// output is a buffer that may be read while the process writes.
type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(b []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(b)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}
