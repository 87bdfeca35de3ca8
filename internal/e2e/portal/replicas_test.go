package portal

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// twoReplicas serves one store on PostgreSQL behind a balancer, so that no page or form goes to the replica that had the one before.
func twoReplicas(t *testing.T, flags ...string) (address string, api *bintest.Client) {
	admin := strings.Repeat("admin", 8)
	site := bintest.New(t, "VOIDKEYS_DATABASE_URL="+pgtest.URL(t), "VOIDKEYS_ADMIN_TOKEN="+admin)
	site.Run("init").OK()
	var replicas [2]*httputil.ReverseProxy
	for i := range replicas {
		target, _ := url.Parse(site.Serve(append(flags, "--dev-networks", "127.0.0.0/8")...).URL)
		replicas[i] = httputil.NewSingleHostReverseProxy(target)
	}
	var turn atomic.Int64
	balancer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/portal/assets/") {
			turn.Add(1)
		}
		replicas[turn.Load()%2].ServeHTTP(w, r)
	}))
	t.Cleanup(balancer.Close)
	return balancer.URL, bintest.NewClient(t, balancer.URL, admin)
}
