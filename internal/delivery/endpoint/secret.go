package endpoint

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
	"unicode"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// newSecret returns one that is fit for every format.
func newSecret() secret.Value {
	random := make([]byte, 32)
	_, _ = rand.Read(random) // never fails
	return secret.Text("whsec_" + base64.StdEncoding.EncodeToString(random))
}

// ChooseSecret returns the caller's secret if it is fit for the format, or without one, a new secret.
func ChooseSecret(given secret.Value, format Format) (secret.Value, error) {
	if given.Empty() {
		return newSecret(), nil
	}
	// Receivers trim their copy, as it often comes from a file.
	text := strings.TrimSpace(strings.TrimPrefix(string(given.Reveal()), "\uFEFF"))
	if len(text) < minSecret || len(text) > maxSecret || strings.ContainsFunc(text, unicode.IsControl) {
		return secret.Value{}, acl.Refuse(acl.InvalidRequest, "secret must be one line of %d to %d bytes; leave it out to have one made", minSecret, maxSecret)
	}
	chosen := secret.Text(text)
	return chosen, FitsFormat(chosen, format)
}

// FitsFormat refuses a secret that the format cannot sign with.
func FitsFormat(s secret.Value, format Format) error {
	if _, err := wire.StandardKey(s); format == Standard && err != nil {
		return acl.Refuse(acl.InvalidRequest, "%v; have a secret made instead", err)
	}
	return nil
}

// minStandardKey is the least that Standard Webhooks asks for, in bytes.
const minStandardKey = 24

// WarnOfSecret sets Warning, unless there is one, if a secret that fits the endpoint's format is weaker than the format asks.
func (e *Endpoint) WarnOfSecret(s secret.Value) {
	key, err := wire.StandardKey(s)
	if e.Warning == "" && e.Format == Standard && err == nil && len(key) < minStandardKey {
		e.Warning = fmt.Sprintf("the secret's key has %d bytes, and Standard Webhooks asks for at least %d; have a new secret made", len(key), minStandardKey)
	}
}
