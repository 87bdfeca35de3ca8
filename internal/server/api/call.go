package api

import (
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/labstack/echo/v4"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/ops"
	"github.com/voidkeys/voidkeys/internal/server/observe"
)

// autoLength is the size up to which net/http is sure to work out Content-Length itself.
const autoLength = 1 * kib

var (
	errStarting = acl.Refuse(acl.NotReady, "the service is starting, and waits for its database or KMS; retry shortly, or see its log")
	errNoToken  = acl.Refuse(acl.MissingToken, "this route needs a token; send the header 'Authorization: Bearer TOKEN'")
	errBadID    = acl.Refuse(acl.NotFound, "a name or id in the path is empty, too long, or has characters other than letters, digits and . _ -")
)

// router is the part of Echo's context that a call uses.
type router interface {
	Path() string
	Param(name string) string
	ParamNames() []string
	Response() *echo.Response
	NoContent(status int) error
}

// call is one request.
type call struct {
	router
	ops.Call
	api *API

	token     []byte   // as presented
	drawn     []func() // each gives back what was drawn from a pool
	reserved  int64    // bytes held of the memory budget
	bodyRead  bool
	queryRead bool // by a route that takes both a query and a body
}

func (a *API) begin(ec echo.Context) *call {
	return &call{router: ec, api: a, Call: ops.Call{Backend: a.backend.Load(), Request: ec.Request()}}
}

// serve is all that stands between the router and a handler.
func (a *API) serve(r route) echo.HandlerFunc {
	pattern := r.pattern()
	return func(ec echo.Context) error {
		observe.Route(ec.Response().Writer, pattern)
		c := a.begin(ec)
		if err := c.run(&r); err != nil {
			c.fail(err)
		}
		return nil
	}
}

func (c *call) run(r *route) (err error) {
	defer func() {
		c.releaseMemory()
		if cause := recover(); cause != nil {
			c.api.log.ErrorContext(c.ctx(), "handler panicked", "route", r.path, "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
			err = acl.ErrInternal
		}
	}()
	if err := c.admit(r); err != nil {
		return err
	}
	return r.handle(c)
}

// admit makes the checks that need no body, so that a refused request costs no memory.
func (c *call) admit(r *route) (err error) {
	if r.Scope == ops.Open {
		c.allowAnyOrigin()
	}
	if r.project == nil {
		return nil
	}
	if c.Backend == nil {
		return errStarting
	}
	for _, name := range c.ParamNames() {
		if !c.validParam(name) {
			return errBadID
		}
	}
	if r.Scope == ops.Open {
		c.Project = r.project(c)
		return nil
	}
	scheme, presented, _ := strings.Cut(c.Request.Header.Get("Authorization"), " ")
	presented = strings.TrimSpace(presented)
	if presented == "" || !strings.EqualFold(scheme, "Bearer") {
		return errNoToken
	}
	c.token = []byte(presented)
	c.Caller, err = c.View.Authenticate(c.ctx(), c.token)
	if err != nil {
		return err
	}
	observe.Authenticated(c.Response().Writer)
	c.Project = r.project(c)
	return c.Admit(r.Declaration)
}

func (c *call) validParam(name string) bool {
	switch {
	case name == "*": // the rest of a tile's path has a parser of its own
		return true
	case strings.Contains(c.Path(), "/events/:"+name), strings.Contains(c.Path(), "/tenants/:"+name): // callers choose these ids
		id := c.pathParam(name)
		return id != "" && acl.ValidID(id) && !strings.Contains(c.Param(name), "/")
	}
	return validID(c.Param(name))
}

// validID keeps out what Echo lets into a path value: slashes, and escapes that it may not have undone.
func validID(id string) bool {
	return id != "" && len(id) <= acl.MaxID && !strings.ContainsFunc(id, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '.' && r != '_' && r != '-'
	})
}

func (c *call) ctx() context.Context { return c.Request.Context() }
func (c *call) header() http.Header  { return c.Response().Header() }

// reply sends v as JSON that no cache may keep.
func (c *call) reply(status int, v any) error {
	body, err := json.Marshal(v, json.Deterministic(true))
	if err != nil {
		return err
	}
	c.header()["Cache-Control"] = noStore
	return c.send(status, contentJSON, body)
}

// ok replies with v, unless there is an error.
func (c *call) ok(v any, err error) error {
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, v)
}

// sendUncached is ok for a reply that is bytes already.
func (c *call) sendUncached(contentType []string, body []byte, err error) error {
	if err != nil {
		return err
	}
	c.header()["Cache-Control"] = noStore
	return c.send(http.StatusOK, contentType, body)
}

func (c *call) send(status int, contentType []string, body []byte) error {
	h := c.header()
	h["Content-Type"] = contentType
	if len(body) > autoLength {
		h["Content-Length"] = []string{strconv.Itoa(len(body))}
	}
	offerDigest(c.Request, h, body)
	c.Response().WriteHeader(status)
	_, err := c.Response().Write(body)
	return err
}
