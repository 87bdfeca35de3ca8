package api

import (
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
)

// How many times a body's size is charged to the memory budget.
const (
	inPlace  = 1 // it is used where it was read
	withCopy = 2 // it is decoded or copied once
)

const (
	firstBlock = tinyBody
	lastBlock  = 1 * mib

	// graceDivisor gives the part of the body timeout by which a large body may lag behind an even pace.
	graceDivisor = 12

	// lingerTime is how long the rest of a refused body is discarded.
	lingerTime = 2 * time.Second
)

// bodyRule says how much body a route accepts and what it costs.
type bodyRule struct {
	what   string // for errors: "the snapshot"
	limit  int64
	copies int64
	cure   string // for errors: what to do about a body that is too large
}

func (r bodyRule) tooLarge() error {
	return acl.Refuse(acl.TooLarge, "%s is larger than the limit of %s; %s", r.what, formatSize(r.limit), r.cure)
}

// readBytes reads the whole body into a new slice.
func (c *call) readBytes(rule bodyRule) (body []byte, err error) {
	err = c.read(rule, func(size int) []byte {
		body = make([]byte, size)
		return body
	})
	return body, err
}

// read fills the buffer that alloc returns with the whole body. It calls alloc once, and only when
// the size is within the limit and the budget. The memory stays charged until the call ends.
func (c *call) read(rule bodyRule, alloc func(size int) []byte) error {
	r := c.Request
	if r.URL.RawQuery != "" && !c.queryRead { // as in ?ifDue=true or ?project=other, which must not look as if it had worked
		return acl.Refuse(acl.InvalidRequest, "this route takes no query parameters; put its options in the body, and the project in the path")
	}
	if coding := r.Header.Get("Content-Encoding"); coding != "" && !strings.EqualFold(coding, "identity") {
		return acl.Refuse(acl.UnsupportedMediaType, "Content-Encoding %.40q is not supported; send the body uncompressed", coding)
	}
	size := r.ContentLength
	switch {
	case size > rule.limit:
		return rule.tooLarge()
	case size == 0:
		return checkDigest(r.Header, alloc(0))
	case size > smallBody:
		if err := c.reserve(size * rule.copies); err != nil {
			return err
		}
	case size > tinyBody:
		if err := c.draw(c.api.bodies, size*rule.copies); err != nil {
			return err
		}
	}

	timeout := c.api.limits.BodyTimeout
	start := time.Now()
	if timeout > writeTimeout/2 {
		_ = c.conn().SetWriteDeadline(start.Add(timeout + writeTimeout/2))
	}
	var body []byte
	var err error
	switch {
	case size > smallBody:
		body = alloc(int(size))
		err = c.readPaced(body, start, timeout)
	case size > 0:
		c.setReadDeadline(start.Add(timeout))
		body = alloc(int(size))
		_, err = io.ReadFull(r.Body, body)
		err = readFailure(err)
	default:
		c.setReadDeadline(start.Add(timeout))
		body, err = c.readChunked(rule, alloc)
	}
	if err != nil {
		return err
	}
	c.bodyRead = true
	if err := checkDigest(r.Header, body); err != nil {
		return err
	}
	if c.token == nil {
		return nil // the route is open
	}
	// The client decides how long its body takes, and must not outlast its token that way.
	_, err = c.View.Authenticate(c.ctx(), c.token)
	return err
}

// readPaced reads a body whose memory is already reserved. The client must keep up the pace that
// would finish within the timeout, so declaring much and sending little holds nothing for long.
func (c *call) readPaced(buf []byte, start time.Time, timeout time.Duration) error {
	grace := timeout / graceDivisor
	for done := 0; done < len(buf); {
		earned := time.Duration(float64(timeout-grace) * float64(done) / float64(len(buf)))
		c.setReadDeadline(start.Add(grace + earned))
		n, err := c.Request.Body.Read(buf[done:])
		done += n
		if err != nil && done < len(buf) {
			return readFailure(err)
		}
	}
	return nil
}

// readChunked reads a body of undeclared size in growing blocks, reserving memory as it arrives.
// Every block is charged twice: first for the joined body, then, once the blocks are dropped,
// for the handler's copy.
func (c *call) readChunked(rule bodyRule, alloc func(size int) []byte) ([]byte, error) {
	var blocks [][]byte
	var size int64
	for ended := false; !ended; {
		// One byte beyond smallBody or the limit shows whether the body ends there.
		room := min(max(size, firstBlock), lastBlock, rule.limit+1-size)
		if size == smallBody {
			room = 1
		}
		if size == firstBlock {
			if err := c.draw(c.api.bodies, smallBody*withCopy); err != nil {
				return nil, err
			}
		}
		if size > smallBody {
			if err := c.reserve(min(size+room, rule.limit) * withCopy); err != nil {
				return nil, err
			}
		}
		block := make([]byte, 0, room)
		for !ended && len(block) < cap(block) {
			n, err := c.Request.Body.Read(block[len(block):cap(block)])
			block = block[:len(block)+n]
			ended = errors.Is(err, io.EOF)
			if err != nil && !ended {
				return nil, readFailure(err)
			}
		}
		blocks = append(blocks, block)
		size += int64(len(block))
		if size > rule.limit {
			return nil, rule.tooLarge()
		}
	}
	body := alloc(int(size))
	rest := body
	for _, block := range blocks {
		rest = rest[copy(rest, block):]
	}
	return body, nil
}

func readFailure(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return acl.Refuse(acl.BodyTimeout, "the body arrived too slowly; send it without pauses, and check that Content-Length is its size")
	}
	return acl.Refuse(acl.IncompleteBody, "the body broke off before its end; check Content-Length or the chunk framing, and send it again")
}

// abandonBody prepares to reply before the body has been read, and reports whether the caller
// should linger after the reply.
func (c *call) abandonBody(timedOut bool) (linger bool) {
	r := c.Request
	if c.bodyRead || r.ContentLength == 0 || r.ProtoMajor != 1 {
		return false
	}
	if timedOut {
		c.header().Set("Connection", "close")
		return false
	}
	c.setReadDeadline(time.Now().Add(lingerTime))
	if r.ContentLength > 0 && r.ContentLength <= smallBody {
		return false // net/http discards this much itself, and keeps the connection
	}
	c.header().Set("Connection", "close")
	return true
}

// linger sends the reply and discards what the client is still sending. Many clients write their
// whole body before they read, and would otherwise see a reset connection instead of the reason.
func (c *call) linger() {
	if c.conn().Flush() == nil {
		_, _ = io.Copy(io.Discard, c.Request.Body) // ends at the deadline that abandonBody set
	}
}

func (c *call) conn() *http.ResponseController {
	return http.NewResponseController(c.Response().Writer)
}

// setReadDeadline ignores failure: a connection that has closed fails the next read by itself.
func (c *call) setReadDeadline(t time.Time) { _ = c.conn().SetReadDeadline(t) }
