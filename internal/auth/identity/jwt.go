package identity

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxJWT is the length of the longest JWT, in bytes.
const MaxJWT = 16 << 10

// ErrTooLong refuses a longer one.
var ErrTooLong = fmt.Errorf("the JWT is longer than %d bytes", MaxJWT)

// clockSkew is how far an issuer's clock may be ahead of ours.
const clockSkew = time.Minute

// algorithms has neither "none" nor HMAC, under which a public key would serve as the secret.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// refusedHeaders bring a key, say where to fetch one, or change how the JWT is to be read.
var refusedHeaders = []string{"jwk", "jku", "x5c", "x5u", "crit", "b64"}

// claims is the payload of a JWT.
type claims map[string]any

// parse reads a JWT without checking its signature. Its errors never repeat the JWT, which is a secret.
func parse(jwt string) (*jose.JSONWebSignature, claims, error) {
	if len(jwt) > MaxJWT {
		return nil, nil, ErrTooLong
	}
	first, _, _ := strings.Cut(jwt, ".")
	decoded, err := base64.RawURLEncoding.DecodeString(first)
	var header map[string]any
	if err != nil || json.Unmarshal(decoded, &header) != nil {
		return nil, nil, errors.New("the JWT's header is malformed")
	}
	for _, name := range refusedHeaders {
		if _, found := header[name]; found {
			return nil, nil, fmt.Errorf("the JWT's header has %s, which is not allowed", name)
		}
	}
	algorithm, _ := header["alg"].(string)
	if !slices.Contains(algorithms, jose.SignatureAlgorithm(algorithm)) {
		return nil, nil, fmt.Errorf("the JWT's algorithm %.20q is not allowed", algorithm)
	}
	jws, err := jose.ParseSignedCompact(jwt, algorithms)
	var payload claims
	if err != nil || json.Unmarshal(jws.UnsafePayloadWithoutVerification(), &payload) != nil {
		return nil, nil, errors.New("the JWT is malformed")
	}
	return jws, payload, nil
}

// checkTimes refuses a JWT that has no expiry, or is not valid now.
func (c claims) checkTimes(now time.Time) error {
	seconds := float64(now.Unix())
	expiry, found := c["exp"].(float64)
	if !found {
		return errors.New("the JWT has no expiry")
	}
	if expiry <= seconds {
		return fmt.Errorf("the JWT expired %.6g s ago", seconds-expiry)
	}
	for _, name := range []string{"nbf", "iat"} {
		start, isNumber := c[name].(float64)
		switch {
		case c[name] != nil && !isNumber:
			return fmt.Errorf("the JWT's %s is not a number", name)
		case start > seconds+clockSkew.Seconds():
			return fmt.Errorf("the JWT is not yet valid: its %s is %.6g s ahead", name, start-seconds)
		}
	}
	return nil
}

// match refuses claims that are not those of the trusted workload.
func (c claims) match(t *Trust, audience string) error {
	pointer := "/aud"
	if list, isList := c["aud"].([]any); isList {
		if len(list) != 1 { // any other audience could present the JWT here
			return fmt.Errorf("the JWT has %d audiences, and must have %q alone", len(list), audience)
		}
		pointer = "/aud/0"
	}
	if err := c.require(pointer, audience); err != nil {
		return err
	}
	if t.Subject != "" {
		if err := c.require("/sub", string(t.Subject)); err != nil {
			return err
		}
	}
	for _, pointer := range slices.Sorted(maps.Keys(t.Claims)) {
		if err := c.require(pointer, t.Claims[pointer]); err != nil {
			return err
		}
	}
	return nil
}

func (c claims) require(pointer, want string) error {
	got, found := c.at(pointer).(string)
	switch {
	case !found:
		return fmt.Errorf("the JWT's claim %s is missing or not a string", pointer)
	case got != want:
		return fmt.Errorf("the JWT's claim %s is %.200q, not %.200q", pointer, got, want)
	}
	return nil
}

// at returns the value that a JSON pointer names, or nil.
func (c claims) at(pointer string) any {
	var value any = map[string]any(c)
	for step := range jsontext.Pointer(pointer).Tokens() {
		switch parent := value.(type) {
		case map[string]any:
			value = parent[step]
		case []any:
			index, err := strconv.ParseUint(step, 10, 16)
			if err != nil || int(index) >= len(parent) {
				return nil
			}
			value = parent[index]
		default:
			return nil
		}
	}
	return value
}
