package delivery

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/host/egress"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// misbehaviour is what an endpoint does with a request, and what must be recorded of that.
type misbehaviour struct {
	first   string        // written once
	forever string        // then written again and again
	pause   time.Duration // between those
	hangUp  bool

	status         int
	excerpt, error string // the excerpt's start, and a part of the error
}

const okLine = "HTTP/1.1 200 OK\r\n"

var misbehaviours = map[string]misbehaviour{
	"no-answer":        {error: "no reply within 10s"},
	"hang-up":          {hangUp: true, error: "closed the connection without a whole reply"},
	"half-a-head":      {first: okLine, hangUp: true, error: "closed the connection without a whole reply"},
	"stalled-head":     {first: okLine, error: "no reply within 10s"},
	"not-http":         {first: "\x00\xff\x1b[2J\r\n\r\n", error: "malformed"},
	"dripping-head":    {first: okLine + "X: ", forever: "x", pause: 200 * time.Millisecond, error: "no reply within 10s"},
	"endless-head":     {first: okLine, forever: strings.Repeat("X: y\r\n", 1000), status: 200, excerpt: "(the reply's headers are malformed)"},
	"endless-interim":  {forever: "HTTP/1.1 102 Processing\r\n\r\n", error: "exceeded"},
	"status-zero":      {first: "HTTP/1.1 000 None\r\nContent-Length: 0\r\n\r\n", error: "status"},
	"status-999":       {first: "HTTP/1.1 999 Odd\r\nContent-Length: 0\r\n\r\n", status: 999},
	"upgrade":          {first: "HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n", status: 101},
	"redirect":         {first: "HTTP/1.1 307 Moved\r\nLocation: /again\r\nContent-Length: 0\r\n\r\n", status: 307},
	"binary-body":      {first: "HTTP/1.1 500 No\r\nContent-Length: 5\r\n\r\na\x00\xff\x1bz", status: 500, excerpt: "a\ufffd\ufffd\ufffdz"},
	"endless-body":     {first: okLine + "\r\n", forever: strings.Repeat("\xff", 64<<10), status: 200, excerpt: "\ufffd"},
	"dripping-body":    {first: okLine + "\r\n", forever: "x", pause: 200 * time.Millisecond, status: 200},
	"body-never-comes": {first: okLine + "Content-Length: 999999999999\r\n\r\n", status: 200},
}

// serve listens until the test ends, and counts the requests.
func (m misbehaviour) serve(t *testing.T) (url string, requests *atomic.Int64) {
	listener := storetest.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	requests = new(atomic.Int64)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go m.answer(conn, requests)
		}
	}()
	return "http://" + listener.Addr().String(), requests
}

func (m misbehaviour) answer(conn net.Conn, requests *atomic.Int64) {
	defer conn.Close()
	for in := bufio.NewReader(conn); ; {
		request, err := http.ReadRequest(in)
		if err != nil {
			return
		}
		requests.Add(1)
		_, _ = io.Copy(io.Discard, request.Body)
		for _, err = io.WriteString(conn, m.first); err == nil && m.forever != ""; time.Sleep(m.pause) {
			_, err = io.WriteString(conn, m.forever)
		}
		if m.hangUp {
			return
		}
	}
}

func (m misbehaviour) isRecordedIn(d queue.Delivery) bool {
	if len(d.Attempts) != 1 {
		return false
	}
	a := d.Attempts[0]
	// The allowance is for a busy machine's timers.
	return time.Duration(a.DurationMS)*time.Millisecond < egress.Timeout+5*time.Second &&
		a.StatusCode == m.status && (d.Status == queue.Delivered) == (m.status == 200) &&
		strings.HasPrefix(a.Excerpt, m.excerpt) && len([]rune(a.Excerpt)) <= egress.MaxExcerpt &&
		strings.Contains(a.Error, m.error) && (a.Error == "") == (m.error == "")
}

// memoryTaken is all that the Go runtime has had from the system, which never shrinks.
var memoryTaken = regexp.MustCompile(`(?m)^go_memstats_sys_bytes (\S+)$`)

func TestWhateverAnEndpointDoesOneTrueAttemptIsRecorded(t *testing.T) {
	eachCluster(t, func(t *testing.T, c *cluster) {
		requests := map[string]*atomic.Int64{}
		for name, m := range misbehaviours {
			var url string
			url, requests[name] = m.serve(t)
			c.aim(name, url)
			c.publish(name, name, 0)
		}
		c.finished()
		for name, m := range misbehaviours {
			if d := c.deliveries("eventId=" + name)[0]; !m.isRecordedIn(d) || requests[name].Load() != 1 {
				t.Errorf("%s got %d requests, recorded as %s %+v", name, requests[name].Load(), d.Status, d.Attempts)
			}
		}
		for _, server := range c.servers {
			metrics := bintest.NewClient(t, server.ListenerURL("metrics"), "").Get("/metrics").Body
			if taken := storetest.Must(strconv.ParseFloat(string(memoryTaken.FindSubmatch(metrics)[1]), 64)); taken > 150e6 {
				t.Errorf("a replica took %.0f MB", taken/1e6)
			}
		}
	})
}
