package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/labstack/echo/v4"

	"github.com/voidkeys/voidkeys/internal/acl"
)

// autoLength is the size up to which net/http is sure to work out Content-Length itself.
const autoLength = 1 * kib

var (
	errStarting = acl.Refuse(acl.NotReady, "the service is starting, and waits for its database or KMS; retry shortly, or see its log")
	errNoToken  = acl.Refuse(acl.MissingToken, "this route needs a token; send the header 'Authorization: Bearer TOKEN'")
	errBadID    = acl.Refuse(acl.NotFound, "a name or id in the path is empty, too long, or has characters other than letters, digits and . _ -")
)

// call is one request.
type call struct {
	echo.Context
	api *API

	backend *Backend
	token   []byte // as presented
	caller  acl.Caller
	project string // where the caller was found to hold the route's scope

	revocation bool     // no limit may hold it up
	drawn      []func() // each gives back what was drawn from a pool
	reserved   int64    // bytes held of the memory budget
	bodyRead   bool
	queryRead  bool // by a route that takes both a query and a body
}

// serve is all that stands between the router and a handler.
func (a *API) serve(r route) echo.HandlerFunc {
	return func(ec echo.Context) error {
		c := &call{Context: ec, api: a}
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
			c.api.log.Error("handler panicked", "route", r.path, "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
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
	if r.scope == open {
		c.allowAnyOrigin()
	}
	c.backend = c.api.backend.Load()
	if r.project == nil {
		return nil
	}
	if c.backend == nil {
		return errStarting
	}
	for i, id := range c.ParamValues() {
		if c.ParamNames()[i] != "*" && !validID(id) { // the rest of a tile's path has a parser of its own
			return errBadID
		}
	}
	if r.scope == open {
		c.project = r.project(c)
		return nil
	}
	scheme, presented, _ := strings.Cut(c.Request().Header.Get("Authorization"), " ")
	presented = strings.TrimSpace(presented)
	if presented == "" || !strings.EqualFold(scheme, "Bearer") {
		return errNoToken
	}
	c.token = []byte(presented)
	c.caller, err = c.backend.View.Authenticate(c.ctx(), c.token)
	if err != nil {
		return err
	}
	c.project = r.project(c)
	refused := c.caller.May(r.scope, c.project)
	c.revocation = r.revokes() && refused == nil
	if c.revocation {
		return nil
	}
	return cmp.Or(c.backend.View.CountRequest(c.caller), refused)
}

// requireProject keeps a mistyped name from reading as a project in which nothing happened. A project
// whose rows are damaged passes, since its records are still of use.
func (c *call) requireProject() error {
	if c.project == acl.AllProjects {
		return nil
	}
	if _, err := c.backend.View.Project(c.ctx(), c.project); acl.CodeOf(err) == acl.ProjectNotFound {
		return err
	}
	return nil
}

// validID keeps out what Echo lets into a path value: slashes, and escapes that it may not have undone.
func validID(id string) bool {
	return id != "" && len(id) <= acl.MaxID && !strings.ContainsFunc(id, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '.' && r != '_' && r != '-'
	})
}

func (c *call) ctx() context.Context { return c.Request().Context() }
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

// ok replies with what an operation returned.
func (c *call) ok(v any, err error) error {
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, v)
}

// accepted is ok for an operation whose deliveries are yet to go out.
func (c *call) accepted(v any, err error) error {
	if err != nil {
		return err
	}
	return c.reply(http.StatusAccepted, v)
}

// sendUncached is ok for an operation that returns the reply's bytes.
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
	offerDigest(c.Request().Header, h, body)
	c.Response().WriteHeader(status)
	_, err := c.Response().Write(body)
	return err
}
