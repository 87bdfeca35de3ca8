package api_test

import (
	"crypto/sha256"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/server/api"
)

func TestEveryJSONRouteNamesWhatIsWrongWithABody(t *testing.T) {
	t.Parallel()
	s := start(t)
	eachRoute(t, s.store, takesJSON, func(t *testing.T, c routeCase) {
		for body, cause := range map[string]string{
			"":                     "empty",
			"null":                 "not a JSON object",
			"[" + c.body + "]":     "not a JSON object",
			"\xff\xfe{\x00}\x00":   "UTF-8",
			"{\"\xff\":1}":         "UTF-8",
			c.body[:len(c.body)-1]: "ends too early",
			c.body + c.body:        "malformed at byte",
			`{'a':1}`:              "malformed at byte 1",
			`{"surprise":1}`:       `"surprise" is unknown`,
		} {
			if body == "" && bodyIsOptional(c) || strings.Contains(body, "surprise") && c.anyMember {
				continue
			}
			s.do(t, c.sending(body)).refuses(400, acl.InvalidJSON, cause)
		}
		for contentType, cause := range map[string]string{"": "no Content-Type", "text/plain": "text/plain", "application/x-www-form-urlencoded": "curl"} {
			c.good.contentType = contentType
			s.do(t, c.good).refuses(415, "unsupported_media_type", cause)
		}
	})
}

func TestOptionalBodyMayBeLeftOut(t *testing.T) {
	t.Parallel()
	s := start(t)
	eachRoute(t, s.store, bodyIsOptional, func(t *testing.T, c routeCase) {
		c.good.contentType = ""
		s.do(t, c.sending("")).is(max(c.status, 200))
	})
}

func TestEveryJSONRouteTakesABodyAsAnEditorSavesIt(t *testing.T) {
	t.Parallel()
	s := start(t)
	eachRoute(t, s.store, takesJSON, func(t *testing.T, c routeCase) {
		c.good.contentType, c.good.chunked = "application/json; charset=utf-8", true
		s.do(t, c.sending("\uFEFF"+c.body+"\r\n")).is(max(c.status, 200))
	})
}

func TestEveryBodyThatIsCompressedOrCutOffIsRefused(t *testing.T) {
	t.Parallel()
	s := start(t)
	eachRoute(t, s.store, takesBody, func(t *testing.T, c routeCase) {
		s.do(t, c.good.with("Content-Encoding", "gzip")).refuses(415, "unsupported_media_type", "gzip")
		s.begin(t, c.good, -1).write(t, "not a chunk\r\n").reply(t).refuses(400, "incomplete_body", "chunk")
		u := s.begin(t, c.good, len(c.body)+1).write(t, c.body)
		check(t, u.CloseWrite())
		u.reply(t).refuses(400, "incomplete_body", "broke off")
	})
}

func TestEveryOversizedBodyIsRefused(t *testing.T) {
	t.Parallel()
	s := openStore(t, instance.Config{}).serve(t, smallLimits())
	eachRoute(t, s.store, takesBody, func(t *testing.T, c routeCase) {
		s.begin(t, c.good, 1<<30).reply(t).refuses(413, "too_large", "limit of") // before any of it is sent
		big := c.body + strings.Repeat(" ", mib)
		s.begin(t, c.good, len(big)).write(t, big).reply(t).refuses(413, "too_large", "limit of")
		c.good.chunked = true
		s.do(t, c.sending(big)).refuses(413, "too_large", "limit of")
	})
	s.awaitFreeMemory(t, smallLimits().MemoryBudget)
}

func TestEverySlowBodyTimesOut(t *testing.T) {
	t.Parallel()
	limits := api.DefaultLimits()
	limits.BodyTimeout = 50 * time.Millisecond
	s := openStore(t, instance.Config{}).serve(t, limits)
	eachRoute(t, s.store, takesBody, func(t *testing.T, c routeCase) {
		s.begin(t, c.good, len(c.body)).reply(t).refuses(408, "body_timeout", "too slowly")
		s.begin(t, c.good, -1).reply(t).refuses(408, "body_timeout", "too slowly")
	})
}

func TestOptionInTheWrongPlaceIsNeverIgnored(t *testing.T) {
	t.Parallel()
	s := start(t)
	eachRoute(t, s.store, takesBody, func(t *testing.T, c routeCase) {
		c.good.path += "?ifDue=true"
		cause := "no query"
		if operation(c.Route).Parameters != nil {
			cause = `"ifDue" is unknown`
		}
		s.do(t, c.good).refuses(400, acl.InvalidRequest, cause)
	})
	id, _ := s.newToken(t, "void", acl.Sign)
	s.do(t, request{method: "DELETE", path: "/api/tokens/" + id, token: s.admin, contentType: typeJSON, body: `{"cascade":true}`}).
		refuses(400, acl.InvalidRequest, "no body")
}

func TestEveryBodyIsCheckedAgainstItsDigest(t *testing.T) {
	t.Parallel()
	s := start(t)
	digest := func(body string) string {
		sum := sha256.Sum256([]byte(body))
		return "sha-256=:" + inBase64(string(sum[:])) + ":"
	}
	eachRoute(t, s.store, takesBody, func(t *testing.T, c routeCase) {
		s.do(t, c.good.with("Content-Digest", digest(c.body+" "))).refuses(400, "digest_mismatch", "nothing was done")
		s.do(t, c.sending("").with("Content-Digest", digest("lost"))).refuses(400, "digest_mismatch", "0 bytes")
		for _, unusable := range []string{"sha-512=:AAAA:", "sha-256=:AAAA:", strings.ReplaceAll(digest(c.body), ":", "")} {
			s.do(t, c.good.with("Content-Digest", unusable)).refuses(400, "invalid_request", "sha-256=:")
		}
		c.good.chunked = true
		s.do(t, c.good.with("Content-Digest", digest(c.body+" "))).refuses(400, "digest_mismatch", "nothing was done")
		s.do(t, c.good.with("Content-Digest", "sha-512=:AAAA:, "+digest(c.body))).is(max(c.status, 200))
	})
}
