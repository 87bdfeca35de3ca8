package api_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
)

type keyList struct {
	Active        *string
	Keys, Revoked []struct {
		KeyID, Reason string
		PublicKey     []byte
	}
}

const spkiPrefix = 12 // bytes before the raw key

func TestPublishedKeysCanBeCachedAndRevalidatedFromAnyOrigin(t *testing.T) {
	t.Parallel()
	s := start(t)
	for _, path := range []string{"/api/keys", "/.well-known/jwks.json", "/api/projects/void/keys", "/api/projects/void/jwks.json"} {
		full := s.do(t, get(path, "")).is(200)
		etag := full.header.Get("ETag")
		equal(t, "the first byte of a strong ETag", etag[0], '"')
		cacheable := func(r reply, body string) {
			t.Helper()
			r.has("ETag", etag).has("Cache-Control", "public, max-age=3600, s-maxage=60").
				has("Access-Control-Allow-Origin", "*").has("Access-Control-Expose-Headers", "ETag")
			equal(t, "the body", r.body, body)
		}
		cacheable(s.do(t, get(path+"?pretty", "vk_ignored")).is(200), full.body)
		cacheable(s.do(t, get(path, "").with("If-None-Match", `"old"`)).is(200), full.body)
		cacheable(s.do(t, request{method: "HEAD", path: path}).is(200).has("Content-Length", fmt.Sprint(len(full.body))), "")
		wanting := get(path, "").with("Want-Content-Digest", "sha-256=1")
		sum := sha256.Sum256([]byte(full.body))
		s.do(t, wanting).is(200).has("Content-Digest", "sha-256=:"+inBase64(string(sum[:]))+":")
		wanting.method = http.MethodHead
		s.do(t, wanting).is(200).has("Content-Digest", "")
		for _, held := range []string{etag, "W/" + etag, `"old", ` + etag, "*"} {
			cacheable(s.do(t, get(path, "").with("If-None-Match", held)).is(304), "")
		}
		s.do(t, request{method: http.MethodOptions, path: path}).is(204).
			has("Access-Control-Allow-Origin", "*").has("Access-Control-Allow-Headers", "*")
	}
}

func TestCacheAgesNeverExceedThePolicy(t *testing.T) {
	t.Parallel()
	s := start(t)
	for age, want := range map[string]string{"10m": "public, max-age=600, s-maxage=60", "5s": "public, max-age=5, s-maxage=5"} {
		s.do(t, request{method: "PATCH", path: "/api/projects/void", token: s.admin, contentType: typeJSON,
			body: `{"policy":{"keysMaxAge":"` + age + `"}}`}).is(200)
		s.do(t, get("/api/keys", "")).is(200).has("Cache-Control", want)
	}
}

func TestListAndJWKSFollowRotationAndRevocation(t *testing.T) {
	t.Parallel()
	s := start(t)
	var etag string
	// changed fetches as a cache does, and fails if the list is the one from before.
	changed := func(keys, revoked int) keyList {
		t.Helper()
		got := s.do(t, get("/api/keys", "").with("If-None-Match", etag+`, "none"`)).is(200)
		etag = got.header.Get("ETag")
		list := decode[keyList](t, got.body)
		set := decode[struct{ Keys []struct{ Kid, X string } }](t, s.do(t, get("/.well-known/jwks.json", "")).body)
		if len(list.Keys) != keys || len(set.Keys) != keys || len(list.Revoked) != revoked {
			t.Fatalf("got %s and %v, want %d keys and %d revoked", got.body, set, keys, revoked)
		}
		for i, key := range list.Keys {
			equal(t, "kid", set.Keys[i].Kid, key.KeyID)
			equal(t, "x", set.Keys[i].X, base64.RawURLEncoding.EncodeToString(key.PublicKey[spkiPrefix:]))
		}
		return list
	}
	first := *changed(1, 0).Active

	_, job := s.newToken(t, "void", acl.Rotate)
	rotate := func(token, body string) reply {
		return s.do(t, post("/api/projects/void/keys/rotate", token, typeJSON, body))
	}
	rotate(job, `{"ifDue":true}`).is(200)
	rotate(job, `{"now":true}`).refuses(403, acl.MissingScope, "admin")
	rotate(job, `{"ifDue":null}`).refuses(400, "invalid_json", "true or false")
	rotate(s.admin, `{"now":true,"ifDue":true}`).refuses(400, acl.InvalidRequest, "exclude each other")
	s.do(t, get("/api/keys", "").with("If-None-Match", etag)).is(304)

	rotate(job, `{}`).is(200)
	list := changed(2, 0)
	equal(t, "the active key during the notice", *list.Active, first)
	s.advance(4 * time.Hour)
	equal(t, "the active key after the notice", *changed(2, 0).Active, list.Keys[1].KeyID)

	s.do(t, post("/api/projects/void/keys/"+first+"/revoke", s.admin, typeJSON, `{"reason":"<leaked>"}`)).is(200)
	gone := changed(1, 1).Revoked[0]
	equal(t, "the revoked key", gone.KeyID+" "+gone.Reason, first+" <leaked>")

	fresh := decode[keyList](t, rotate(s.admin, `{"now":true}`).is(200).body)
	if active := *changed(2, 1).Active; active != *fresh.Active || active == list.Keys[1].KeyID {
		t.Errorf("%s is active after a rotation with no notice, which gave %s", active, *fresh.Active)
	}

	s.advance(400 * 24 * time.Hour)
	equal(t, "the active key after its end", changed(2, 1).Active, nil)
	s.do(t, post("/api/sign", s.admin, typeBytes, "x")).refuses(503, acl.NoActiveKey, "rotate")
}
