package endpoint

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store/seal"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

const (
	maxHeaders     = 10
	maxHeaderValue = 4096
)

// HeaderSpec is the headers to give an endpoint, in place of any that it has. JSON null removes them.
type HeaderSpec struct {
	Set    bool
	Values map[string]secret.Value
	Lines  secret.Value // more of them, each as "Name: value"
}

var errHeaderLine = acl.Refuse(acl.InvalidRequest, "each line of headers must be a name, a colon and a value, and no name may come twice")

// All returns the values and the lines together.
func (h HeaderSpec) All() (map[string]secret.Value, error) {
	all := map[string]secret.Value{}
	maps.Copy(all, h.Values)
	for line := range strings.Lines(string(h.Lines.Reveal())) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		name, value, found := strings.Cut(strings.TrimSpace(line), ":")
		if _, repeated := all[name]; repeated || !found {
			return nil, errHeaderLine
		}
		all[name] = secret.Text(value)
	}
	return all, nil
}

// setIn gives an endpoint the headers.
func (h HeaderSpec) setIn(e *Endpoint, box seal.Box) error {
	all, err := h.All()
	if err != nil {
		return err
	}
	return e.SetHeaders(box, all)
}

// UnmarshalJSON has errors of its own, which quote no value.
func (h *HeaderSpec) UnmarshalJSON(text []byte) error {
	var given map[string]string
	if json.Unmarshal(text, &given) != nil {
		return acl.Refuse(acl.InvalidRequest, `headers must be an object of strings, as in {"Authorization":"Bearer …"}, or null for none`)
	}
	h.Set, h.Values = true, map[string]secret.Value{}
	for name, value := range given {
		h.Values[name] = secret.Text(value)
	}
	return nil
}

// HeaderChanges adds or changes the headers that it names, and removes those that it has as nil. The others stay.
type HeaderChanges map[string]*secret.Value

// UnmarshalJSON has errors of its own, which quote no value.
func (h *HeaderChanges) UnmarshalJSON(text []byte) error {
	var given map[string]*string
	if json.Unmarshal(text, &given) != nil {
		return acl.Refuse(acl.InvalidRequest, `headerChanges must be an object with a string for each header to set, and null for each to remove`)
	}
	*h = HeaderChanges{}
	for name, value := range given {
		(*h)[name] = nil
		if value != nil {
			(*h)[name] = new(secret.Text(*value))
		}
	}
	return nil
}

func (h HeaderChanges) makeIn(e *Endpoint, box seal.Box) error {
	present, opened := e.OwnHeaders(box)
	if !opened {
		return acl.Refuse(acl.Conflict, "the endpoint's headers cannot be read; give all of them again, as headers")
	}
	all, changed := map[string]secret.Value{}, map[string]bool{}
	for name, value := range present {
		all[name] = secret.Text(value)
	}
	for given, value := range h {
		name := http.CanonicalHeaderKey(given)
		if changed[name] {
			return acl.Refuse(acl.InvalidRequest, "the header %s is given twice; give it once", name)
		}
		changed[name] = true
		delete(all, name)
		if value != nil {
			all[name] = *value
		}
	}
	return e.SetHeaders(box, all)
}

var (
	headerName  = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]{1,100}$")
	headerValue = regexp.MustCompile(`^[\t -~]+$`)
	// ours matches the headers that voidkeys sets, and those that say how a request is framed or where it goes.
	// Some servers take an underscore for a hyphen.
	ours = regexp.MustCompile(`(?i)^((x.void|x.quorvyn|webhook|content|proxy)[-_].*|user.agent|host|connection|keep.alive|te|trailer|transfer.encoding|upgrade|expect)$`)
)

// SetHeaders seals headers into the endpoint, or refuses them.
func (e *Endpoint) SetHeaders(box seal.Box, given map[string]secret.Value) error {
	if len(given) > maxHeaders {
		return acl.Refuse(acl.InvalidRequest, "headers has more than %d members; send fewer", maxHeaders)
	}
	values := map[string]string{}
	for name, value := range given {
		text, canonical := strings.TrimSpace(string(value.Reveal())), http.CanonicalHeaderKey(name)
		switch {
		case !headerName.MatchString(name): // not quoted: it may be a whole line, value and all
			return acl.Refuse(acl.InvalidRequest, "a name in headers is not a header's name; use up to 100 letters, digits and hyphens, with no colon or space")
		case ours.MatchString(name):
			return acl.Refuse(acl.InvalidRequest, "the header %s is one that voidkeys controls; use another name", canonical)
		case values[canonical] != "":
			return acl.Refuse(acl.InvalidRequest, "the header %s is given twice; give it once", canonical)
		case !headerValue.MatchString(text) || len(text) > maxHeaderValue:
			return acl.Refuse(acl.InvalidRequest, "the value of the header %s must be one line of 1 to %d printable ASCII characters", canonical, maxHeaderValue)
		}
		values[canonical] = text
	}
	e.HeaderNames, e.headers = slices.Sorted(maps.Keys(values)), nil
	if len(values) == 0 {
		return nil
	}
	text, err := json.Marshal(values)
	e.headers = box.Seal(secret.New(text), e.ID+" headers")
	return err
}

// OwnHeaders returns the endpoint's headers, to be sent. It reports false if they do not open.
func (e *Endpoint) OwnHeaders(box seal.Box) (values map[string]string, opened bool) {
	if len(e.headers) == 0 {
		return nil, true
	}
	text, opened := box.Open(e.headers, e.ID+" headers")
	opened = opened && json.Unmarshal(text.Reveal(), &values) == nil
	return values, opened
}

// HeadersVersion changes whenever a header is set or removed. It comes from the sealed bytes, so it tells nothing of the values.
func (e *Endpoint) HeadersVersion() string { return fmt.Sprintf("%x", sha256.Sum256(e.headers)) }

// RequestHeader returns all the headers of a delivery. The endpoint's own cannot replace the signed ones.
func RequestHeader(own map[string]string, signed []wire.Header) http.Header {
	header := http.Header{"Content-Type": {"application/json"}, "User-Agent": {"voidkeys"}, "Accept": {"*/*"}}
	for name, value := range own {
		header.Set(name, value)
	}
	for _, h := range signed {
		header.Set(h.Name, h.Value)
	}
	return header
}
