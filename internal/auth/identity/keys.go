package identity

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"errors"
	"fmt"
	"slices"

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

// keySet is public keys that may sign JWTs.
type keySet []jose.JSONWebKey

// parseKeys reads a JWK Set. As RFC 7517 asks, it skips the keys that it cannot use; unusable says why.
func parseKeys(document []byte) (keys keySet, unusable, err error) {
	var set struct {
		Keys []jsontext.Value `json:"keys"`
	}
	if json.Unmarshal(document, &set) != nil || set.Keys == nil {
		return nil, nil, errors.New(`it is not a JSON object with a list named "keys"`)
	}
	if len(set.Keys) > maxKeys {
		return nil, nil, fmt.Errorf("it has more than %d keys", maxKeys)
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
	return keys, unusable, nil
}

func parseKey(text jsontext.Value) (key jose.JSONWebKey, err error) {
	var members map[string]any
	if json.Unmarshal(text, &members) == nil && (members["d"] != nil || members["k"] != nil) {
		return key, errSecretKey
	}
	if key.UnmarshalJSON(text) != nil {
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
