package wire

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Key is what the world may know of a key. RevokedAt is zero unless it is revoked.
type Key struct {
	ID                               string
	Public                           ed25519.PublicKey
	ValidFrom, ValidUntil, RevokedAt time.Time
	Reason                           string
	Kept                             *Kept     // nil unless the key is revoked and its past is kept
	KeptLater                        *KeptTree // nil unless some of that past was withdrawn
}

// SPKI returns the public key as the key list writes it.
func (k Key) SPKI() string {
	return base64.StdEncoding.EncodeToString(must(x509.MarshalPKIXPublicKey(k.Public)))
}

// Raw returns the public key as the JWKS writes it.
func (k Key) Raw() string { return base64.RawURLEncoding.EncodeToString(k.Public) }

// KeyList is a project's public keys, in the order in which they are published.
type KeyList struct {
	Active        string // "" when no key may sign
	Keys, Revoked []Key
}

// NewKeyList orders keys and sets the revoked ones apart. The list names an active key only if that
// key is among the unrevoked.
func NewKeyList(active string, keys []Key) KeyList {
	newestFirst := slices.SortedFunc(slices.Values(keys), func(a, b Key) int {
		if order := b.ValidFrom.Compare(a.ValidFrom); order != 0 {
			return order
		}
		return strings.Compare(b.ID, a.ID)
	})
	var list KeyList
	for _, k := range newestFirst {
		switch {
		case !k.RevokedAt.IsZero():
			list.Revoked = append(list.Revoked, k)
		case k.ID == active:
			list.Active = active
			list.Keys = slices.Insert(list.Keys, 0, k)
		default:
			list.Keys = append(list.Keys, k)
		}
	}
	return list
}

type listedKey struct {
	KeyID      string         `json:"keyId"`
	Algorithm  string         `json:"algorithm"`
	PublicKey  string         `json:"publicKey"`
	ValidFrom  string         `json:"validFrom"`
	ValidUntil string         `json:"validUntil,omitzero"`
	RevokedAt  string         `json:"revokedAt,omitzero"`
	Reason     *string        `json:"reason,omitzero"`
	Kept       *listedKept    `json:"kept,omitzero"`
	KeptLater  jsontext.Value `json:"keptLater,omitzero"`
}

func listed(k Key) listedKey {
	entry := listedKey{KeyID: k.ID, Algorithm: algorithm, PublicKey: k.SPKI(), ValidFrom: formatTime(k.ValidFrom)}
	if !k.ValidUntil.IsZero() { // only another service's list has open ends
		entry.ValidUntil = formatTime(k.ValidUntil)
	}
	return entry
}

// JSON returns the key list.
func (l KeyList) JSON() []byte {
	var doc struct {
		Active  *string     `json:"active"`
		Keys    []listedKey `json:"keys"`
		Revoked []listedKey `json:"revoked"`
	}
	if l.Active != "" {
		doc.Active = &l.Active
	}
	for _, k := range l.Keys {
		doc.Keys = append(doc.Keys, listed(k))
	}
	for _, k := range l.Revoked {
		entry := listed(k)
		entry.RevokedAt, entry.Reason = formatTime(k.RevokedAt), &k.Reason
		if k.Kept != nil {
			entry.Kept = k.Kept.listed()
		}
		if k.KeptLater != nil {
			entry.KeptLater = marshal(k.KeptLater)
		}
		doc.Revoked = append(doc.Revoked, entry)
	}
	return marshal(doc)
}

// MarshalJSON is JSON.
func (l KeyList) MarshalJSON() ([]byte, error) { return l.JSON(), nil }

type jwk struct {
	Kty string `json:"kty"`
	Crv string `json:"crv"`
	X   string `json:"x"`
	Kid string `json:"kid"`
	Use string `json:"use"`
	Alg string `json:"alg"`
}

// JWKS returns the unrevoked keys as a JSON Web Key Set.
func (l KeyList) JWKS() []byte {
	var doc struct {
		Keys []jwk `json:"keys"`
	}
	for _, k := range l.Keys {
		doc.Keys = append(doc.Keys, jwk{Kty: "OKP", Crv: "Ed25519", X: k.Raw(), Kid: k.ID, Use: "sig", Alg: "EdDSA"})
	}
	return marshal(doc)
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// marshal writes U+FFFD for bad UTF-8, so that no reason can keep a revocation from being published.
func marshal(doc any) []byte { return must(json.Marshal(doc, jsontext.AllowInvalidUTF8(true))) }

// must is for encoders that fail only when given a type they do not know.
func must(b []byte, err error) []byte {
	if err != nil {
		panic(err)
	}
	return b
}
