//go:build linux

package host

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// pipe makes the named pipe "log", and returns an end that can read and fill it.
func pipe(t *testing.T, site *bintest.Site) *os.File {
	Must(0, syscall.Mkfifo(site.Path("log"), 0o600))
	end := Must(os.OpenFile(site.Path("log"), os.O_RDWR, 0))
	t.Cleanup(func() { _ = end.Close() })
	return end
}

// fill leaves no room in a pipe. Go has made it one that does not block.
func fill(t *testing.T, pipe *os.File) {
	Must(0, Must(pipe.SyscallConn()).Control(func(fd uintptr) {
		for _, size := range []int{4096, 1} {
			var err error
			for err == nil {
				_, err = syscall.Write(int(fd), bytes.Repeat([]byte("\n"), size))
			}
			if !errors.Is(err, syscall.EAGAIN) {
				t.Fatal(err)
			}
		}
	}))
}

func (s server) signsNothing(cause string) {
	s.t.Helper()
	refused(s.t, s.admin.Post("/api/sign", snapshot), "log_unavailable", cause)
	refused(s.t, s.admin.Post(void+"/sign/batch", `{"snapshots":["eA==","eQ=="]}`), "log_unavailable", cause)
	refused(s.t, s.admin.Post(void+"/sign/webhook", `{}`), "log_unavailable", cause)
	if got := s.metric(`sign_failures_total{code="log_unavailable"}`); got != 3 {
		s.t.Errorf("%v failures were counted", got)
	}
}

func TestFullLogStopsSigningAndNothingElse(t *testing.T) {
	t.Parallel()
	s := serve(t, bintest.New(t), `exec "$@" >/dev/full 2>&1`)
	s.signsNothing("no space left")
	if s.metric("log_lines_lost_total") < 4 {
		t.Error("the lost lines were not counted")
	}
	s.revokeActiveKey()
	s.Stop()
}

func TestClosedLogStopsSigningAndNothingElse(t *testing.T) {
	t.Parallel()
	site := bintest.New(t)
	reader := pipe(t, site)
	s := serve(t, site, `exec "$@" >log 2>&1`)
	s.admin.Sign(snapshot)
	Must(0, reader.Close())
	s.signsNothing("broken pipe")
	s.revokeActiveKey()
	s.Stop()
}

func TestUnreadLogStopsSigningAndNothingElse(t *testing.T) {
	t.Parallel()
	site := bintest.New(t)
	fill(t, pipe(t, site))
	s := serve(t, site, `exec "$@" >log 2>&1`)
	s.signsNothing("nothing is reading it")
	s.revokeActiveKey()

	id := s.admin.Keys().Keys[0].ID
	site.Exec(testenv.Program(t, "sh"), "-c", `exec "$0" revoke "$1" --reason stolen --yes 2>log`, bintest.Binary(t), id).OK()
	if got := site.Keys().Revoked; len(got) != 2 {
		t.Errorf("the command did not revoke: %+v", got)
	}
	s.Stop()
}

func TestSigningAndDeliveriesResumeWhenTheLogIsReadAgain(t *testing.T) {
	t.Parallel()
	site := bintest.New(t)
	log := pipe(t, site)
	var received atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { received.Add(1) }))
	defer receiver.Close()
	s := serve(t, site, `exec "$@" 2>log`, "--dev-networks", "127.0.0.0/8")
	// This format has the key sign each attempt.
	s.admin.Post(void+"/endpoints", map[string]any{"url": receiver.URL, "environment": "development", "format": "quorvyn", "retryLimit": 0}).Want(http.StatusCreated)
	s.admin.Sign(snapshot)
	fill(t, log)
	s.signsNothing("nothing is reading it")
	refused(t, s.admin.Post(void+"/events", `{"type":"a.b","document":{"snapshotBytes":"aGk="}}`), "log_unavailable", "nothing is reading it")
	const failures = `sign_failures_total{code="log_unavailable"}`
	before := s.metric(failures)
	s.admin.Post(void+"/events", `{"type":"a.b"}`).Want(http.StatusAccepted)
	s.Await("the delivery's signature to be refused", func() bool { return s.metric(failures) > before })
	if received.Load() != 0 {
		t.Error("a signature was sent that has no line")
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	s.Await("signing", func() bool { return s.admin.Post("/api/sign", snapshot).Status == http.StatusOK })
	s.Await("the delivery, which has no retry to spend", func() bool { return received.Load() == 1 })
}

// Go's runtime opens /dev/null in place of a standard file that is closed, and the server cannot tell.
func TestServerStartedWithoutStandardErrorSigns(t *testing.T) {
	t.Parallel()
	s := serve(t, bintest.New(t), `exec "$@" 2>&-`)
	s.admin.Sign(snapshot)
	s.revokeActiveKey()
	s.Stop()
}
