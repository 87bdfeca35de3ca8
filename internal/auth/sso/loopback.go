package sso

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"html"
	"net"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/oauth2"
)

// browserWait bounds a browser's request, and the wait for its reply to be written.
const browserWait = 2 * time.Second

// lastPage has an icon of its own, since the port will be closed when a browser asks for one.
const lastPage = `<!doctype html><html lang="en"><meta name="color-scheme" content="light dark"><link rel="icon" href="data:,">
<title>voidkeys login</title><p>%s</p></html>`

// Loopback is the command's half of a Login: the port to which the browser comes back.
type Loopback struct {
	server   string
	login    Login
	verifier string
	http     *http.Server
	replies  chan url.Values
}

// Listen starts a login at a server. Port 0 takes a free one.
func Listen(server string, port uint16) (*Loopback, error) {
	socket, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return nil, err
	}
	l := &Loopback{server: server, verifier: oauth2.GenerateVerifier(), replies: make(chan url.Values, 1)}
	l.login = Login{Port: socket.Addr().(*net.TCPAddr).AddrPort().Port(), Challenge: oauth2.S256ChallengeFromVerifier(l.verifier), State: rand.Text()}
	l.http = &http.Server{Handler: http.HandlerFunc(l.receive), ReadTimeout: browserWait}
	go func() { _ = l.http.Serve(socket) }() // until Close
	return l, nil
}

// Link is where the person signs in.
func (l *Loopback) Link() string { return l.server + StartPath + "?" + l.login.Query().Encode() }

// receive ignores a request without the state, since any page that the browser shows can send one.
func (l *Loopback) receive(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	reply := r.URL.Query()
	if subtle.ConstantTimeCompare([]byte(reply.Get("state")), []byte(l.login.State)) != 1 {
		http.Error(w, "This is not the login that is waiting here. Use the link that it printed.", http.StatusBadRequest)
		return
	}
	text := "Return to the terminal. You can close this page."
	if err := l.check(reply); err != nil {
		text = fmt.Sprintf("You are not signed in: %v.", err)
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = fmt.Fprintf(w, lastPage, html.EscapeString(text)) // fails only if the browser has gone
	select {
	case l.replies <- reply:
	default: // a reload
	}
}

func (l *Loopback) check(reply url.Values) error {
	switch {
	case reply.Get("server") != l.server:
		return fmt.Errorf("%s sent the browser on to another server, %.200q, whose code it must not get; check --url", l.server, reply.Get("server"))
	case reply.Has("error"):
		return errors.New(reply.Get("error"))
	}
	return nil
}

// Await returns what to post to LoginPath, once the browser has come back.
func (l *Loopback) Await(ctx context.Context) (Redemption, error) {
	ctx, cancel := context.WithTimeout(ctx, AttemptLife+loginCodeLife)
	defer cancel()
	select {
	case <-ctx.Done():
		return Redemption{}, errors.New(`no browser came back in time; run "voidkeys login" again, and open its link on this machine`)
	case reply := <-l.replies:
		if err := l.check(reply); err != nil {
			return Redemption{}, err
		}
		return Redemption{Code: reply.Get("code"), Verifier: l.verifier}, nil
	}
}

// Close lets the browser have its page, and frees the port.
func (l *Loopback) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), browserWait)
	defer cancel()
	_ = l.http.Shutdown(ctx)
}
