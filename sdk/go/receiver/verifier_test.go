package receiver_test

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

func TestVectorsFromAnotherImplementationVerify(t *testing.T) {
	var vectors struct {
		PublicKey, PublicKeyRaw string
		Snapshots               []struct {
			SnapshotBytes []byte
			Sig           string
		}
		Webhooks []map[string]string
	}
	if err := json.Unmarshal(testenv.Formats, &vectors); err != nil || len(vectors.Snapshots) == 0 || len(vectors.Webhooks) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	for _, public := range []string{vectors.PublicKey, vectors.PublicKeyRaw} {
		keys := must(receiver.PinnedKeys(public))
		for _, s := range vectors.Snapshots {
			signature := receiver.Signature{Alg: "ed25519", Sig: s.Sig}
			wantCode(t, receiver.VerifySnapshot(t.Context(), keys, s.SnapshotBytes, signature), "")
			wantCode(t, receiver.VerifySnapshot(t.Context(), keys, s.SnapshotBytes[1:], signature), receiver.CodeBadSnapshotSignature)
		}
		for _, w := range vectors.Webhooks {
			header := http.Header{"X-Void-Timestamp": {w["timestamp"]}, "X-Quorvyn-Timestamp": {w["timestamp"]}, "X-Quorvyn-Key-Id": {"k"}}
			for name, value := range w {
				header.Set(name, value)
			}
			for _, format := range []receiver.Format{receiver.FormatVoid, receiver.FormatQuorvyn} {
				v := newVerifier(t, receiver.Config{Secrets: []string{w["secret"]}, Keys: keys, Format: format})
				_, err := v.VerifyWebhook(t.Context(), header, must(base64.StdEncoding.DecodeString(w["bodyBase64"])))
				wantCode(t, err, map[string]receiver.Code{"notUtf8": receiver.CodeInvalidJSON}[w["name"]])
			}
		}
	}
}

func TestEachDamagedHeaderIsNamed(t *testing.T) {
	k := newKey("a")
	good := k.quorvyn(start, "{}")
	const timestamp, mac, ed, id = "X-Quorvyn-Timestamp", "X-Quorvyn-Signature", "X-Quorvyn-Signature-Ed25519", "X-Quorvyn-Key-Id"
	other := k.quorvyn(start, "[]")
	for _, c := range []struct {
		name   string
		values []string
		want   receiver.Code
	}{
		{timestamp, nil, "missing_header"},
		{mac, []string{""}, "missing_header"},
		{ed, nil, "missing_header"},
		{id, nil, "missing_header"},
		{id, []string{"a", "a"}, "repeated_header"},
		{id, []string{"a, a"}, "repeated_header"},
		{strings.ToLower(id), []string{"a"}, "repeated_header"},
		{timestamp, []string{"1781517600.0"}, "invalid_timestamp"},
		{timestamp, []string{"+1781517600"}, "invalid_timestamp"},
		{timestamp, []string{"1781517600000"}, "invalid_timestamp"},
		{timestamp, []string{"1781517299"}, "stale_timestamp"},
		{timestamp, []string{"1781517901"}, "future_timestamp"},
		{timestamp, []string{"1781517300"}, "bad_signature"},
		{timestamp, []string{"1781517900"}, "bad_signature"},
		{mac, []string{good.Get(mac)[3:]}, "malformed_signature"},
		{mac, []string{"v1=" + strings.ToUpper(good.Get(mac)[3:])}, "malformed_signature"},
		{mac, []string{good.Get(mac) + "00"}, "malformed_signature"},
		{mac, other[mac], "bad_signature"},
		{ed, []string{good.Get(ed) + "=="}, "malformed_signature"},
		{ed, []string{good.Get(ed) + "\n"}, "malformed_signature"},
		{ed, []string{good.Get(ed)[:85] + "B"}, "malformed_signature"},
		{ed, other[ed], "bad_signature"},
		{id, []string{"\x1b[2J\n" + strings.Repeat("b", 5000)}, "unknown_key"},
	} {
		header := good.Clone()
		header[c.name] = c.values
		v := newVerifier(t, quorvynConfig(must(receiver.ParseKeyList(listOf(k)))))
		_, err := v.VerifyWebhook(t.Context(), header, []byte("{}"))
		if codeOf(err) != c.want || len(err.Error()) > 250 || strings.ContainsAny(err.Error(), "\x1b\n") {
			t.Errorf("%s: %.99q: got %v, want %s in one short line", c.name, c.values, err, c.want)
		}
	}
}

