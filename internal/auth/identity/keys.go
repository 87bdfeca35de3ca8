package identity

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxKeys    = 100
	minRSABits = 2048
	maxRSABits = 8192
)

var errSecretKey = errors.New("it holds a private or shared key")

// lenient reads an issuer's documents as JOSE libraries do, so that a flaw in a member that is never used does no harm.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// toBase64URL mends a number that an issuer has padded, or written in the other alphabet.
var toBase64URL = strings.NewReplacer("=", "", "+", "-", "/", "_")

// keySet is public keys that may sign JWTs.
type keySet []jose.JSONWebKey

// parseKeys reads a JWK Set. As RFC 7517 asks, it skips the keys that it cannot use; unusable says why.
func parseKeys(document []byte) (keys keySet, unusable, err error) {
	var set struct {
		Keys []jsontext.Value `json:"keys"`
	}
	if json.Unmarshal(document, &set, lenient) != nil || set.Keys == nil {
		return nil, nil, errors.New(`it is not a JSON object with a list named "keys"`)
	}
	for _, text := range set.Keys {
		key, err := parseKey(text)
		switch {
		case err == nil:
			keys = append(keys, key)
		case unusable == nil || errors.Is(err, errSecretKey):
			unusable = err
		}
	}
	if len(keys) > maxKeys {
		return nil, nil, fmt.Errorf("it has more than %d keys for signatures", maxKeys)
	}
	return keys, unusable, nil
}

func parseKey(text jsontext.Value) (key jose.JSONWebKey, err error) {
	var members map[string]any
	if json.Unmarshal(text, &members, lenient) == nil && (members["d"] != nil || members["k"] != nil) {
		return key, errSecretKey
	}
	text, err = json.Marshal(forVerifying(members))
	if err != nil || key.UnmarshalJSON(text) != nil {
		return key, errors.New("a key is malformed, or of an unknown type")
	}
	if key.Use != "" && key.Use != "sig" {
		return key, errors.New("a key is not for signatures")
	}
	switch public := key.Key.(type) {
	case *ecdsa.PublicKey, ed25519.PublicKey:
		return key, nil
	case *rsa.PublicKey:
		if bits := public.N.BitLen(); bits < minRSABits || bits > maxRSABits {
			return key, fmt.Errorf("an RSA key has %d bits, not %d to %d", bits, minRSABits, maxRSABits)
		}
		return key, nil
	}
	return key, errors.New("a key is of an unknown type")
}

// forVerifying returns the members of a key that verifying uses. The JOSE library would refuse the key for a flaw in any other.
func forVerifying(members map[string]any) map[string]string {
	used := map[string]string{}
	for name, value := range members {
		text, _ := value.(string)
		switch name {
		case "kty", "crv", "kid", "alg", "use":
			used[name] = text
		case "n", "e", "x", "y":
			used[name] = toBase64URL.Replace(text)
		}
	}
	return used
}

// signed reports whether one of the keys made the signature. Not every issuer names its keys.
func (keys keySet) signed(jws *jose.JSONWebSignature) bool {
	header := jws.Signatures[0].Header
	return slices.ContainsFunc(keys, func(key jose.JSONWebKey) bool {
		if differ(header.KeyID, key.KeyID) || differ(header.Algorithm, key.Algorithm) {
			return false
		}
		_, err := jws.Verify(key.Key)
		return err == nil
	})
}

// differ reports whether both values are given, and are not the same.
func differ(a, b string) bool { return a != "" && b != "" && a != b }
