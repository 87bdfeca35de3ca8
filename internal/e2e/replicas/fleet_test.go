package replicas

import (
	"bytes"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
)

var snapshot = []byte(`{"title":"Hello"}`)

func TestMain(m *testing.M) { pgtest.Main(m) }

// fleet is a store and its replicas, on SQLite if it has no database URL. Commands always reach the database directly.
type fleet struct {
	*bintest.Site
	t        *testing.T
	admin    string
	replicas []*bintest.Server
}

func newFleet(t *testing.T, databaseURL string, initArgs ...string) *fleet {
	f := &fleet{t: t, admin: strings.Repeat("admin", 8)}
	f.Site = bintest.New(t, "VOIDKEYS_DATABASE_URL="+databaseURL, "VOIDKEYS_ADMIN_TOKEN="+f.admin)
	f.Run(append([]string{"init"}, initArgs...)...).OK()
	return f
}

func (f *fleet) add(replicas int, args ...string) *fleet {
	for range replicas {
		f.replicas = append(f.replicas, f.serve(args...))
	}
	return f
}

// serve takes a port that stays its own. Producers go on calling a replica that has ended, and must not reach another test's.
func (f *fleet) serve(args ...string) *bintest.Server {
	return f.Serve(append([]string{"--listen", bintest.FreeAddress(f.t)}, args...)...)
}

func (f *fleet) client(replica int) *bintest.Client { return f.replicas[replica].Client(f.admin) }

// withLedgerOff has the default project record nothing, so that it can sign while the database is away.
func (f *fleet) withLedgerOff() *fleet {
	f.Run("project", "update", "void", "--ledger-mode", "off").OK()
	return f
}

// newToken makes a producer's token.
func (f *fleet) newToken() (id, token string) {
	made := f.client(1).Post("/api/tokens", `{"name":"producer","scopes":["sign","publish"]}`).Want(http.StatusCreated)
	return made.Text("id"), made.Text("token")
}

// agrees waits until every replica serves the stored list, byte for byte and under one ETag.
func (f *fleet) agrees() bintest.KeyList {
	f.t.Helper()
	stored := f.Keys()
	var first bintest.Reply
	for i := range f.replicas {
		c := f.client(i)
		bintest.Eventually(f.t, fmt.Sprint("replica ", i, " to serve the stored list"), func() bool { return reflect.DeepEqual(c.Keys(), stored) })
		reply := c.Get("/api/keys")
		if i == 0 {
			first = reply
		}
		if etag := reply.Header.Get("ETag"); etag == "" || etag != first.Header.Get("ETag") || !bytes.Equal(reply.Body, first.Body) {
			f.t.Fatalf("replica %d serves %s as %s, and the first %s as %s", i, reply.Body, etag, first.Body, first.Header.Get("ETag"))
		}
	}
	return stored
}

// healed requires that each replica can write, and that all see what the others wrote.
func (f *fleet) healed() {
	f.t.Helper()
	for i := range f.replicas {
		c := f.client(i)
		bintest.Eventually(f.t, fmt.Sprint("replica ", i, " to write"), func() bool {
			return c.Post("/api/projects/void/keys/rotate", `{"now":true}`).Status == http.StatusOK
		})
	}
	f.agrees()
	f.Run("audit", "verify").OK()
}

// logs waits until every replica has logged a phrase.
func (f *fleet) logs(phrase string) {
	f.t.Helper()
	for _, r := range f.replicas {
		r.Await(phrase, func() bool { return strings.Contains(r.Stderr(), phrase) })
	}
}

// load is a producer and a receiver that keep calling one replica.
type load struct {
	f       *fleet
	rounds  atomic.Int64
	leaving atomic.Bool // the replica was told to stop, so it may close its port
	stop    func()
}

func (f *fleet) load(replica int) *load {
	l, c, done := &load{f: f}, f.client(replica), make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for l.round(c) {
			l.rounds.Add(1)
			select {
			case <-done:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	l.stop = sync.OnceFunc(func() { close(done); running.Wait() })
	f.t.Cleanup(l.stop)
	l.goesOn()
	return l
}

func (f *fleet) loadAll() (loads []*load) {
	for i := range f.replicas {
		loads = append(loads, f.load(i))
	}
	return loads
}

func (l *load) round(c *bintest.Client) bool {
	var sig bintest.Signature
	var list bintest.KeyList
	if !l.call(c, http.MethodPost, "/api/sign", snapshot, &sig) || !l.call(c, http.MethodGet, "/api/keys", nil, &list) {
		return false
	}
	if err := list.Verify(snapshot, sig); err != nil {
		l.f.t.Error(err)
		return false
	}
	return true
}

func (l *load) call(c *bintest.Client, method, path string, body, into any) bool {
	reply, err := c.Try(method, path, body)
	if err != nil && l.leaving.Load() {
		return false
	}
	if err != nil || reply.Status != http.StatusOK || json.Unmarshal(reply.Body, into) != nil {
		l.f.t.Errorf("%s%s failed under load: %v, status %d: %s", c.URL, path, err, reply.Status, reply.Body)
		return false
	}
	return true
}

// goesOn waits for more signatures, which shows that the load was there.
func (l *load) goesOn() {
	l.f.t.Helper()
	want := l.rounds.Load() + 5
	bintest.Eventually(l.f.t, "more signatures", func() bool { return l.rounds.Load() >= want || l.f.t.Failed() })
}

func goOn(loads []*load) {
	for _, l := range loads {
		l.goesOn()
	}
}
