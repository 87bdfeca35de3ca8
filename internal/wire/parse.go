package wire

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/voidkeys/voidkeys/internal/wire/textfile"
)

var (
	// An id becomes part of URLs and headers. Dots alone would be read as a step in a path.
	validID = regexp.MustCompile(`^\.*[\w-][\w.-]*$`)
	// strftime writes an offset with no colon.
	bareOffset = regexp.MustCompile(`([+-]\d\d)(\d\d)$`)
	// The store cannot tell the first second of 1970 from no time, and RFC 3339 ends with 9999.
	firstTime = time.Unix(1, 0)
	lastTime  = time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)
)

const maxIDLength = 200

// ValidKeyID reports whether a key that comes from elsewhere may keep its id.
func ValidKeyID(id string) bool { return validID.MatchString(id) && len(id) <= maxIDLength }

// ParseKeyList reads a key list that voidkeys or another service published, as a person saved it.
// Windows are widened to whole seconds in UTC. A null or absent validUntil gives a zero ValidUntil.
//
// Errors quote nothing but key ids, since the file may be a private key given by mistake.
func ParseKeyList(data []byte) (KeyList, error) {
	const cure = "save the reply of /api/keys unchanged"
	var doc struct {
		Active  string      `json:"active"`
		Keys    []listedKey `json:"keys"`
		Revoked []listedKey `json:"revoked"`
	}
	text, err := textfile.Decode(data)
	if err == nil {
		err = json.Unmarshal(text, &doc)
	}
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok && wrong.JSONPointer != "" {
		return KeyList{}, fmt.Errorf("the key list has the wrong type of value at %s; %s", wrong.JSONPointer, cure)
	}
	if broken, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line := 1 + bytes.Count(text[:broken.ByteOffset], []byte("\n"))
		return KeyList{}, fmt.Errorf("the key list is not one whole JSON object in UTF-8 (see line %d); %s", line, cure)
	}
	if err != nil {
		return KeyList{}, errors.New("the key list is not one whole JSON object in UTF-8; " + cure)
	}
	var keys []Key
	seen := map[string]bool{}
	for i, entry := range slices.Concat(doc.Keys, doc.Revoked) {
		if !ValidKeyID(entry.KeyID) {
			return KeyList{}, fmt.Errorf("entry %d of the key list needs a keyId of up to %d letters, digits, dots, underscores and hyphens; %s, not the JWKS",
				i+1, maxIDLength, cure)
		}
		if seen[entry.KeyID] {
			return KeyList{}, fmt.Errorf("key %s is listed twice; keep the entry that is true", entry.KeyID)
		}
		seen[entry.KeyID] = true
		k, err := entry.parse(i >= len(doc.Keys))
		if err != nil {
			return KeyList{}, fmt.Errorf("key %s: %w", entry.KeyID, err)
		}
		keys = append(keys, k)
	}
	list := NewKeyList(doc.Active, keys)
	switch {
	case len(keys) == 0:
		return KeyList{}, errors.New("the key list holds no keys; " + cure)
	case list.Active != doc.Active:
		return KeyList{}, errors.New(`the key list's "active" names none of its unrevoked keys; ` + cure)
	}
	return list, nil
}

// UnmarshalJSON is ParseKeyList.
func (l *KeyList) UnmarshalJSON(text []byte) (err error) {
	*l, err = ParseKeyList(text)
	return err
}

func (e listedKey) parse(revoked bool) (k Key, err error) {
	k.ID = e.KeyID
	if e.Algorithm != "" && !strings.EqualFold(e.Algorithm, algorithm) {
		return Key{}, errors.New("its algorithm is not ed25519, the only one that voidkeys publishes; remove the entry if no receiver needs it")
	}
	k.Public, err = parseSPKI(e.PublicKey)
	if err != nil {
		return Key{}, err
	}
	k.ValidFrom, err = parseTime("validFrom", e.ValidFrom, 0)
	if err != nil {
		return Key{}, err
	}
	if k.ValidFrom.Equal(lastTime) {
		return Key{}, errors.New("validFrom leaves no time for a window before the year 10000; correct it")
	}
	if e.ValidUntil != "" {
		k.ValidUntil, err = parseTime("validUntil", e.ValidUntil, time.Second-1)
		if err != nil {
			return Key{}, err
		}
		if !k.ValidUntil.After(k.ValidFrom) {
			return Key{}, errors.New("validUntil is not after validFrom; correct one of them")
		}
	}
	if !revoked && e.RevokedAt == "" {
		return k, nil
	}
	if e.Reason != nil {
		k.Reason = strings.ReplaceAll(*e.Reason, "\x00", "\ufffd") // PostgreSQL cannot store a NUL
	}
	k.RevokedAt, err = parseTime("revokedAt", e.RevokedAt, 0)
	if later := new(KeptTree); json.Unmarshal(e.KeptLater, later) == nil { // otherwise "kept" counts alone
		k.KeptLater = later
	}
	if err != nil || e.Kept == nil {
		return k, err
	}
	k.Kept, err = e.Kept.parse()
	return k, err
}

func parseSPKI(text string) (ed25519.PublicKey, error) {
	if der, err := base64.StdEncoding.DecodeString(text); err == nil {
		parsed, _ := x509.ParsePKIXPublicKey(der)
		if public, ok := parsed.(ed25519.PublicKey); ok {
			return public, nil
		}
	}
	return nil, errors.New("publicKey is not an Ed25519 public key; give its SPKI DER in base64, which is 60 characters that start with MCow")
}

// parseTime drops the fraction of a second that is left after adding roundUp.
func parseTime(field, text string, roundUp time.Duration) (time.Time, error) {
	text = bareOffset.ReplaceAllString(strings.ToUpper(strings.Replace(text, " ", "T", 1)), "$1:$2")
	t, err := time.Parse(time.RFC3339, text)
	if err != nil || t.Before(firstTime) {
		return time.Time{}, fmt.Errorf("%s must be a time after the start of 1970, with Z or an offset; write it like 2026-05-29T00:00:00Z", field)
	}
	if t.After(lastTime) {
		return lastTime, nil
	}
	return t.Add(roundUp).UTC().Truncate(time.Second), nil
}
