package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/host/wait"
)

// sandbox runs this program in a temporary folder, with none of the user's settings, and shows what it runs.
// Its first error is kept, and the steps after it do nothing.
type sandbox struct {
	ctx        context.Context
	con        *console
	program    string
	folder     string
	stopServer func() // returns once the process has ended
	err        error
}

func newSandbox(ctx context.Context, con *console) (*sandbox, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("cannot find this program, to run it again: %w", err)
	}
	temporary, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp(temporary, "voidkeys-demo-")
	if err != nil {
		return nil, fmt.Errorf("cannot make a temporary folder: %w; set TMPDIR, or TMP on Windows, to one that you can write", err)
	}
	return &sandbox{ctx: ctx, con: con, program: program, folder: folder, stopServer: func() {}}, nil
}

func (s *sandbox) close() error {
	s.stopServer()
	return os.RemoveAll(s.folder)
}

// environment is all that a command gets. Nothing is inherited, so no variable, present or future, can lead it to
// the user's store, server, login, proxy, collector or AWS account. On Windows, exec adds SYSTEMROOT.
func (s *sandbox) environment() (env []string) {
	for _, name := range []string{"HOME", "USERPROFILE", "APPDATA", "TMPDIR", "TMP"} {
		env = append(env, name+"="+s.folder)
	}
	return env
}

// show prints lines, and reports whether all is well so far.
func (s *sandbox) show(lines ...string) bool {
	if s.err == nil {
		s.err = s.con.lines(lines)
	}
	return s.err == nil
}

// say begins a step.
func (s *sandbox) say(text string) { s.show("", "# "+text) }

// write makes a file of one line.
func (s *sandbox) write(name, text string) {
	if s.show(fmt.Sprintf("# %s says %q", name, text)) {
		path := filepath.Join(s.folder, name)
		s.err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text+"\n"), 0o600))
	}
}

// command makes a command of the words of a line, none of which holds a space.
func (s *sandbox) command(ctx context.Context, line string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.program, strings.Fields(line)...)
	cmd.Dir, cmd.Env = s.folder, s.environment()
	dieWithParent(cmd)
	return cmd
}

// run shows a line, runs it, and shows and returns its output. It requires an exit status and a phrase in the output,
// so that a command cannot pass, or fail, for the wrong reason.
func (s *sandbox) run(line string, status int, phrase string) (output string) {
	if !s.show("$ voidkeys " + line) {
		return ""
	}
	var ended *os.ProcessState
	output, ended, s.err = s.execute(line)
	for shown := range strings.Lines(output) {
		s.show("  " + strings.TrimSuffix(shown, "\n"))
	}
	switch {
	case s.err != nil:
	case ended.ExitCode() != status:
		s.err = fmt.Errorf("the last command ended with %s, and should have ended with %d", ended, status)
	case !strings.Contains(output, phrase):
		s.err = fmt.Errorf("the last command should have said %q", phrase)
	}
	return output
}

// execute fails only if the command cannot be started. As in a shell, the line may end with "> FILE".
func (s *sandbox) execute(line string) (string, *os.ProcessState, error) {
	arguments, target, redirected := strings.Cut(line, " > ")
	var output strings.Builder
	cmd := s.command(s.ctx, arguments)
	cmd.Stdout, cmd.Stderr = &output, &output
	if redirected {
		file, err := os.Create(filepath.Join(s.folder, target))
		if err != nil {
			return "", nil, err
		}
		defer file.Close()
		cmd.Stdout = file
	}
	if err := cmd.Run(); cmd.ProcessState == nil {
		return "", nil, err
	}
	return output.String(), cmd.ProcessState, nil
}

// announcedURL finds the server's address in the command that it suggests once it signs.
var announcedURL = regexp.MustCompile(`(http://127\.0\.0\.1:\d+)/api/sign`)

// serve starts a server on a free port, and returns its URL once it is ready.
func (s *sandbox) serve() (url string) {
	const line, logName = "serve --listen 127.0.0.1:0", "server.log"
	if s.show("$ voidkeys " + line + " > " + logName + " 2>&1 &") {
		url, s.err = s.start(line, logName)
	}
	return url
}

func (s *sandbox) start(line, logName string) (url string, err error) {
	log, err := os.Create(filepath.Join(s.folder, logName))
	if err != nil {
		return "", err
	}
	defer log.Close()
	running, kill := context.WithCancel(s.ctx)
	cmd := s.command(running, line)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		kill()
		return "", err
	}
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // it ends by being killed, or has logged why
		kill()
		close(ended)
	}()
	s.stopServer = func() {
		kill()
		<-ended
	}

	for {
		alive := wait.For(running, 20*time.Millisecond)
		logged, err := os.ReadFile(log.Name())
		if err != nil {
			return "", err
		}
		if !alive {
			return "", fmt.Errorf("the server did not start:\n%s", logged)
		}
		if match := announcedURL.FindSubmatch(logged); match != nil {
			return string(match[1]), nil
		}
	}
}
