package connlimit

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

const (
	whole       = "GET / HTTP/1.1\r\nHost: x\r\n\r\n"
	working     = "GET /work HTTP/1.1\r\nHost: x\r\n\r\n"
	urgent      = "DELETE / HTTP/1.1\r\nHost: x\r\n\r\n"
	partOfBody  = "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\nabc"
	partOfHead  = "GET / HTTP/1.1\r\nHost: x\r\n"
	endlessRead = "GET /endless HTTP/1.1\r\nHost: x\r\n\r\n"
)

type rig struct {
	*httptest.Server
	t       *testing.T
	limiter *Limiter
	tls     *tls.Config   // for clients, if the server has TLS
	finish  chan struct{} // ends the requests to /work
}

func start(t *testing.T, connections int, secure bool) *rig {
	t.Parallel()
	r := &rig{t: t, limiter: New(connections), finish: make(chan struct{})}
	r.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/refuse" || secure != (req.TLS != nil) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		_, err := io.Copy(io.Discard, req.Body)
		if req.URL.Path == "/work" {
			<-r.finish
		}
		for req.URL.Path == "/endless" && err == nil {
			_, err = w.Write(make([]byte, 1<<20))
		}
	}))
	if secure {
		donor := httptest.NewTLSServer(nil) // of a certificate
		donor.Close()
		r.Config.TLSConfig = &tls.Config{Certificates: donor.TLS.Certificates}
		r.tls = donor.Client().Transport.(*http.Transport).TLSClientConfig
	}
	r.limiter.Prefer(func(start []byte) bool { return string(start) == urgent }, 100)
	socket := r.limiter.Limit(r.Config, r.Listener)
	go func() { _ = r.Config.Serve(socket) }()
	t.Cleanup(func() { _ = r.Config.Close() })
	return r
}

func (r *rig) send(text string) net.Conn {
	r.t.Helper()
	c, err := net.Dial("tcp", r.Listener.Addr().String())
	if err != nil {
		r.t.Fatal(err)
	}
	if r.tls != nil {
		config := r.tls.Clone()
		config.ServerName = "127.0.0.1"
		c = tls.Client(c, config)
	}
	r.t.Cleanup(func() { _ = c.Close() })
	_ = c.SetDeadline(time.Now().Add(time.Minute))
	if _, err := io.WriteString(c, text); err != nil {
		r.t.Fatal(err)
	}
	return c
}

func (r *rig) want(c net.Conn, status int) {
	r.t.Helper()
	reply, err := http.ReadResponse(bufio.NewReader(c), nil)
	if err != nil {
		r.t.Fatal(err)
	}
	defer reply.Body.Close()
	if reply.StatusCode != status {
		r.t.Fatalf("got %s, want %d", reply.Status, status)
	}
}

func TestNewClientDisplacesOneThatKeepsTheServerWaitingButNoWork(t *testing.T) {
	for name, text := range map[string]string{"silent": "", "idle": whole, "headers": partOfHead, "body": partOfBody, "reply": endlessRead} {
		t.Run(name, func(t *testing.T) {
			r := start(t, 2, false)
			oldest := r.send(working)
			r.send(text)
			r.want(r.send(whole), http.StatusOK)
			close(r.finish)
			r.want(oldest, http.StatusOK)
		})
	}
}

// crowd fills the one place of a rig, and its lobby with requests that would each keep that place.
func (r *rig) crowd() (waiting []net.Conn) {
	r.send(working)
	bintest.Eventually(r.t, "the place to be taken", func() bool { return r.limiter.Stats().Open == 1 })
	for range 50 {
		waiting = append(waiting, r.send(working))
	}
	bintest.Eventually(r.t, "a wait for it", func() bool { return r.limiter.queued.Load() == 1 })
	return waiting
}

func TestUrgentRequestOvertakesThoseThatWaitForAPlace(t *testing.T) {
	r := start(t, 1, false)
	waiting := r.crowd()
	revocation, answered := r.send(urgent), make(chan struct{})
	go func() {
		_, _ = revocation.Read(make([]byte, 1))
		close(answered)
	}()
	for ahead := 0; ahead < len(waiting)-10; ahead++ {
		select {
		case r.finish <- struct{}{}:
			time.Sleep(20 * time.Millisecond)
		case <-answered:
			close(r.finish)
			r.want(waiting[len(waiting)-1], http.StatusOK)
			return
		}
	}
	t.Error("the urgent request waited behind the others")
}

func TestClosingThePortClosesTheConnectionsThatWait(t *testing.T) {
	r := start(t, 1, false)
	defer close(r.finish)
	waiting := r.crowd()
	_ = r.Config.Close()
	for _, c := range waiting {
		if _, err := c.Read(make([]byte, 1)); err == nil || os.IsTimeout(err) {
			t.Fatalf("a connection was left open: %v", err)
		}
	}
}

