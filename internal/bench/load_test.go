package bench

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

const (
	turns      = 6
	turnLength = 1500 * time.Millisecond
	warmUp     = 300 * time.Millisecond
)

// A load is one request, repeated on kept-alive connections that each wait for their reply.
type load struct {
	pid         int      // of the server
	addresses   []string // among which the connections are shared
	connections int
	request     []byte
	bodyLength  int
	// varied lists the places in the body that get a new serial number for each request. It is
	// written in hex, so it may stand within base64.
	varied []int
	// want must be in every reply.
	want []byte
	// verify, if set, checks the last reply of a turn on each connection. To check them all would
	// take the cores from the server.
	verify func(body, reply []byte) error
	// after, if set, is told how many requests a turn made.
	after func(requests int)

	cpu, wall time.Duration
	latencies []time.Duration
}

// newLoad makes a POST of body, or a GET if there is none.
func newLoad(pid int, c *bintest.Client, path, contentType string, body, want []byte) *load {
	r := Must(http.NewRequest(http.MethodGet, c.URL+path, bytes.NewReader(body)))
	if body != nil {
		r.Method = http.MethodPost
		r.Header.Set("Content-Type", contentType)
		r.Header.Set("Authorization", "Bearer "+c.Token)
	}
	var request bytes.Buffer
	_ = r.Write(&request) // from memory to memory
	return &load{pid: pid, addresses: []string{r.Host}, connections: usualConnections, request: request.Bytes(), bodyLength: len(body), want: want}
}

// alternate has the loads take turns, so that other work on the machine meets them alike.
func alternate(b *testing.B, loads ...*load) {
	for _, l := range loads {
		l.drive(b, warmUp)
	}
	for range turns {
		for _, l := range loads {
			cpu := cpuTime(b, l.pid)
			latencies, wall := l.drive(b, turnLength)
			l.cpu += cpuTime(b, l.pid) - cpu
			l.wall += wall
			l.latencies = append(l.latencies, latencies...)
		}
	}
}

// drive lets the requests in flight finish, so that all the server's work is for requests that count.
func (l *load) drive(b *testing.B, length time.Duration) ([]time.Duration, time.Duration) {
	each, errs := make([][]time.Duration, l.connections), make([]error, l.connections)
	began := time.Now()
	var clients sync.WaitGroup
	for i := range l.connections {
		clients.Go(func() { each[i], errs[i] = l.repeat(l.addresses[i%len(l.addresses)], began.Add(length)) })
	}
	clients.Wait()
	wall, latencies := time.Since(began), slices.Concat(each...)
	if err := errors.Join(errs...); err != nil {
		b.Fatalf("%.1000v", err)
	}
	if l.after != nil {
		l.after(len(latencies))
	}
	return latencies, wall
}

// repeat connects again whenever the server asks for that, as one whose places are all taken does.
func (l *load) repeat(address string, until time.Time) (latencies []time.Duration, err error) {
	for err == nil && time.Now().Before(until) {
		var more []time.Duration
		more, err = l.repeatOnOneConnection(address, until)
		latencies = append(latencies, more...)
	}
	return latencies, err
}

func (l *load) repeatOnOneConnection(address string, until time.Time) (latencies []time.Duration, err error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(until.Add(bintest.Patience))
	replies := bufio.NewReader(conn)
	var body bytes.Buffer
	request := bytes.Clone(l.request)
	content := request[len(request)-l.bodyLength:]
	for sent := time.Now(); sent.Before(until); sent = time.Now() {
		for _, at := range l.varied {
			hex.Encode(content[at:], binary.BigEndian.AppendUint64(nil, serial.Add(1)))
		}
		if _, err := conn.Write(request); err != nil {
			return nil, err
		}
		reply, err := http.ReadResponse(replies, nil)
		if err != nil {
			return nil, err
		}
		body.Reset()
		_, err = body.ReadFrom(reply.Body)
		if err := errors.Join(err, reply.Body.Close()); err != nil {
			return nil, err
		}
		latencies = append(latencies, time.Since(sent))
		if reply.StatusCode != http.StatusOK || !bytes.Contains(body.Bytes(), l.want) {
			return nil, fmt.Errorf("wrong reply: %s: %.200s", reply.Status, body.Bytes())
		}
		if reply.Close {
			break
		}
	}
	if l.verify != nil && len(latencies) > 0 {
		err = l.verify(content, body.Bytes())
	}
	return latencies, err
}

// serial makes every snapshot of a run differ from every other.
var serial atomic.Uint64

// placesOf returns where each part lies in the base64 of a body, past the first bytes of the part.
func placesOf(body []byte, parts [][]byte) (places []int) {
	const spared = 32 // characters, which cover the signed prefix
	for _, part := range parts {
		places = append(places, bytes.Index(body, base64.StdEncoding.AppendEncode(nil, part))+spared)
	}
	return places
}

func (l *load) perSecond() float64 { return float64(len(l.latencies)) / l.wall.Seconds() }

// cost is the server's CPU time for a request, in microseconds.
func (l *load) cost() float64 { return float64(l.cpu.Microseconds()) / float64(len(l.latencies)) }

func (l *load) median() float64 { return l.percentile(50) }
func (l *load) p99() float64    { return l.percentile(99) }

// percentile is in milliseconds.
func (l *load) percentile(n int) float64 {
	slices.Sort(l.latencies)
	return l.latencies[len(l.latencies)*n/100].Seconds() * 1000
}
