package api

import (
	"cmp"
	"net/http"
	"net/url"

	"github.com/voidkeys/voidkeys/internal/ops"
)

// handlerOf serves an operation whose input is read as its tags say.
func handlerOf(op ops.Operation) func(*call) error {
	d := op.Declared()
	return func(c *call) error {
		c.Reserve = c.reserveForBody
		out, err := op.Serve(c.ctx(), &c.Call, func(in any) error { return c.readInput(d, in) })
		if err != nil {
			return err
		}
		return c.sendOutput(d, out)
	}
}

// withReader serves an operation whose input has a reader of its own.
func withReader[In, Out any](op *ops.Op[In, Out], read func(*call) (In, error)) func(*call) error {
	return func(c *call) error {
		in, err := read(c)
		if err != nil {
			return err
		}
		out, err := op.Run(c.ctx(), &c.Call, in)
		if err != nil {
			return err
		}
		return c.sendOutput(op.Declared(), out)
	}
}

func (c *call) readInput(d *ops.Declaration, in any) error {
	for name, member := range ops.Members(in, "path") {
		if err := parseParam(name, c.pathParam(name), member); err != nil {
			return err
		}
	}
	if d.TakesBody() {
		return c.readMembers(d, in)
	}
	query := ops.Members(in, "query")
	if len(query) == 0 && d.Method == http.MethodGet {
		return nil // it has no option to mistake, and a client may add a query to get past a cache
	}
	if err := c.readQuery(query); err != nil {
		return err
	}
	if list, ok := in.(interface{ Items() int }); ok {
		return c.draw(c.api.replies, int64(list.Items())*itemCost)
	}
	return nil
}

// pathParam unescapes what Echo leaves escaped, which it does if the path has an escape such as %2F. An event's id may need one.
func (c *call) pathParam(name string) string {
	unescaped, err := url.PathUnescape(c.Param(name))
	if c.Request.URL.RawPath == "" || err != nil {
		return c.Param(name)
	}
	return unescaped
}

func (c *call) readMembers(d *ops.Declaration, in any) error {
	optional := d.OptionalBody || d.Usage == ""
	if optional && c.Request.ContentLength == 0 {
		_, err := c.readBytes(adminBody)
		return err
	}
	return c.readJSON(adminBody, in, cmp.Or(d.Usage, "send {}, or no body"), noNullChoice)
}

// sendOutput sends an output as JSON, or as it is if it is bytes. An output with a Body method is sent as
// that says, and one with a Location method was made under the request's path.
func (c *call) sendOutput(d *ops.Declaration, out any) error {
	h, status := c.header(), cmp.Or(d.Status, http.StatusOK)
	h["Cache-Control"] = noStore
	if made, ok := out.(interface{ Location() string }); ok {
		h.Set("Location", c.Request.URL.Path+"/"+made.Location())
	}
	if shaped, ok := out.(interface{ Body() any }); ok {
		out = shaped.Body()
	}
	switch out := out.(type) {
	case ops.None:
		return c.NoContent(status)
	case []byte:
		h.Set("X-Content-Type-Options", "nosniff")
		return c.send(status, []string{cmp.Or(d.ContentType, typeJSON)}, out)
	}
	return c.reply(status, out)
}
