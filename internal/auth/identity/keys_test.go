package identity

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv/issuertest"
)

func TestKeySetIsNotRefusedForWhatVerifyingNeverUses(t *testing.T) {
	t.Parallel()
	issuer := issuertest.Start(t)
	jws, _, err := parse(issuer.JWT("keys"))
	if err != nil {
		t.Fatal(err)
	}
	key := strings.TrimSuffix(strings.TrimPrefix(string(issuer.JWKS()), `{"keys":[`), `]}`)
	with := func(members string) string { return "{" + members + "," + key[1:] }
	forEncryption := with(`"use":"enc"`)

	for name, c := range map[string]struct {
		keys     string
		verifies bool
	}{
		"a padded x5t":              {with(`"x5t":"` + base64.URLEncoding.EncodeToString(make([]byte, 20)) + `"`), true},
		"a short x5t#S256":          {with(`"x5t#S256":"AAAA"`), true},
		"an x5c that is no DER":     {with(`"x5c":["-----BEGIN"]`), true},
		"an x5c that is no list":    {with(`"x5c":"AA=="`), true},
		"an x5u that is no URL":     {with(`"x5u":"%"`), true},
		"a member twice":            {with(`"issuer":"a","issuer":"b"`), true},
		"a member in Latin-1":       {with("\"name\":\"Z\xfcrich\""), true},
		"a padded coordinate":       {strings.Replace(key, `","y"`, `=","y"`, 1), true},
		"keys of unknown types":     {`{"kty":"AKP","pub":"AA"},{"kty":7},null,` + key, true},
		"very many encryption keys": {strings.Repeat(forEncryption+",", maxKeys) + key, true},
		"only an encryption key":    {forEncryption, false},
		"a private key":             {with(`"d":"AA"`), false},
	} {
		keys, _, err := parseKeys(fmt.Appendf(nil, `{"keys":[%s]}`, c.keys))
		if err != nil || keys.signed(jws) != c.verifies {
			t.Errorf("%s: %d keys, %v", name, len(keys), err)
		}
	}
}
