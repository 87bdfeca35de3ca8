//go:build linux

package host

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// onSmallVolume returns a site whose data folder is a volume of 48 MiB. Only root may mount one.
func onSmallVolume(t *testing.T) *bintest.Site {
	t.Parallel()
	site := bintest.New(t)
	Must(0, os.Mkdir(site.Data(), 0o700))
	if err := syscall.Mount("tmpfs", site.Data(), "tmpfs", 0, "size=48m,mode=0700"); err != nil {
		testenv.Missing(t, "to mount a tmpfs: "+err.Error())
	}
	t.Cleanup(func() { _ = syscall.Unmount(site.Data(), syscall.MNT_DETACH) })
	return site
}

// fillVolume does what a neighbour's runaway file would.
func fillVolume(t *testing.T, site *bintest.Site) {
	file := Must(os.OpenFile(site.Data("neighbour"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600))
	defer file.Close()
	if _, err := file.Write(make([]byte, 48<<20)); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the volume is not full: %v", err)
	}
}

func TestFloodOfEventsLeavesRoomToRevokeAndToDeliver(t *testing.T) {
	site := onSmallVolume(t)
	var received atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { received.Add(1) }))
	defer receiver.Close()
	s := serve(t, site, `exec "$@"`, "--dev-networks", "127.0.0.0/8")
	endpoint := void + "/endpoints/" + s.admin.Post(void+"/endpoints", map[string]any{"url": receiver.URL, "environment": "development"}).Want(http.StatusCreated).Text("id")
	s.admin.Post(endpoint+"/pause", nil).Want(http.StatusOK)
	leaked := s.admin.Post("/api/tokens", `{"name":"leaked","scopes":["publish","sign"]}`).Want(http.StatusCreated)

	thief, accepted := s.Client(leaked.Text("token")), int64(0)
	for {
		reply := thief.Post(void+"/events", fmt.Sprintf(`{"type":"a.b","data":{"text":%q}}`, strings.Repeat(rand.Text(), 5000)))
		if reply.Status != http.StatusAccepted {
			reply.Want(http.StatusTooManyRequests)
			break
		}
		accepted++
	}
	s.admin.Sign(snapshot)

	// One token never takes the last of the room, so a neighbour does.
	Must(0, os.WriteFile(site.Data("neighbour"), make([]byte, int(s.metric("storage_room_bytes"))+1<<20), 0o600))
	s.Await("the store to be nearly full", func() bool { return s.metric("storage_low") == 1 })
	refused(t, s.admin.Post(void+"/events", `{"type":"a.b"}`), "storage_low", "nearly full")
	s.Await("a line that tells the operator", func() bool { return len(s.Logs("the store is nearly full")) > 0 })
	s.admin.Post(endpoint+"/resume", nil).Want(http.StatusOK)
	s.Await("every accepted event", func() bool { return received.Load() >= accepted })
	s.admin.Do(http.MethodDelete, "/api/tokens/"+leaked.Text("id"), nil).Want(http.StatusOK)
	s.revokeActiveKey()
}

func TestRevocationsWorkOnAVolumeThatSomethingElseFilled(t *testing.T) {
	site := onSmallVolume(t)
	s := serve(t, site, `exec "$@"`)
	leaked := s.admin.Post("/api/tokens", `{"name":"leaked","scopes":["sign"]}`).Want(http.StatusCreated)
	fillVolume(t, site)
	refused(t, s.admin.Post("/api/tokens", `{"name":"another","scopes":["sign"]}`), "storage_low", "disk is full")
	s.admin.Do(http.MethodDelete, "/api/tokens/"+leaked.Text("id"), nil).Want(http.StatusOK)
	fillVolume(t, site)
	s.revokeActiveKey()
	s.Stop()

	id := site.Keys().Keys[0].ID
	fillVolume(t, site)
	site.Run("revoke", id, "--reason", "stolen", "--yes").OK()

	Must(0, os.Remove(site.Data("neighbour")))
	site.Run("audit", "verify").OK()
}
