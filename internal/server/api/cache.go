package api

import (
	"net/http"
	"strings"

	"github.com/voidkeys/voidkeys/internal/signer/live"
)

// Header values that every reply may share, since net/http only reads them.
var (
	anyOrigin   = []string{"*"}
	exposeETag  = []string{"ETag"}
	noStore     = []string{"no-store"}
	contentJSON = []string{typeJSON}
)

// allowAnyOrigin lets a page on any site read the reply, be it the list or an error.
func (c *call) allowAnyOrigin() {
	h := c.header()
	h["Access-Control-Allow-Origin"] = anyOrigin
	h["Access-Control-Expose-Headers"] = exposeETag
}

// preflight answers the question that a browser asks before it sends If-None-Match or a JSON body.
func preflight(method string) func(*call) error {
	allowed := method
	if method == http.MethodGet {
		allowed = "GET, HEAD"
	}
	return func(c *call) error {
		h := c.header()
		h.Set("Access-Control-Allow-Methods", allowed)
		h.Set("Access-Control-Allow-Headers", "*")
		h.Set("Access-Control-Max-Age", "86400")
		return c.NoContent(http.StatusNoContent)
	}
}

// sendCached sends prebuilt bytes, or 304 if the client has them already.
func (c *call) sendCached(doc live.Document, cacheControl string) error {
	h := c.header()
	values := []string{doc.ETag, cacheControl} // one allocation for both
	h["Etag"], h["Cache-Control"] = values[0:1:1], values[1:2:2]
	if matchesETag(c.Request.Header["If-None-Match"], doc.ETag) {
		return c.NoContent(http.StatusNotModified)
	}
	return c.send(http.StatusOK, contentJSON, doc.Body)
}

// matchesETag compares weakly, as If-None-Match requires: a proxy that compresses the list marks
// its ETag with W/.
func matchesETag(headers []string, etag string) bool {
	for _, header := range headers {
		for tag := range strings.SplitSeq(header, ",") {
			tag = strings.TrimSpace(tag)
			if tag == "*" || strings.TrimPrefix(tag, "W/") == etag {
				return true
			}
		}
	}
	return false
}