func TestConfigurationDecidesWhatIsRequired(t *testing.T) {
	k := newKey("a")
	keys, secrets := must(receiver.PinnedKeys(newKey("old").SPKI()+",\r\n"+k.Raw()+"\n")), []string{"old", "\uFEFF" + secret + "\r\n"}
	const body = `{"webhookId":"w1"}`
	for name, c := range map[string]struct {
		config        receiver.Config
		void, quorvyn receiver.Code
	}{
		"secrets":        {receiver.Config{Secrets: secrets}, "", ""},
		"keys":           {receiver.Config{Keys: keys, Format: receiver.FormatQuorvyn, WebhookID: "w1"}, "missing_header", ""},
		"both":           {receiver.Config{Secrets: secrets, Keys: keys}, "", "missing_header"},
		"wrong key":      {receiver.Config{Secrets: secrets, Keys: must(receiver.PinnedKeys(newKey("b").SPKI())), Format: receiver.FormatQuorvyn}, "missing_header", "bad_signature"},
		"wrong secret":   {receiver.Config{Secrets: []string{"old"}, Keys: keys}, "bad_signature", "missing_header"},
		"quorvyn only":   {receiver.Config{Secrets: secrets, Format: receiver.FormatQuorvyn}, "missing_header", ""},
		"this endpoint":  {receiver.Config{Secrets: secrets, WebhookID: "w1"}, "", ""},
		"other endpoint": {receiver.Config{Secrets: secrets, WebhookID: "w2"}, "wrong_endpoint", "wrong_endpoint"},
		"at the limit":   {receiver.Config{Secrets: secrets, MaxBodyBytes: int64(len(body))}, "", ""},
		"over the limit": {receiver.Config{Secrets: secrets, MaxBodyBytes: int64(len(body)) - 1}, "body_too_large", "body_too_large"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := newVerifier(t, c.config).VerifyWebhook(t.Context(), void(start, body), []byte(body))
			wantCode(t, err, c.void)
			_, err = newVerifier(t, c.config).VerifyWebhook(t.Context(), k.quorvyn(start, body), []byte(body))
			wantCode(t, err, c.quorvyn)
		})
	}
}

func TestOnlyVerifiedSnapshotBytesAreReturned(t *testing.T) {
	k := newKey("a")
	good := k.members("real")
	document := func(members string) string { return `{"n":1e999,"document":{` + members + `}}` }
	for body, want := range map[string]receiver.Code{
		document(good): "",
		document(good + `,"SNAPSHOTBYTES":"ZmFrZQ=="`):             "",
		document(`"snapshotBytes":"ZmFrZQ==",` + good):             "",
		document(good + `,"snapshot\u0042ytes":"ZmFrZQ=="`):        "bad_snapshot_signature",
		document(good + `,"snapshotBytes":null`):                   "incomplete_snapshot",
		document(good + `,"snapshotSignature":null`):               "incomplete_snapshot",
		document(good + `,"snapshotBytes":"cmVhbA"`):               "malformed_snapshot",
		document(good + `,"snapshotBytes":"cmVh\nbA=="`):           "malformed_snapshot",
		document(good + `,"snapshotBytes":7`):                      "malformed_snapshot",
		document(good + `,"snapshotSignature":"text"`):             "malformed_snapshot",
		document(strings.Replace(good, `"sig":"`, `"sig":"A`, 1)):  "malformed_snapshot",
		document(strings.Replace(good, `"ed25519"`, `"EdDSA"`, 1)): "unsupported_algorithm",
		document(newKey("b").members("real")):                      "unknown_key",
		"":                                                         "invalid_json",
		"null":                                                     "invalid_json",
		"{}}":                                                      "invalid_json",
		"\uFEFF{}":                                                 "invalid_json",
		strings.Repeat(`{"a":`, 100_000):                           "invalid_json",
	} {
		v := newVerifier(t, receiver.Config{Secrets: []string{secret}, Keys: must(receiver.ParseKeyList(listOf(k)))})
		hook, err := v.VerifyWebhook(t.Context(), void(start, body), []byte(body))
		if codeOf(err) != want || (err == nil && string(hook.Snapshot) != "real") {
			t.Errorf("%.300s: got %v, want %q", body, err, want)
		}
	}

	body := document(good)
	hook := must(newVerifier(t, receiver.Config{Secrets: []string{secret}}).VerifyWebhook(t.Context(), void(start, body), []byte(body)))
	if hook.Snapshot != nil || hook.Event["n"] != json.Number("1e999") || hook.Format != receiver.FormatVoid || !hook.Timestamp.Equal(start) {
		t.Errorf("without keys the result is %+v", hook)
	}
}

