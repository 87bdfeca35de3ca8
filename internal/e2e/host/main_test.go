package host

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

const void = "/api/projects/void"

var snapshot = []byte("a draft")

// server is a server that a line of shell has started, with "$@" for its command. Its log need not be readable.
type server struct {
	*bintest.Server
	t              *testing.T
	admin, metrics *bintest.Client
}

func serve(t *testing.T, site *bintest.Site, shell string, args ...string) server {
	t.Helper()
	address, metrics := bintest.FreeAddress(t), bintest.FreeAddress(t)
	args = append([]string{"-c", shell, "sh", bintest.Binary(t), "serve", "--listen", address, "--metrics-listen", metrics}, args...)
	s := (&bintest.Server{Process: site.Exec(testenv.Program(t, "sh"), args...), URL: "http://" + address}).Ready()
	return server{s, t, s.Client(site.AdminToken()), bintest.NewClient(t, "http://"+metrics, "")}
}

func (s server) metric(series string) float64 {
	s.t.Helper()
	match := regexp.MustCompile(`(?m)^voidkeys_` + regexp.QuoteMeta(series) + ` (.*)`).FindSubmatch(s.metrics.Get("/metrics").Body)
	if match == nil {
		s.t.Fatalf("%s is not served", series)
	}
	return Must(strconv.ParseFloat(string(match[1]), 64))
}

// revokeActiveKey also checks that the revocation is published.
func (s server) revokeActiveKey() {
	s.t.Helper()
	id := s.admin.Keys().Keys[0].ID
	s.admin.Post(void+"/keys/"+id+"/revoke", `{"reason":"stolen"}`).Want(http.StatusOK)
	if list := s.admin.Keys(); len(list.Revoked) == 0 || list.Revoked[0].ID != id {
		s.t.Fatalf("%s is not published as revoked: %+v", id, list)
	}
}

func refused(t *testing.T, reply bintest.Reply, code, cause string) {
	t.Helper()
	if reply.Want(http.StatusServiceUnavailable).Text("code") != code || !strings.Contains(reply.Text("detail"), cause) {
		t.Fatalf("got %s, want %s with %q", reply.Body, code, cause)
	}
}
