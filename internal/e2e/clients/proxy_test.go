package clients

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"
)

// A fault answers a request in place of the service, which it may call.
type fault func(w http.ResponseWriter, r *http.Request, service http.Handler)

// A proxy stands between one client and the service.
type proxy struct {
	*httptest.Server

	mu       sync.Mutex
	arrivals []time.Time
}

// startProxy lets a fault answer the first requests, and passes on the rest.
func startProxy(t *testing.T, target string, fail fault, faulty int) *proxy {
	service := httputil.NewSingleHostReverseProxy(must(url.Parse(target)))
	service.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	p := &proxy{}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		earlier := len(p.arrivals)
		p.arrivals = append(p.arrivals, time.Now())
		p.mu.Unlock()
		if earlier < faulty {
			fail(w, r, service)
		} else {
			service.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(p.Close)
	return p
}

func (p *proxy) requests() []time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.arrivals)
}

// forward has the service act on a request, and keeps its reply from the client.
func forward(r *http.Request, service http.Handler) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	service.ServeHTTP(reply, r)
	return reply
}

func relay(w http.ResponseWriter, reply *httptest.ResponseRecorder, body []byte) {
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = w.Write(body)
}

func loseRequest(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

func loseReply(_ http.ResponseWriter, r *http.Request, service http.Handler) {
	forward(r, service)
	panic(http.ErrAbortHandler)
}

func cutReply(w http.ResponseWriter, r *http.Request, service http.Handler) {
	reply := forward(r, service)
	relay(w, reply, reply.Body.Bytes()[:reply.Body.Len()-1])
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}

func hang(_ http.ResponseWriter, r *http.Request, service http.Handler) {
	forward(r, service)
	<-r.Context().Done()
}

func gatewayTimeout(w http.ResponseWriter, r *http.Request, service http.Handler) {
	forward(r, service)
	http.Error(w, "<html>Gateway Timeout</html>", http.StatusGatewayTimeout)
}

func refuse(status int, code, retryAfter string) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, `{"status":%d,"code":%q,"detail":"not\nnow"}`, status, code)
	}
}

func tooLarge(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	http.Error(w, "<html>413 Request Entity Too Large</html>", http.StatusRequestEntityTooLarge)
}

func redirect(w http.ResponseWriter, r *http.Request, _ http.Handler) {
	http.Redirect(w, r, r.URL.RequestURI(), http.StatusTemporaryRedirect)
}

func loginPage(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	_, _ = io.WriteString(w, "<html>Sign in</html>")
}

func wrongToken(w http.ResponseWriter, r *http.Request, service http.Handler) {
	r.Header.Set("Authorization", r.Header.Get("Authorization")+"x")
	service.ServeHTTP(w, r)
}

func alterRequest(w http.ResponseWriter, r *http.Request, service http.Handler) {
	r.Body = io.NopCloser(bytes.NewReader(alter(must(io.ReadAll(r.Body)))))
	service.ServeHTTP(w, r)
}

func alterReply(w http.ResponseWriter, r *http.Request, service http.Handler) {
	reply := forward(r, service)
	relay(w, reply, alter(reply.Body.Bytes()))
}

// value finds the first character of a signature, a snapshot, an event's id or a receipt's root.
var value = regexp.MustCompile(`(?:"sig":"|"snapshots": ?\["|"id":"|^raw |\n\n.+\n\d+\n)(.)`)

// alter changes one character so that the body is as well formed as before.
func alter(body []byte) []byte {
	at := value.FindSubmatchIndex(body)[2]
	if body[at] == 'A' {
		body[at] = 'B'
	} else {
		body[at] = 'A'
	}
	return body
}
