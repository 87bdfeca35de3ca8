// Package connlimit bounds the connections of a process's HTTP servers, and the memory that they can
// hold before any token has been checked.
//
// When all places are taken, a new connection gets the place of the one that has been idle longest, which
// includes one that has sent part of a request. Failing that, it gets the place of a request that is
// waiting for its client to send or to read. An HTTP/1.1 request on which the server is working is never cut off.
package connlimit

import (
	"cmp"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// These are how long a connection is safe from being closed, so that a flood of new ones cannot
	// close an honest client's before it has had its turn.
	idleGrace = 500 * time.Millisecond
	slowGrace = 2 * time.Second

	// These give the part of the places that is freed at once. Freeing them one at a time is too slow
	// for a flood, which then fills the system's queue, and that turns new clients away.
	idleDivisor = 2
	slowDivisor = 16

	lookEvery = 100 * time.Millisecond // for a connection to close, while none may be

	// extraStreams is how many requests HTTP/2 may add, beyond one on each connection.
	extraStreams = 512
)

// Limiter is the places that some servers share.
type Limiter struct {
	connections, streams places

	isUrgent func(start []byte) bool // see Prefer
	seats    int                     // in each lobby

	queued atomic.Int32 // new connections that wait for a place
	shed   atomic.Int64

	mu   sync.Mutex
	open map[*conn]struct{}
}

// places is a semaphore.
type places chan struct{}

func (p places) tryTake() bool {
	select {
	case p <- struct{}{}:
		return true
	default:
		return false
	}
}

func (p places) full() bool { return len(p) == cap(p) }

func (p places) free() { <-p }

// New returns a limiter with places for a number of connections.
func New(connections int) *Limiter {
	return &Limiter{connections: make(places, connections), streams: make(places, extraStreams), open: map[*conn]struct{}{}}
}

// Stats is the state of a limiter.
type Stats struct {
	Open, Limit int
	Shed        int64 // connections closed to make room, ever
}

// Stats returns the present state.
func (l *Limiter) Stats() Stats { return Stats{len(l.connections), cap(l.connections), l.shed.Load()} }

// place waits for a place for a new connection, closing others if it must. It returns nil if stop is closed first.
func (l *Limiter) place(socket net.Conn, stop <-chan struct{}) *conn {
	if !l.connections.tryTake() && !l.awaitPlace(stop) {
		return nil
	}
	c := &conn{Conn: socket, limiter: l, idleSince: time.Now()}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open[c] = struct{}{}
	return c
}

func (l *Limiter) awaitPlace(stop <-chan struct{}) bool {
	l.queued.Add(1)
	defer l.queued.Add(-1)
	for {
		select {
		case <-stop: // a port that has closed makes no room
			return false
		default:
		}
		l.closeAll(l.leastUseful(func(*conn) bool { return true }, cap(l.connections)))
		select {
		case l.connections <- struct{}{}:
			return true
		case <-stop:
		case <-time.After(lookEvery):
		}
	}
}

// takeStream takes a place for an extra request on c. A request that waits holds memory too, so it
// waits only if it has closed another connection whose streams had stalled.
func (l *Limiter) takeStream(c *conn) bool {
	if l.streams.tryTake() {
		return true
	}
	stalled := l.leastUseful(func(other *conn) bool { return other != c && other.streams.Load() > 0 }, 1)
	if len(stalled) == 0 {
		return false
	}
	l.closeAll(stalled)
	select {
	case l.streams <- struct{}{}:
		return true
	case <-time.After(slowGrace):
		return false
	}
}

func (l *Limiter) closeAll(conns []*conn) {
	for _, c := range conns {
		l.shed.Add(1)
		go c.Close() // which waits for the connection's own goroutine
	}
}

// leastUseful returns the connections to close for room among a number of places, and does not return them again.
func (l *Limiter) leastUseful(among func(*conn) bool, total int) []*conn {
	type candidate struct {
		*conn
		age time.Duration
	}
	var idle, slow []candidate
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.open {
		requests, age := c.state()
		isIdle, blocked := requests == 0, c.blocked.Load() > 0
		switch {
		case !among(c):
		case isIdle && (blocked || c.reading.Load()) && age > idleGrace: // otherwise it is waiting for a processor
			idle = append(idle, candidate{c, age})
		case !isIdle && blocked && age > slowGrace:
			slow = append(slow, candidate{c, age})
		}
	}
	candidates, n := idle, total/idleDivisor
	if len(idle) == 0 {
		candidates, n = slow, total/slowDivisor
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.age, a.age) })
	chosen := make([]*conn, min(max(n, 1), len(candidates)))
	for i := range chosen {
		chosen[i] = candidates[i].conn
		delete(l.open, chosen[i])
	}
	return chosen
}

// otherFiles is left for the database, KMS, the listeners, the log and the runtime.
const otherFiles = 64

// ForDeliveries returns how many of the files that the process may open are for outgoing deliveries.
func ForDeliveries() int { return max(openFiles()/4, 4) }

// Affordable returns how many incoming connections the rest of that limit allows.
func Affordable() int { return max(openFiles()-ForDeliveries()-otherFiles, openFiles()/8) }
