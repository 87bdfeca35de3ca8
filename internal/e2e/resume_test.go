package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

func TestResumeWithoutMirrorLetsAWaitingServerSignUntilTheMirrorIsBack(t *testing.T) {
	t.Parallel()
	site := bintest.New(t)
	mirror := site.Path("mirror")
	first := site.Serve("--ledger-mirror", mirror)
	first.Await("the mirror's record", func() bool { return strings.Contains(first.Output(), "mirror.added") })
	first.Stop()
	if err := os.RemoveAll(mirror); err != nil {
		t.Fatal(err)
	}

	client := site.Serve("--ledger-mirror", mirror).Client(site.AdminToken())
	if footing := client.Get("/readyz").Want(http.StatusOK).Text("footing"); footing != "waiting_for_mirror" {
		t.Fatalf("the footing is %q", footing)
	}
	list := client.Keys()
	client.Post("/api/sign", []byte("too soon")).Want(http.StatusServiceUnavailable)
	if out := site.Run("resume", "--yes").OK(); !strings.Contains(out, "not suspended") {
		t.Errorf("resume says %q", out)
	}

	site.Run("resume", "--without-mirror", "--yes").OK()
	bintest.Eventually(t, "a sound footing", func() bool { return !strings.Contains(string(client.Get("/readyz").Body), "footing") })
	if err := list.Verify([]byte("now"), client.Sign([]byte("now"))); err != nil {
		t.Error(err)
	}
	if out := site.Run("audit", "list").OK(); !strings.Contains(out, "mirror.waived") {
		t.Errorf("the audit log lacks the waiver:\n%s", out)
	}
}
