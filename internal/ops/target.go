package ops

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/sdk/go/client"
)

// ErrNoAnswer is a request that may have reached the server, and got no reply from it.
var ErrNoAnswer = errors.New("no answer from the server")

// Target is what a command acts on: a store, as its operator, or a server. Both give the same output,
// both refuse with an *acl.Refusal of the same code, and neither tries a change twice.
type Target struct {
	Store   *Backend // nil for a server
	Server  Server
	Project string // a project's name, or acl.AllProjects for all within the caller's reach
}

// Server is a running server.
type Server struct {
	URL string // without /api, a final slash or a password
	// Client is called before each request. Credentials are looked for only if the operation needs them.
	Client func(ctx context.Context, withToken bool) (*client.Client, error)
}

// In returns the target for one of its projects.
func (t Target) In(project string) Target {
	t.Project = project
	return t
}

// Do has the target run the operation.
func (op *Op[In, Out]) Do(ctx context.Context, on Target, in In) (out Out, err error) {
	if on.Store != nil {
		return op.Run(ctx, &Call{Backend: on.Store, Caller: acl.Operator, Project: on.Project}, in)
	}
	if op.Path == "" {
		return out, acl.Refuse(acl.InvalidRequest, "no server does this, whatever the token; run the command on the store, without --url")
	}
	request, err := op.request(on.Project, &in)
	if err != nil {
		return out, err
	}
	reply, err := on.Server.send(ctx, request)
	if err != nil || op.Status == http.StatusNoContent {
		return out, err
	}
	err = on.Server.decode(reply, &out)
	return out, err
}

// request writes an input as the API reads it. Members that are zero are left out.
func (d *Declaration) request(project string, in any) (r client.Request, err error) {
	r = client.Request{Method: d.Method, Path: d.Path, Query: url.Values{}, Open: d.Scope == Open}
	if project == acl.AllProjects && d.OwnPath != "" {
		r.Path = d.OwnPath
	}
	inPath := Members(in, "path")
	inPath["project"] = &project
	for name, member := range inPath {
		r.Path = strings.Replace(r.Path, "{"+name+"}", pathSegment(textOf(member)), 1)
	}
	for name, member := range Members(in, "query") {
		if text := textOf(member); text != "" {
			r.Query.Set(name, text)
		}
	}
	if !d.TakesBody() {
		return r, nil
	}
	r.JSON, err = json.Marshal(in, json.OmitZeroStructFields(true), settingsAsSent)
	if err != nil {
		// The encoder's error is left out, since it may quote a secret.
		return r, acl.Refuse(acl.InvalidRequest, "a value is not UTF-8 text, or a time is after the year 9999")
	}
	return r, nil
}

// textOf writes a member for a URL, and one that is zero as nothing.
func textOf(member any) string {
	value := reflect.ValueOf(member).Elem()
	if value.IsZero() {
		return ""
	}
	if t, ok := member.(*time.Time); ok {
		return t.UTC().Format(time.RFC3339Nano)
	}
	return fmt.Sprint(value)
}

// pathSegment also escapes "." and "..", which an event may have as its id.
func pathSegment(text string) string {
	if strings.Trim(text, ".") == "" {
		return strings.Repeat("%2E", len(text))
	}
	return url.PathEscape(text)
}

// send returns the body of a reply that succeeded.
func (s Server) send(ctx context.Context, r client.Request) ([]byte, error) {
	c, err := s.Client(ctx, !r.Open)
	if err != nil {
		return nil, err
	}
	reply, err := c.Send(ctx, r)
	if err == nil {
		return reply, nil
	}
	failed, ok := errors.AsType[*client.Error](err)
	switch {
	case !ok:
		return nil, s.unanswered(r, err)
	case failed.Status == 0:
		return nil, s.unanswered(r, failed.Unwrap())
	case failed.Status < http.StatusMultipleChoices: // the reply was damaged on its way
		return nil, s.unanswered(r, failed)
	case failed.Code == client.CodeBadReply && failed.Status == http.StatusRequestEntityTooLarge:
		return nil, failed // which names the proxy's limit
	case failed.Code != client.CodeBadReply:
		return nil, acl.Refuse(acl.Code(failed.Code), "%s", failed.Detail)
	}
	status := fmt.Sprint(failed.Status, " ", http.StatusText(failed.Status))
	if failed.Status >= http.StatusInternalServerError { // from a proxy
		return nil, s.unanswered(r, errors.New(status))
	}
	return nil, s.notOurs(status)
}

// whole is an output that can tell whether a reply filled it in. That keeps the JSON of some other service
// from passing for a change that had nothing to do.
type whole interface{ lacks() string }

func (s Server) decode(reply []byte, out any) error {
	if raw := reflect.ValueOf(out).Elem(); raw.Kind() == reflect.Slice {
		raw.SetBytes(reply)
	} else if json.Unmarshal(reply, out) != nil {
		return s.notOurs("something other than this route's JSON")
	}
	if output, ok := out.(whole); ok && output.lacks() != "" {
		return s.notOurs("with no " + output.lacks())
	}
	return nil
}

func (s Server) unanswered(r client.Request, cause error) error {
	if failed, ok := errors.AsType[*url.Error](cause); ok {
		cause = failed.Err // without the path, where a token may have been given in place of an id
	}
	if network, ok := errors.AsType[*net.OpError](cause); ok && network.Op == "dial" {
		return fmt.Errorf(`cannot reach the server at %s: %w; check --url, and that "voidkeys serve" is running`, s.URL, cause)
	}
	if r.Method == http.MethodGet {
		return fmt.Errorf("%w at %s: %w", ErrNoAnswer, s.URL, cause)
	}
	return fmt.Errorf("%w at %s: %w; the change may have been made, so look before you repeat it", ErrNoAnswer, s.URL, cause)
}

func (s Server) notOurs(answer string) error {
	return fmt.Errorf("%s answered %s; check that --url names a voidkeys server's --listen port, without /api", s.URL, answer)
}