func TestIdleConnectionGoesBeforeAnOlderSlowRequest(t *testing.T) {
	r := start(t, 2, false)
	slow := r.send(partOfBody)
	r.send("")
	time.Sleep(slowGrace + lookEvery)
	r.want(r.send(whole), http.StatusOK)
	_, _ = io.WriteString(slow, "defghi")
	r.want(slow, http.StatusOK)
	if got := r.limiter.Stats().Shed; got != 1 {
		t.Errorf("%d connections were shed", got)
	}
}

func withAndWithoutTLS(t *testing.T, test func(*rig)) {
	t.Parallel()
	t.Run("plain", func(t *testing.T) { test(start(t, 200, false)) })
	t.Run("TLS", func(t *testing.T) { test(start(t, 200, true)) })
}

func TestLongHeadersAndBodiesNeitherWaitNorDisplaceAnyone(t *testing.T) {
	withAndWithoutTLS(t, func(r *rig) {
		cookie := partOfHead + "Cookie: " + strings.Repeat("x", 8<<10) + "\r\n"
		post := "POST /refuse HTTP/1.1\r\nHost: x\r\nContent-Length: 20000\r\n\r\n" + strings.Repeat("\n", 20000)
		var unfinished, refused []net.Conn
		for range 40 {
			unfinished = append(unfinished, r.send(cookie))
			refused = append(refused, r.send(post))
		}
		r.want(r.send(cookie+"\r\n"), http.StatusOK)
		for i := range 40 {
			_, _ = io.WriteString(unfinished[i], "\r\n")
			r.want(unfinished[i], http.StatusOK)
			r.want(refused[i], http.StatusForbidden)
			_, _ = io.WriteString(refused[i], whole)
			r.want(refused[i], http.StatusOK)
		}
	})
}

func TestUnfinishedHeadersOfManyLinesAreRefusedAtOnce(t *testing.T) {
	withAndWithoutTLS(t, func(r *rig) {
		c := r.send(whole)
		r.want(c, http.StatusOK)
		_, _ = io.WriteString(c, partOfHead+strings.Repeat("A: b\r\n", maxFields+1))
		r.want(c, http.StatusBadRequest)
	})
}

func TestPlainRequestToTheTLSPortIsAnswered(t *testing.T) {
	r := start(t, 2, true)
	r.tls = nil
	r.want(r.send(whole), http.StatusBadRequest)
}

func TestTooManyHeaderFieldsAreRefused(t *testing.T) {
	r := start(t, 2, false)
	head := partOfHead
	for i := range maxFields {
		head += fmt.Sprintf("F%d: x\r\n", i)
	}
	r.want(r.send(head+"\r\n"), http.StatusOK)
	r.want(r.send(head+"More: x\r\n\r\n"), http.StatusRequestHeaderFieldsTooLarge)
}

// http2 returns a function that makes requests on a connection of its own. It gives 0 for one that is cut off.
func (r *rig) http2() func(path string, body io.Reader) int {
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: r.tls.Clone(), ForceAttemptHTTP2: true}}
	return func(path string, body io.Reader) int {
		ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
		defer cancel()
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+r.Listener.Addr().String()+path, body)
		reply, err := client.Do(request)
		if err != nil {
			return 0
		}
		defer reply.Body.Close()
		_, _ = io.Copy(io.Discard, reply.Body) // which ends when the handler has
		return reply.StatusCode
	}
}

// stall opens a connection with two requests whose bodies never come. One of them takes a place for a stream.
func (r *rig) stall() (post func(string, io.Reader) int) {
	post = r.http2()
	post("/", nil)
	for range 2 {
		body, sender := io.Pipe()
		r.t.Cleanup(func() { _ = sender.Close() })
		go post("/", body)
	}
	bintest.Eventually(r.t, "a stream to take a place", func() bool { return len(r.limiter.streams) > 0 })
	return post
}

func TestRequestPastTheStreamsIsRefusedAndItsRetryIsServed(t *testing.T) {
	r := start(t, 4, true)
	r.limiter.streams = make(places, 1)
	post := r.stall()
	for _, want := range []int{http.StatusServiceUnavailable, http.StatusOK} {
		if got := post("/", nil); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
		time.Sleep(lookEvery)
	}
}

func TestStalledStreamsGiveWayThoughQuickOnesShareTheirConnection(t *testing.T) {
	r := start(t, 4, true)
	r.limiter.streams = make(places, 2)
	stalling := r.stall()
	time.Sleep(slowGrace + lookEvery)
	stalling("/", nil)

	post := r.http2()
	post("/", nil)
	statuses := make(chan int, 3)
	for range 3 {
		go func() { statuses <- post("/work", nil) }()
	}
	bintest.Eventually(r.t, "the stalled connection to be closed", func() bool { return r.limiter.Stats().Shed > 0 })
	close(r.finish)
	for range 3 {
		if got := <-statuses; got != http.StatusOK {
			t.Errorf("got %d", got)
		}
	}
}
