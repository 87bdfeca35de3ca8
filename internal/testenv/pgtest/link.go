package pgtest

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// The types of the messages of PostgreSQL's protocol that a link looks at.
const (
	// From the client.
	msgQuery = 'Q'
	msgParse = 'P'
	msgBind  = 'B'
	// midFlight are those that get no answer until another follows.
	midFlight = "PBDEC"

	// From the server.
	msgComplete = 'C'
	msgError    = 'E'
	msgReady    = 'Z'
	statusIdle  = "I"
)

var (
	appendsEntries = regexp.MustCompile(`INTO ledger_entries\b`)
	movesEntries   = regexp.MustCompile(`DELETE FROM ledger_entries\b`)
	inBackground   = regexp.MustCompile(`FROM announced\b|FROM ledger WHERE|(INTO|UPDATE) ledger_(index|indexed|summaries|tiles)\b`)
	changedRows    = regexp.MustCompile(`^(INSERT 0|UPDATE|DELETE) [1-9]`)
)

// statement is what the text of one or more statements says about their transaction.
type statement struct{ appends, moves, background, commits bool }

func classify(text string) statement {
	return statement{
		appends:    appendsEntries.MatchString(text),
		moves:      movesEntries.MatchString(text),
		background: inBackground.MatchString(text),
		commits:    strings.EqualFold(text, "commit"),
	}
}

// link is one connection without TLS. Once frozen it passes nothing, not even that an end has closed.
type link struct {
	proxy          *Proxy
	client, server net.Conn
	frozen         atomic.Bool

	mu       sync.Mutex
	prepared map[string]statement
	ran      statement // in this transaction
	wrote    bool      // by the server's word, which also covers a transaction with no BEGIN or COMMIT
}

// relayRequests passes on whole flights, so that a stall never leaves the server with half of one.
func (l *link) relayRequests(client io.Reader) {
	defer l.end()
	from := bufio.NewReaderSize(client, 32<<10)
	startup, _, err := readMessage(from, nil, 0)
	if err != nil || !l.send(l.server, startup) {
		return
	}
	var flight, body []byte
	for {
		start := len(flight)
		if flight, body, err = readMessage(from, flight, 1); err != nil {
			return
		}
		kind := flight[start]
		if l.stalls(kind, body) {
			l.frozen.Store(true)
		}
		if strings.IndexByte(midFlight, kind) >= 0 {
			continue
		}
		if !l.send(l.server, flight) {
			return
		}
		flight = flight[:0]
	}
}

func (l *link) relayReplies() {
	defer l.end()
	from := bufio.NewReaderSize(l.server, 32<<10)
	var replies, body []byte
	var err error
	for {
		start := len(replies)
		replies, body, err = readMessage(from, replies, 1)
		if err != nil || l.loses(replies[start], body) {
			return
		}
		if from.Buffered() > 0 {
			continue
		}
		if !l.send(l.client, replies) {
			return
		}
		replies = replies[:0]
	}
}

// readMessage appends a message to buf. Its length follows a type of one byte, or of none in a client's first message.
func readMessage(from io.Reader, buf []byte, typeBytes int) (all, body []byte, err error) {
	read := func(n int) []byte {
		start := len(buf)
		buf = slices.Grow(buf, n)[:start+n]
		_, err = io.ReadFull(from, buf[start:])
		return buf[start:]
	}
	head := read(typeBytes + 4)
	if err != nil {
		return nil, nil, err
	}
	body = read(int(binary.BigEndian.Uint32(head[typeBytes:])) - 4)
	return buf, body, err
}

// stalls follows what the client runs, and reports whether to freeze before this message.
func (l *link) stalls(kind byte, body []byte) bool {
	first, rest, _ := bytes.Cut(body, []byte{0})
	second, _, _ := bytes.Cut(rest, []byte{0})
	l.mu.Lock()
	defer l.mu.Unlock()
	var s statement
	switch kind {
	case msgParse:
		l.prepared[string(first)] = classify(string(second))
	case msgBind:
		s = l.prepared[string(second)]
	case msgQuery:
		s = classify(string(first))
	}
	l.ran.appends = l.ran.appends || s.appends
	l.ran.moves = l.ran.moves || s.moves
	l.ran.background = l.ran.background || s.background
	return s.commits && l.takes(Stall)
}

// loses follows what the server has done, and reports whether to close in place of this message.
func (l *link) loses(kind byte, body []byte) (lost bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case kind == msgError, kind == msgComplete && bytes.HasPrefix(body, []byte("ROLLBACK")):
		l.wrote = false
	case kind == msgComplete && changedRows.Match(body):
		l.wrote = true
	case kind == msgReady && string(body) == statusIdle:
		lost = l.takes(LoseReply)
		l.ran, l.wrote = statement{}, false
	}
	return lost
}

// takes uses up a fault, if it is waiting for a transaction like this one.
func (l *link) takes(fault CommitFault) bool {
	switch {
	case !l.wrote, l.ran.moves:
		return false
	case l.ran.appends:
		return l.proxy.appendFault.CompareAndSwap(int32(fault), 0)
	default:
		return !l.ran.background && l.proxy.commitFault.CompareAndSwap(int32(fault), 0)
	}
}

func (l *link) send(to net.Conn, messages []byte) bool {
	if l.frozen.Load() {
		return false
	}
	_, err := to.Write(messages)
	return err == nil
}

func (l *link) end() {
	if !l.frozen.Load() {
		l.close()
	}
}

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}
