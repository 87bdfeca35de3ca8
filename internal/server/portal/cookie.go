package portal

import (
	"encoding/base64"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

func overTLS(r *http.Request) bool {
	proto, _, _ := strings.Cut(r.Header.Get("X-Forwarded-Proto"), ",")
	return r.TLS != nil || strings.EqualFold(strings.TrimSpace(proto), "https")
}

// hostOnly begins the name of a cookie that browsers take only over TLS, from the host itself, and for all its paths.
// So a neighbouring subdomain cannot plant a session of its own.
const hostOnly = "__Host-"

// secure reports whether the browser reaches the portal over TLS.
func (c *call) secure() bool {
	return overTLS(c.r) || strings.HasPrefix(c.portal.public, "https:") || c.hasSSO() && c.SSO.URL() == "https://"+c.r.Host
}

// fullName returns a cookie's name in the browser.
func (c *call) fullName(name string) string {
	if c.secure() {
		return hostOnly + name
	}
	return name
}

func (c *call) setCookie(name, value string, life time.Duration) {
	cookie := &http.Cookie{
		Name: c.fullName(name), Value: value, Path: Path, MaxAge: int(life.Seconds()), HttpOnly: true, Secure: c.secure(),
		SameSite: http.SameSiteLaxMode, // so that a link in an alert works; no page changes anything
	}
	if cookie.Secure {
		cookie.Path = "/"
	}
	http.SetCookie(c.w, cookie)
}

func (c *call) hasCookie(name string) bool { return len(c.r.CookiesNamed(c.fullName(name))) > 0 }

func (c *call) dropCookie(name string) { c.setCookie(name, "", -time.Second) }

// seal seals a cookie's value under the store key, so that every replica can read it and nobody else can.
func (c *call) seal(plain secret.Value, kind string) string {
	return base64.RawURLEncoding.EncodeToString(c.cookies.Seal(plain, kind))
}

// unseal reports false unless the browser has a cookie of this full name that seal made, of this kind.
func (c *call) unseal(fullName, kind string) (secret.Value, bool) {
	cookie, err := c.r.Cookie(fullName)
	if err != nil {
		return secret.Value{}, false
	}
	sealed, err := base64.RawURLEncoding.DecodeString(cookie.Value)
	plain, ok := c.cookies.Open(sealed, kind)
	return plain, ok && err == nil
}

func (c *call) setSealed(name string, plain secret.Value, kind string, life time.Duration) {
	c.setCookie(name, c.seal(plain, kind), life)
}

func (c *call) sealed(name, kind string) (secret.Value, bool) {
	return c.unseal(c.fullName(name), kind)
}

func encode(v any) secret.Value {
	plain, _ := json.Marshal(v, jsontext.AllowInvalidUTF8(true)) // our own types, which then always encode
	return secret.New(plain)
}

func decode(plain secret.Value, into any) error { return json.Unmarshal(plain.Reveal(), into) }
