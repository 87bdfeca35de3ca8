// Package identity decides whether a JWT proves that its holder is a workload that a token trusts.
//
// A JWT is accepted if a key of the trusted issuer signed it, it is in date, its only audience is the
// trusted one, and its subject and claims equal those of the Trust. Keys come from the Trust or from
// the issuer that it names. Nothing in a JWT chooses a key's source or an address.
package identity

import (
	"cmp"
	"errors"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/voidkeys/voidkeys/internal/acl"
)

const (
	maxText       = 1000
	maxClaims     = 20
	maxInlineKeys = 32 << 10
)

// Trust says which workloads may act as a token.
type Trust struct {
	Issuer   string            `json:"issuer"`
	Subject  Subject           `json:"subject,omitzero"`
	Claims   map[string]string `json:"claims,omitempty"`  // JSON pointer → the string that must be there
	Audience string            `json:"audience,omitzero"` // empty for the token's id
	JWKS     jsontext.Value    `json:"jwks,omitzero"`     // the issuer's keys; without them, they are fetched
}

// Subject is what a JWT must have as its sub claim. It is empty if any will do.
type Subject string

// UnmarshalJSON refuses "" and null. Either is most likely a variable that was not set, and taking it
// for no subject would trust more workloads than were meant.
func (s *Subject) UnmarshalJSON(b []byte) error {
	var text string
	if json.Unmarshal(b, &text) != nil || text == "" {
		return acl.Refuse(acl.InvalidRequest, "oidc.subject must be a string that is not empty; leave it out to match on claims alone")
	}
	*s = Subject(text)
	return nil
}

// anonymousClaims are in every JWT of an issuer, or chosen by whoever asks for one, so they identify nobody.
var anonymousClaims = []string{"iss", "aud", "exp", "iat", "nbf", "jti"}

// Check refuses a trust that no JWT could meet, or that every customer of its issuer could.
func (t *Trust) Check() error {
	err := cmp.Or(
		acl.RequireText("oidc.issuer", t.Issuer, maxText),
		acl.CheckText("oidc.subject", string(t.Subject), maxText),
		acl.CheckText("oidc.audience", t.Audience, maxText),
		t.checkClaims(),
	)
	if err != nil {
		return err
	}
	if len(t.JWKS) > 0 {
		return checkInlineKeys(t.JWKS)
	}
	if !IsIssuerURL(t.Issuer) {
		return acl.Refuse(acl.InvalidRequest, "oidc.issuer must be the https:// URL in the JWTs' iss claim, with no user, query or fragment; "+
			"for any other issuer, give its keys as oidc.jwks")
	}
	return nil
}

func (t *Trust) checkClaims() error {
	if len(t.Claims) > maxClaims {
		return acl.Refuse(acl.InvalidRequest, "oidc.claims has %d members; give at most %d", len(t.Claims), maxClaims)
	}
	identifies := t.Subject != ""
	for _, pointer := range slices.Sorted(maps.Keys(t.Claims)) {
		if !strings.HasPrefix(pointer, "/") || !jsontext.Pointer(pointer).IsValid() {
			return acl.Refuse(acl.InvalidRequest, `%.100q in oidc.claims is not a JSON pointer; write one like "/repository_id", `+
				"with ~1 for a slash and ~0 for a tilde within a name", pointer)
		}
		err := cmp.Or(acl.CheckText("a name in oidc.claims", pointer, maxText), acl.RequireText("a value in oidc.claims", t.Claims[pointer], maxText))
		if err != nil {
			return err
		}
		claim, _, _ := strings.Cut(pointer[1:], "/")
		identifies = identifies || !slices.Contains(anonymousClaims, claim)
	}
	if !identifies {
		return acl.Refuse(acl.InvalidRequest, "oidc would trust everyone whom the issuer serves; give a subject, or a claim other than %s",
			strings.Join(anonymousClaims, ", "))
	}
	return nil
}

func checkInlineKeys(jwks jsontext.Value) error {
	if len(jwks) > maxInlineKeys {
		return acl.Refuse(acl.InvalidRequest, "oidc.jwks is larger than %d KiB; leave out the keys that are not in use", maxInlineKeys>>10)
	}
	keys, unusable, err := parseKeys(jwks)
	if err == nil && (len(keys) == 0 || errors.Is(unusable, errSecretKey)) {
		err = cmp.Or(unusable, errors.New("it has no keys"))
	}
	if err != nil {
		return acl.Refuse(acl.InvalidRequest, "oidc.jwks cannot be used: %v; give the document that the issuer publishes at its jwks_uri", err)
	}
	return nil
}

// isSecureURL reports whether nobody on the network can alter what is fetched from an address.
func isSecureURL(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.User != nil {
		return false
	}
	addr, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero Addr, which is not loopback
	return u.Scheme == "https" || u.Scheme == "http" && (addr.IsLoopback() || u.Hostname() == "localhost")
}

// ParseTrust reads a Trust from a file's text. A misspelt member is refused, since leaving it out would trust more callers.
// The decoder's own error is not shown, because the wrong file may hold a secret.
func ParseTrust(text []byte) (*Trust, error) {
	var t Trust
	err := json.Unmarshal(text, &t, json.RejectUnknownMembers(true))
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		return nil, acl.Refuse(acl.InvalidRequest, "the trust is wrong at %.100q; it is an object with only issuer, subject, claims, audience and jwks, "+
			`and each claim's value is a string, as in {"/repository_id":"42"}`, wrong.JSONPointer)
	}
	if broken, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return nil, acl.Refuse(acl.InvalidRequest, "the trust is not JSON, or repeats a member, at byte %d", broken.ByteOffset)
	}
	return &t, err
}
