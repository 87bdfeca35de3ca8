//go:build unix

package main

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

// The blocks run as written, except that servers listen on free ports. The two quickstarts share a
// clone, so that it is compiled once.
func TestQuickstartsWorkAsWritten(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"go", "sh", "curl", "sed"} {
		testenv.Program(t, program)
	}
	clone := cloneSource(t)

	t.Run("OpenSSL accepts the signature", func(t *testing.T) {
		testenv.Program(t, "openssl")
		q := newQuickstart(t, clone, "README.md", 2)
		printed := q.serve()
		q.await(printed, `{"alg":"ed25519","keyId":"void-`)
		q.await(q.blocks[1], "Signature Verified Successfully")
	})

	t.Run("the sample accepts the delivery", func(t *testing.T) {
		q := newQuickstart(t, clone, "docs/delivery.md", 3)
		q.serve()
		_, port, _ := net.SplitHostPort(bintest.FreeAddress(t))
		q.await("export PORT="+port+"\n"+strings.ReplaceAll(q.blocks[1], ":8787", ":"+port), "listening on")
		// On a busy machine the delivery may take longer than the block waits. Repeating it makes no second one.
		if line := q.await("while :; do\n"+q.blocks[2]+"done", " delivered "); !regexp.MustCompile(` delivered +1 `).MatchString(line) {
			t.Errorf("the first attempt did not succeed: %s", line)
		}
	})
}

// quickstart runs a page's sh blocks in a clone that has no store yet.
type quickstart struct {
	t      *testing.T
	clone  string
	blocks []string
}

func newQuickstart(t *testing.T, clone, page string, blocks int) *quickstart {
	t.Helper()
	q := &quickstart{t: t, clone: clone}
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(readDoc(t, page), -1) {
		q.blocks = append(q.blocks, match[1])
	}
	if len(q.blocks) != blocks {
		t.Fatalf("%s has %d sh blocks; want %d, of which the first serves", page, len(q.blocks), blocks)
	}
	if err := os.RemoveAll(filepath.Join(clone, "voidkeys-data")); err != nil {
		t.Fatal(err)
	}
	return q
}

// serve runs the first block, aims the others at its server, and returns the command that it printed.
func (q *quickstart) serve() string {
	printed := q.await(q.blocks[0], "curl ")
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(printed)
	for i, block := range q.blocks {
		q.blocks[i] = strings.ReplaceAll(block, defaultListen, address)
	}
	return printed
}

// await starts a script, which may go on until the test ends, and returns its first line that holds want.
func (q *quickstart) await(script, want string) string {
	q.t.Helper()
	ctx, cancel := context.WithTimeout(q.t.Context(), 8*time.Minute)
	cmd := exec.CommandContext(ctx, "sh", "-ec", "exec 2>&1\n"+script)
	cmd.Dir = q.clone
	cmd.Env = append(os.Environ(), "VOIDKEYS_LISTEN=127.0.0.1:0", "no_proxy=127.0.0.1", "TMPDIR="+q.t.TempDir())
	// "go run" passes on no signal, so the whole process group is ended.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	q.t.Cleanup(func() {
		cancel()
		_ = cmd.Wait()
	})
	if err != nil {
		q.t.Fatal(err)
	}
	var seen []string
	for lines := bufio.NewScanner(output); len(seen) < 100 && lines.Scan(); seen = append(seen, lines.Text()) {
		if strings.Contains(lines.Text(), want) {
			return lines.Text()
		}
	}
	q.t.Fatalf("%s\nnever printed %q, but:\n%s", script, want, strings.Join(seen, "\n"))
	return ""
}

// cloneSource copies the programs, so that the quickstart leaves nothing in the checkout. They import the
// checkout's packages, which are compiled already: Go would compile a copy afresh.
func cloneSource(t *testing.T) string {
	t.Helper()
	clone := t.TempDir()
	for _, dir := range []string{"cmd", "samples"} {
		if err := os.CopyFS(filepath.Join(clone, dir), os.DirFS(filepath.Join(testenv.Root(), dir))); err != nil {
			t.Fatal(err)
		}
	}
	const module = "github.com/voidkeys/voidkeys"
	goMod := strings.Replace(readDoc(t, "go.mod"), module, module+"/clone", 1)
	goMod += fmt.Sprintf("require %[1]s v0.0.0\nreplace %[1]s => %[2]q\n", module, testenv.Root())
	for name, text := range map[string]string{"go.mod": goMod, "go.sum": readDoc(t, "go.sum")} {
		if err := os.WriteFile(filepath.Join(clone, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return clone
}
