package receivers

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv/receivertest"
)

const (
	void    = "void"
	quorvyn = "quorvyn"

	sharedSecret = "example-secret-0123456789abcdef"
	endpointID   = "6f1c2a52-0b7e-4c56-9d0a-3e5f8a1b7c44"
	bodyLimit    = 16 << 20

	ed25519Header = "X-Quorvyn-Signature-Ed25519"
	keyIDHeader   = "X-Quorvyn-Key-Id"
)

type object = map[string]any

// snapshot is not text, and its base64 has padding and both of the characters that base64url replaces.
var snapshot = []byte("\xfb\xff\xbf{ \"title\": 1.0 }\r\n\x00")

type key struct {
	id      string
	private ed25519.PrivateKey
}

// The receiver knows of all but the stranger.
var active, retired, revoked, stranger = newKey("active"), newKey("retired"), newKey("revoked"), newKey("stranger")

func newKey(id string) key {
	seed := sha256.Sum256([]byte(id))
	return key{id, ed25519.NewKeyFromSeed(seed[:])}
}

func (k key) named(id string) key { return key{id, k.private} }
func (k key) raw() []byte         { return k.private.Public().(ed25519.PublicKey) }
func (k key) der() []byte         { return must(x509.MarshalPKIXPublicKey(k.private.Public())) }
func (k key) spki() string        { return base64.StdEncoding.EncodeToString(k.der()) }

func (k key) signSnapshot(content []byte) object {
	sig := ed25519.Sign(k.private, slices.Concat([]byte("void-snapshot-v1\x00"), content))
	return object{"alg": "ed25519", "keyId": k.id, "sig": base64.StdEncoding.EncodeToString(sig)}
}

func (k key) listed(from, until int64) object {
	stamp := func(seconds int64) string { return time.Unix(seconds, 0).UTC().Format(time.RFC3339) }
	return object{"keyId": k.id, "algorithm": "ed25519", "publicKey": k.spki(), "validFrom": stamp(from), "validUntil": stamp(until)}
}

func keyList(keys []object, revoked ...object) string {
	return string(encode(object{"active": keys[0]["keyId"], "keys": keys, "revoked": revoked}))
}

// A request is a genuine delivery and the receiver's configuration, which a case then changes.
// The methods that change what is signed sign again, and those that change headers do not.
type request struct {
	receivertest.Call
	format, stampHeader, macHeader, macPrefix string

	now      int64
	stamp    string
	secret   string
	key      key
	eventID  string
	verified []byte // the snapshot that an accepting library must return
}

func newRequest(format string) *request {
	r := &request{format: format, now: time.Now().Unix(), secret: sharedSecret, key: active, eventID: rand.Text()}
	r.stampHeader, r.macHeader, r.macPrefix = "X-Void-Timestamp", "X-Void-Signature", "sha256="
	if format == quorvyn {
		r.stampHeader, r.macHeader, r.macPrefix = "X-Quorvyn-Timestamp", "X-Quorvyn-Signature", "v1="
	}
	r.stamp = strconv.FormatInt(r.now, 10)
	r.Now = float64(r.now) + 0.75
	r.Options = sampleOptions()
	if format == quorvyn {
		r.Options.Format = quorvyn
	}
	r.attach(func(_, _ object) {})
	return r
}

// sampleOptions is the one configuration that the samples have too.
func sampleOptions() receivertest.Options {
	return receivertest.Options{Secrets: []string{sharedSecret}, Pinned: []string{retired.spki() + "," + active.spki()}}
}

func (r *request) sign() {
	message := slices.Concat([]byte(r.stamp+"."), r.Body)
	mac := hmac.New(sha256.New, []byte(r.secret))
	mac.Write(message)
	r.Headers = [][2]string{
		{"Content-Type", "application/json"},
		{r.stampHeader, r.stamp},
		{r.macHeader, fmt.Sprintf("%s%x", r.macPrefix, mac.Sum(nil))},
	}
	if r.format == quorvyn {
		r.add("X-Quorvyn-Delivery", "dlv_1")
		r.add(ed25519Header, base64.RawURLEncoding.EncodeToString(ed25519.Sign(r.key.private, message)))
		r.add(keyIDHeader, r.key.id)
	}
}

func (r *request) send(body string) {
	r.Body, r.verified = []byte(body), nil
	r.sign()
}

// members sends an event that has an id and then the given JSON text.
func (r *request) members(text string) { r.send(`{"id":"` + r.eventID + `",` + text + `}`) }

// attach sends an event with a signed snapshot, after edit has seen the document and the signature.
func (r *request) attach(edit func(document, signature object)) {
	signature := active.signSnapshot(snapshot)
	document := object{"id": "doc_1", "snapshotBytes": base64.StdEncoding.EncodeToString(snapshot), "snapshotSignature": signature}
	edit(document, signature)
	r.members(`"type":"document.usable","webhookId":"` + endpointID + `","document":` + string(encode(document)))
	if document["snapshotBytes"] != nil {
		r.verified = snapshot
	}
}

func (r *request) padTo(size int) {
	r.members(`"pad":""`)
	r.members(`"pad":"` + strings.Repeat("x", size-len(r.Body)) + `"`)
}

func (r *request) stamped(text string) { r.stamp = text; r.sign() }
func (r *request) aged(seconds int64)  { r.stamped(strconv.FormatInt(r.now-seconds, 10)) }
func (r *request) signedBy(k key)      { r.key = k; r.sign() }
func (r *request) keyedBy(text string) { r.secret = text; r.sign() }

// window gives the receiver a key list in which the active key has this window, in seconds from now.
func (r *request) window(from, until int64) {
	r.Options.Pinned = nil
	r.Options.SavedList = keyList(
		[]object{active.listed(r.now+from, r.now+until), retired.listed(r.now-9000, r.now-5000)},
		revoked.listed(r.now-1000, r.now+1000))
}

func (r *request) keysAlone() { r.Options.Secrets, r.Options.WebhookID = nil, endpointID }

func (r *request) useList() { r.window(-1000, 1000) }

func (r *request) header(name string) *string {
	return &r.Headers[slices.IndexFunc(r.Headers, func(h [2]string) bool { return h[0] == name })][1]
}

func (r *request) add(name, value string) { r.Headers = append(r.Headers, [2]string{name, value}) }

func (r *request) drop(name string) {
	r.Headers = slices.DeleteFunc(r.Headers, func(h [2]string) bool { return h[0] == name })
}

func (r *request) respell(spell func(string) string) {
	for i := range r.Headers {
		r.Headers[i][0] = spell(r.Headers[i][0])
	}
}
