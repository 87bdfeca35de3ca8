package connlimit

import (
	"context"
	"net"
	"time"
)

const (
	// maxSeats bounds one lobby. A seat costs an open file, and a goroutine until its client has sent something.
	maxSeats = 8192
	// startSize is enough for the first line of a request.
	startSize = 256
)

// arrival is a connection that has no place yet.
type arrival struct {
	socket net.Conn
	start  []byte // what has been read from it
}

// lobby is where connections wait while every place is taken. In the system's queue an urgent request would
// wait behind all the others, and once that is full it would not even get in.
type lobby struct {
	isUrgent         func(start []byte) bool
	seats            places
	urgent, ordinary chan *arrival
}

// Prefer lets a new connection go ahead of those that wait for a place, if isUrgent says so of its first bytes.
// Each port may keep a number of files open for that. It must be called before Limit, and does nothing for
// a port with TLS, whose requests cannot be read without the memory that a place stands for.
func (l *Limiter) Prefer(isUrgent func(start []byte) bool, files int) {
	l.isUrgent, l.seats = isUrgent, min(files, maxSeats)
}

func (l *Limiter) newLobby() *lobby {
	return &lobby{l.isUrgent, make(places, l.seats), make(chan *arrival, l.seats), make(chan *arrival, l.seats)}
}

func (b *lobby) empty() bool { return len(b.seats) == 0 }

// join waits only for a seat, which the ushering frees even once the port has closed.
func (b *lobby) join(socket net.Conn) {
	b.seats <- struct{}{}
	go b.lineUp(socket)
}

func (b *lobby) lineUp(socket net.Conn) {
	start := make([]byte, startSize)
	_ = socket.SetReadDeadline(time.Now().Add(slowGrace))
	n, _ := socket.Read(start) // the server's own read finds out if the client has left
	_ = socket.SetReadDeadline(time.Time{})
	line := b.ordinary
	if b.isUrgent(start[:n]) {
		line = b.urgent
	}
	line <- &arrival{socket, start[:n]}
}

// usher calls enter for each arrival, until ctx has ended and the lobby is empty. Anyone can claim to be
// urgent, so the two lines have equal chances.
func (b *lobby) usher(ctx context.Context, enter func(*arrival)) {
	for ctx.Err() == nil || !b.empty() {
		ended := ctx.Done()
		if !b.empty() {
			ended = nil
		}
		select {
		case a := <-b.urgent:
			enter(a)
		case a := <-b.ordinary:
			enter(a)
		case <-ended:
			continue
		}
		b.seats.free()
	}
}
