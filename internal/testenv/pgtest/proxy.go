package pgtest

import (
	"bytes"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A CommitFault is what a Proxy does to the commit of a transaction that has written.
type CommitFault int32

// The faults.
const (
	LoseReply CommitFault = iota + 1 // the server commits, and the client's connection closes
	Stall                            // the connection freezes before a COMMIT, so the server keeps the locks
)

// A Proxy is a network between clients and a database that can be made to fail.
type Proxy struct {
	URL string // of the same database, through the proxy

	target                   string
	commitFault, appendFault atomic.Int32
	delay                    atomic.Int64

	mu     sync.Mutex
	frozen bool
	links  []*link
}

// NewProxy listens on loopback until the test ends.
func NewProxy(t testing.TB, databaseURL string) *Proxy {
	t.Helper()
	parsed, err := url.Parse(databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{target: parsed.Host}
	parsed.Host = listener.Addr().String()
	p.URL = parsed.String()
	var accepting sync.WaitGroup
	accepting.Go(func() { p.accept(listener) })
	t.Cleanup(func() {
		_ = listener.Close()
		accepting.Wait()
		for _, l := range p.links {
			l.close()
		}
	})
	return p
}

// Freeze silences every connection for good, and those that are made until Thaw.
func (p *Proxy) Freeze() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.frozen = true
	for _, l := range p.links {
		l.frozen.Store(true)
	}
}

// Thaw lets new connections work. The old ones stay silent, as they do after a failover.
func (p *Proxy) Thaw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.frozen = false
}

// Delay adds to each round trip of the connections that are made from now on.
func (p *Proxy) Delay(d time.Duration) { p.delay.Store(int64(d)) }

// FailNextCommit applies a fault once. It passes over announcements and the ledger's work, which no caller may have asked for.
func (p *Proxy) FailNextCommit(fault CommitFault) { p.commitFault.Store(int32(fault)) }

// FailNextAppend is FailNextCommit for a transaction that adds entries to the ledger.
func (p *Proxy) FailNextAppend(fault CommitFault) { p.appendFault.Store(int32(fault)) }

// Armed reports whether a fault is still waiting for its commit.
func (p *Proxy) Armed() bool { return p.commitFault.Load() != 0 || p.appendFault.Load() != 0 }

func (p *Proxy) accept(listener net.Listener) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", p.target)
		if err != nil {
			_ = client.Close()
			continue
		}
		l := &link{proxy: p, client: client, server: server, prepared: map[string]statement{}}
		p.mu.Lock()
		l.frozen.Store(p.frozen)
		p.links = append(p.links, l)
		p.mu.Unlock()
		if delay := time.Duration(p.delay.Load()); delay > 0 {
			client = delayed(client, delay)
		}
		go l.relayRequests(client)
		go l.relayReplies()
	}
}

// delayed returns a connection from which all that conn sends can be read a moment later.
func delayed(conn net.Conn, delay time.Duration) net.Conn {
	type packet struct {
		data []byte
		due  time.Time
	}
	in, out := net.Pipe()
	packets := make(chan packet, 1024)
	go func() {
		defer close(packets)
		for buf := make([]byte, 32<<10); ; {
			n, err := conn.Read(buf)
			if err != nil {
				return
			}
			packets <- packet{bytes.Clone(buf[:n]), time.Now().Add(delay)}
		}
	}()
	go func() {
		defer in.Close()
		for p := range packets {
			time.Sleep(time.Until(p.due))
			_, _ = in.Write(p.data)
		}
	}()
	return out
}
