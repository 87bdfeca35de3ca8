package delivery

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
)

const clusterAPI = "/api/projects/void"

// cluster is a store and its replicas, which may deliver to loopback.
type cluster struct {
	*bintest.Site
	t       *testing.T
	servers []*bintest.Server
	clients []atomic.Pointer[bintest.Client]
}

var clusterToken = strings.Repeat("admin", 8)

// newCluster uses SQLite if databaseURL is empty.
func newCluster(t *testing.T, databaseURL string, replicas int) *cluster {
	c := &cluster{t: t, servers: make([]*bintest.Server, replicas), clients: make([]atomic.Pointer[bintest.Client], replicas)}
	c.Site = bintest.New(t, "VOIDKEYS_ADMIN_TOKEN="+clusterToken)
	if databaseURL != "" {
		c.Site = c.With("VOIDKEYS_DATABASE_URL=" + databaseURL)
	}
	c.Run("init").OK()
	for i := range replicas {
		c.start(i)
	}
	return c
}

// eachCluster runs a parallel subtest with one replica on SQLite, and another with two on PostgreSQL.
func eachCluster(t *testing.T, test func(*testing.T, *cluster)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { t.Parallel(); test(t, newCluster(t, "", 1)) })
	t.Run("postgres", func(t *testing.T) { t.Parallel(); test(t, newCluster(t, pgtest.URL(t), 2)) })
}

// start takes a port that stays its own. Producers go on calling a replica that has ended, and must not reach another test's.
func (c *cluster) start(replica int) {
	c.servers[replica] = c.Serve("--listen", bintest.FreeAddress(c.t), "--dev-networks", "127.0.0.0/8", "--metrics-listen", "127.0.0.1:0")
	c.clients[replica].Store(c.servers[replica].Client(clusterToken))
}

func (c *cluster) client() *bintest.Client { return c.clients[0].Load() }

// aim adds an endpoint for a tenant. It gets no retries, which could hide a failure.
func (c *cluster) aim(tenant, url string) {
	c.client().Post(clusterAPI+"/endpoints", map[string]any{"url": url, "environment": "development", "tenantId": tenant, "retryLimit": 0}).Want(http.StatusCreated)
}

// publish does as a producer should: it sends an event again, with the same id, until it is accepted.
func (c *cluster) publish(tenant, id string, replica int) {
	body := fmt.Sprintf(`{"id":%q,"type":"order.paid","tenantId":%q}`, id, tenant)
	for began := time.Now(); c.t.Context().Err() == nil && !c.t.Failed(); replica++ {
		reply, err := c.clients[replica%len(c.clients)].Load().Try(http.MethodPost, clusterAPI+"/events", body)
		switch {
		case err == nil && reply.Status == http.StatusAccepted:
			return
		case err == nil && reply.Status != http.StatusServiceUnavailable, time.Since(began) > bintest.Patience:
			c.t.Errorf("event %s: %v, status %d: %s", id, err, reply.Status, reply.Body)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (c *cluster) deliveries(query string) []queue.Delivery {
	var page struct {
		Items []queue.Delivery `json:"items"`
	}
	c.client().Get(clusterAPI + "/deliveries?" + query).Want(http.StatusOK).Decode(&page)
	return page.Items
}

// finished waits until no delivery is pending.
func (c *cluster) finished() {
	c.t.Helper()
	bintest.Eventually(c.t, "every delivery to finish", func() bool {
		time.Sleep(200 * time.Millisecond)
		return len(c.deliveries("status=pending&limit=1")) == 0
	})
}

// sink is an endpoint that counts how often it has accepted each event.
type sink struct {
	url  string
	gate atomic.Pointer[gate]

	mu       sync.Mutex
	accepted map[string]int
	cutAt    map[string]time.Time // when the sender hung up, for events that have yet to come again
	cut      int
	longest  time.Duration // from a cut to the next request
}

// gate keeps requests unanswered, so that a fault is sure to meet some in flight.
type gate struct {
	held atomic.Int64
	open chan struct{}
}

func newSink(t *testing.T) *sink {
	s := &sink{accepted: map[string]int{}, cutAt: map[string]time.Time{}}
	server := httptest.NewServer(s)
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	s.url = server.URL
	return s
}

func (s *sink) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	var event struct {
		ID string `json:"id"`
	}
	if body, err := io.ReadAll(r.Body); err != nil || json.Unmarshal(body, &event) != nil {
		panic(http.ErrAbortHandler)
	}
	if g := s.gate.Load(); g != nil {
		g.held.Add(1)
		select {
		case <-g.open:
		case <-r.Context().Done():
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if at, found := s.cutAt[event.ID]; found {
		s.longest = max(s.longest, time.Since(at))
		delete(s.cutAt, event.ID)
	}
	if r.Context().Err() != nil {
		s.cut++
		s.cutAt[event.ID] = time.Now()
		return
	}
	s.accepted[event.ID]++
}

// during runs a fault while a request is in flight. provoke must lead to one.
func (s *sink) during(t *testing.T, provoke, fault func()) {
	t.Helper()
	g := &gate{open: make(chan struct{})}
	s.gate.Store(g)
	defer close(g.open)
	provoke()
	bintest.Eventually(t, "a request in flight", func() bool { return g.held.Load() > 0 })
	fault()
	time.Sleep(100 * time.Millisecond) // for the news of closed connections
}

// hasCut reports whether the sender has hung up on any request.
func (s *sink) hasCut() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cut > 0
}

// tally returns how many events were accepted, and how many requests that took.
func (s *sink) tally() (events, requests int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range s.accepted {
		requests += n
	}
	return len(s.accepted), requests
}
