package portal

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
)

const (
	// maxForm is how much of a form is held, as it is sent. assets/paste.js keeps to it.
	maxForm     = 256 << 10
	maxOpenForm = 4 << 10
	// maxSkimmed is how far a longer form is read, for the fields that follow a long paste.
	maxSkimmed = 32 << 20
	maxFields  = 100
	// maxSalvaged is how many forms may be held at once for callers who were not admitted.
	maxSalvaged = 16
)

var errTornForm = acl.Refuse(acl.InvalidRequest, "the form did not arrive whole, or is far too long, so nothing was done")

// readForm reads the body of a POST. With an error, it still keeps what it could read. The server's read timeout bounds the wait.
func (c *call) readForm(room int) (refusal error) {
	c.form = url.Values{}
	defer func() {
		if refusal != nil {
			c.form.Set(cutField, "on")
		}
	}()
	body := bufio.NewReader(http.MaxBytesReader(c.w, c.r.Body, maxSkimmed))
	for range maxFields {
		pair, cut, err := readPair(body, room/2) // so that no field crowds out those after it
		room -= len(pair)
		name, value, malformed := decodePair(pair, cut)
		switch {
		case malformed != nil, err != nil && !errors.Is(err, io.EOF):
			return errTornForm
		case cut:
			refusal = acl.All(refusal, acl.Invalid(name, "this is far too long, so nothing was done, and only its start is kept; shorten it"))
		}
		if name != "" {
			c.form.Add(name, value)
		}
		if err != nil {
			return refusal
		}
	}
	return errTornForm
}

// readPair reads one name=value, and returns up to limit bytes of it.
func readPair(body *bufio.Reader, limit int) (pair string, cut bool, err error) {
	var kept []byte
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var part []byte
		part, err = body.ReadSlice('&')
		fits := min(len(part), limit-len(kept))
		kept, cut = append(kept, part[:fits]...), cut || fits < len(part)
	}
	return strings.TrimSuffix(string(kept), "&"), cut, err
}

func decodePair(pair string, cut bool) (name, value string, err error) {
	name, value, hasValue := strings.Cut(pair, "=")
	if cut && (!hasValue || len(name) > acl.MaxID) {
		return "", "", errTornForm
	}
	if escape := strings.LastIndexByte(value, '%'); cut && escape >= 0 && len(value)-escape < len("%00") {
		value = value[:escape]
	}
	name, badName := url.QueryUnescape(name)
	value, badValue := url.QueryUnescape(value)
	return name, value, errors.Join(badName, badValue)
}

// salvageForm reads a form that was refused unread, so that it can be given back. Anyone can send those,
// so only a few at a time may be large.
func (c *call) salvageForm() (release func()) {
	room, release := maxOpenForm, func() {}
	select {
	case c.portal.salvaging <- struct{}{}:
		room, release = maxForm, func() { <-c.portal.salvaging }
	default:
	}
	_ = c.readForm(room) // the form is refused already
	return release
}
