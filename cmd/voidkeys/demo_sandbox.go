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
type sandbox struct {
	con        *console
	program    string
	folder     string
	stopServer func() // returns once the process has ended
}

func newSandbox(con *console) (*sandbox, error) {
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
	return &sandbox{con: con, program: program, folder: folder, stopServer: func() {}}, nil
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

// write makes a file of one line.
func (s *sandbox) write(name, text string) error {
	path := filepath.Join(s.folder, name)
	return errors.Join(
		os.MkdirAll(filepath.Dir(path), 0o700),
		os.WriteFile(path, []byte(text+"\n"), 0o600),
		s.con.print("# %s says %q", name, text),
	)
}

// command makes a command of the words of a line, none of which holds a space.
func (s *sandbox) command(ctx context.Context, line string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.program, strings.Fields(line)...)
	cmd.Dir, cmd.Env = s.folder, s.environment()
	dieWithParent(cmd)
	return cmd
}

// run shows a line, runs it, shows its output and requires an exit status. As in a shell, the line may end with "> FILE".
func (s *sandbox) run(ctx context.Context, line string, status int) (string, error) {
	if err := s.con.print("$ voidkeys %s", line); err != nil {
		return "", err
	}
	arguments, target, redirected := strings.Cut(line, " > ")
	var output strings.Builder
	cmd := s.command(ctx, arguments)
	cmd.Stdout, cmd.Stderr = &output, &output
	if redirected {
		file, err := os.Create(filepath.Join(s.folder, target))
		if err != nil {
			return "", err
		}
		defer file.Close()
		cmd.Stdout = file
	}
	if err := cmd.Run(); cmd.ProcessState == nil {
		return "", err
	}
	for shown := range strings.Lines(output.String()) {
		if err := s.con.print("  %s", strings.TrimSuffix(shown, "\n")); err != nil {
			return "", err
		}
	}
	if cmd.ProcessState.ExitCode() != status {
		return "", fmt.Errorf("the last command ended with %s, and should have ended with %d", cmd.ProcessState, status)
	}
	return output.String(), nil
}

// expect also requires a phrase in the output, so that a command cannot pass, or fail, for the wrong reason.
func (s *sandbox) expect(ctx context.Context, line string, status int, phrase string) error {
	output, err := s.run(ctx, line, status)
	if err == nil && !strings.Contains(output, phrase) {
		return fmt.Errorf("the last command should have said %q", phrase)
	}
	return err
}

// announcedURL finds the server's address in the command that it suggests once it signs.
var announcedURL = regexp.MustCompile(`(http://127\.0\.0\.1:\d+)/api/sign`)

// serve starts a server on a free port, and returns its URL once it is ready.
func (s *sandbox) serve(ctx context.Context) (string, error) {
	const line, logName = "serve --listen 127.0.0.1:0", "server.log"
	if err := s.con.print("$ voidkeys %s > %s 2>&1 &", line, logName); err != nil {
		return "", err
	}
	log, err := os.Create(filepath.Join(s.folder, logName))
	if err != nil {
		return "", err
	}
	defer log.Close()
	running, kill := context.WithCancel(ctx)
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
