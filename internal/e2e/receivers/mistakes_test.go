package receivers

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv/receivertest"
)

// wrongKeys maps each wrongly written key to a pattern for the words that name the mistake.
var wrongKeys = map[string]string{
	hex.EncodeToString(active.raw()):                                                                 "hex",
	hex.EncodeToString(active.der()):                                                                 "hex",
	base64.StdEncoding.EncodeToString(active.raw()):                                                  "raw",
	string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: active.der()})):                  "PEM",
	base64.StdEncoding.EncodeToString(must(x509.MarshalPKCS8PrivateKey(active.private))):             "private",
	`{"kty":"OKP","crv":"Ed25519","x":"` + base64.RawURLEncoding.EncodeToString(active.raw()) + `"}`: "JWK",
	"https://keys.example/api/keys":                                                                  "URL",
	active.spki()[:40]:                                                                               "length|bytes|characters",
}

func TestLibrariesNameTheCallersMistake(t *testing.T) {
	withEachLibrary(t, func(t *testing.T, library *receivertest.Library) {
		try := func(code, words string, change func(*request)) (message string) {
			t.Helper()
			r := newRequest(void)
			r.Headers = nil // The caller's mistake comes before anything about the request.
			change(r)
			got := library.Verify(r.Call)
			expect(t, words, got, code)
			if !regexp.MustCompile("(?i)" + words).MatchString(got.Message) {
				t.Errorf("%s: %q does not say %s", code, got.Message, words)
			}
			return got.Message
		}
		for _, secrets := range [][]string{{""}, {" \r\n"}, {"\ufeff"}, {sharedSecret, ""}} {
			try("invalid_secret", "blank|empty", func(r *request) { r.Options.Secrets = secrets })
		}
		for text, words := range wrongKeys {
			message := try("invalid_key", words, func(r *request) { r.Options.Pinned = []string{text} })
			if strings.Contains(message, text[len(text)-28:][:20]) {
				t.Errorf("%q echoes the key", message)
			}
		}
		try("invalid_key", "blank|empty", func(r *request) { r.Options.Pinned = []string{"\n"} })
		try("invalid_key", "list", func(r *request) { r.Options.Pinned, r.Options.SavedList = nil, "<html>" })
		try("invalid_key", "blank", func(r *request) { r.Options.Pinned = []string{active.spki(), ""} })
		try("invalid_key", "private", func(r *request) {
			r.Options.Pinned = []string{base64.RawURLEncoding.EncodeToString(active.private)}
		})
		try("invalid_key", "JWKS", func(r *request) { r.Options.Pinned, r.Options.SavedList = nil, jwks })
		try("invalid_key", "credentials", func(r *request) {
			r.Options.Pinned, r.Options.KeysURL = nil, strings.Replace(serveKeys(t, r.now).URL, "//", "//user:password@", 1)
		})
		try("invalid_option", "secret.*keys", func(r *request) { r.Options = receivertest.Options{} })
		try("invalid_option", "format", func(r *request) { r.Options.Format = "other" })
		try("invalid_option", "quorvyn.*webhook_?id", func(r *request) { r.Options.Secrets = nil })
		try("missing_header", "format.*quorvyn", func(r *request) { r.Headers = newRequest(quorvyn).Headers })
		if library.Name != receivertest.Go.Name { // There, anything but bytes fails to compile.
			try("body_not_raw", "parsed", func(r *request) { r.BodyType = "parsed" })
			try("body_not_raw", "raw", func(r *request) { r.BodyType = "none" })
		}
	})
}

func TestLibrariesTakeValuesAsPeopleSaveThem(t *testing.T) {
	withEachLibrary(t, func(t *testing.T, library *receivertest.Library) {
		for _, around := range [][2]string{{"", "\n"}, {"", "\r\n"}, {"\ufeff", "\r\n"}, {"  ", "\t"}} {
			saved := func(text string) string { return around[0] + text + around[1] }
			r := newRequest(quorvyn)
			r.Options.Secrets = []string{saved(sharedSecret)}
			r.Options.Pinned = []string{saved(active.spki()[:32] + around[1] + active.spki()[32:])}
			expect(t, saved("a secret and a wrapped key"), library.Verify(r.Call), accepted)

			r = newRequest(quorvyn)
			r.useList()
			r.Options.SavedList = saved(r.Options.SavedList)
			expect(t, saved("a key list"), library.Verify(r.Call), accepted)
		}
		for _, bodyType := range []string{"text", "view"} {
			r := newRequest(quorvyn)
			r.members(`"title":"Smörgås 🙂"`)
			r.BodyType = bodyType
			expect(t, "a body as "+bodyType, library.Verify(r.Call), accepted)
		}
	})
}

func TestSamplesNameABadSettingAndTakeATrailingNewline(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, language receivertest.Language) {
		for _, bad := range [][3]string{
			{" \n", active.spki(), "VOID_WEBHOOK_SECRET"},
			{sharedSecret, "", "TIDENDA_SIGNING_KEY"},
			{sharedSecret, hex.EncodeToString(active.der()), "TIDENDA_SIGNING_KEY"},
			{sharedSecret, base64.StdEncoding.EncodeToString(active.raw()), "TIDENDA_SIGNING_KEY"},
		} {
			receivertest.LaunchSample(t, language, bad[0], bad[1]).Exits(1, bad[2])
		}
		address := receivertest.StartSample(t, language, sharedSecret+"\r\n", retired.spki()+", "+active.spki()+"\r\n")
		wantStatus(t, "settings with line ends", address, newRequest(void), http.StatusOK)
	})
}
