package portal_test

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func TestSignatureIsFoundAsPeoplePasteIt(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		v, sig := r.as("void", acl.Read), r.sign(acl.Operator, "a snapshot")
		check := func(text string) reply { return v.get(void + "/signatures/check?signature=" + url.QueryEscape(text)) }
		for _, pasted := range []string{
			sig, "\uFEFF" + sig[:64] + "\r\n" + sig[64:] + "\r\n", `"` + sig + `"`, strings.NewReplacer("+", "-", "/", "_", "=", "").Replace(sig),
			`{"alg": "ed25519", "keyId": "k", "sig": "` + strings.ReplaceAll(sig, "/", `\/`) + `"}`,
		} {
			check(pasted).want(200, "It stands.", "command line", fmt.Sprintf("%x", sha256.Sum256([]byte("a snapshot"))))
		}
		check(strings.Repeat("A", 86)).want(200, "has no entry")
		check(sig[:60]).want(400, "not a signature").marks("signature")
	})
}