func TestWindowBindsHeadersButNotSnapshots(t *testing.T) {
	k := newKey("a")
	k.ValidFrom, k.ValidUntil = start, start.Add(time.Minute)
	keys := must(receiver.ParseKeyList(listOf(k)))
	for seconds, want := range map[int64]receiver.Code{-6: "key_outside_window", -5: "", 64: "", 65: "key_outside_window"} {
		_, err := newVerifier(t, quorvynConfig(keys)).VerifyWebhook(t.Context(), k.quorvyn(time.Unix(start.Unix()+seconds, 0), "{}"), []byte("{}"))
		wantCode(t, err, want)
	}
	wantCode(t, receiver.VerifySnapshot(t.Context(), keys, []byte("x"), k.sign("x")), "")

	open := must(receiver.ParseKeyList(bytes.Replace(listOf(k), []byte(`"validUntil":`), []byte(`"validUntil":null,"was":`), 1)))
	_, err := newVerifier(t, quorvynConfig(open)).VerifyWebhook(t.Context(), k.quorvyn(start.Add(2*time.Minute), "{}"), []byte("{}"))
	wantCode(t, err, "")
}

func TestMistakenKeyIsNamedAndNeverRepeated(t *testing.T) {
	k := newKey("a")
	for text, want := range map[string]string{
		hex.EncodeToString(k.Public):                "hex",
		base64.StdEncoding.EncodeToString(k.Public): "raw key in standard base64",
		k.SPKI()[:56]:                             "wrong length",
		`{"kty":"OKP","x":"` + k.Raw() + `"}`:     "JWK",
		"https://keys.example.com/api/keys":       "URL",
		"\r\n":                                    "blank",
		"-----BEGIN PUBLIC KEY-----\n" + k.SPKI(): "PEM",
		base64.StdEncoding.EncodeToString(must(x509.MarshalPKCS8PrivateKey(k.private))): "private key",
	} {
		_, err := receiver.PinnedKeys(text)
		if codeOf(err) != receiver.CodeInvalidKey || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want it to say %q", err, want)
		}
	}
}

func TestMistakenConfigurationIsRefused(t *testing.T) {
	for want, configs := range map[receiver.Code][]receiver.Config{
		"invalid_secret": {{Secrets: []string{}}, {Secrets: []string{secret, " \n"}}},
		"invalid_key":    {{Secrets: []string{secret}, Keys: (*receiver.KeySet)(nil)}, {Keys: new(receiver.KeySet)}},
		"invalid_option": {{}, {Secrets: []string{secret}, Format: "other"}, {Secrets: []string{secret}, MaxBodyBytes: -1}},
	} {
		for _, config := range configs {
			_, err := receiver.New(config)
			wantCode(t, err, want)
		}
	}
	wantCode(t, receiver.VerifySnapshot(t.Context(), nil, nil, receiver.Signature{}), receiver.CodeInvalidKey)
}
