// Package receiver verifies the webhooks and snapshots that voidkeys signs. It needs only the
// standard library.
//
// [New] makes a [Verifier], whose [Verifier.Middleware] guards a handler. A request is checked in
// this order, and the first failure is returned as an [*Error]:
//
//  1. The body is within the size limit.
//  2. Each header that the format and the [Config] call for is there, once.
//  3. The timestamp is within 300 seconds of the clock.
//  4. The HMAC matches a secret, if secrets are given.
//  5. The Ed25519 header matches a key, if keys are given and the format is quorvyn.
//  6. The body is a JSON object, and is meant for this endpoint.
//  7. An attached snapshot is complete and, if keys are given, matches its signature.
//  8. The same signed request has not been accepted before.
//
// A revoked key never passes these checks. [VerifySnapshot] checks a snapshot on its own, however old
// it is, and accepts what the sender kept when it revoked the key.
package receiver

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"
)

// DefaultMaxBodyBytes is the limit on a body when [Config] sets none.
const DefaultMaxBodyBytes = 16 << 20

// Config says what to check. It needs Secrets, Keys or both.
type Config struct {
	// Secrets holds the endpoint's secret, or the old and the new one while it is being changed.
	// White space around a secret is ignored.
	Secrets []string

	// Keys verifies the Ed25519 header of the quorvyn format, and snapshots in any format.
	Keys Keys

	// Format is the endpoint's format. With Keys the default is void, so that a request cannot choose the
	// format that needs only the secret. With Secrets alone, each request's headers decide between void and quorvyn.
	Format Format

	// WebhookID is the endpoint's id. It is required if there is no secret: the Ed25519 header alone
	// passes for a delivery to any endpoint of the project.
	WebhookID string

	// ReplayStore remembers accepted requests. The default is a [MemoryReplayStore] of the
	// Verifier's own.
	ReplayStore ReplayStore

	// MaxBodyBytes defaults to [DefaultMaxBodyBytes].
	MaxBodyBytes int64

	// Now defaults to [time.Now].
	Now func() time.Time
}

// Webhook is a request that passed every check.
type Webhook struct {
	// Event is the parsed body. Numbers are [encoding/json.Number], so they keep every digit.
	// [Webhook.Typed] gives it as a struct.
	Event map[string]any

	// Body is the raw body, for decoding into a type of your own. Do not take the snapshot from
	// it: encoding/json matches a struct's fields in any letter case, so it may pick a member
	// other than the one that was verified.
	Body []byte

	// Snapshot is the verified snapshot. It is nil if none is attached, or Config has no Keys.
	Snapshot []byte

	Format    Format
	Timestamp time.Time
}

// Verifier checks the requests to one endpoint. It is safe for concurrent use. Make one and keep
// it, since it holds the memory of accepted requests.
type Verifier struct {
	config  Config
	secrets [][]byte
}

// New returns a Verifier, or an [*Error] that names the mistake in config.
func New(config Config) (*Verifier, error) {
	secrets, err := readSecrets(config.Secrets)
	if err != nil {
		return nil, err
	}
	switch {
	case config.Keys != nil && !usable(config.Keys):
		return nil, errNoKeys()
	case secrets == nil && config.Keys == nil:
		return nil, fail(CodeInvalidOption, "there is nothing to verify with; set Secrets, Keys or both")
	case !slices.Contains([]Format{"", FormatVoid, FormatQuorvyn, FormatStandard}, config.Format):
		return nil, fail(CodeInvalidOption, `the format is %s; it must be "void", "quorvyn" or "standard"`, quote(string(config.Format)))
	case secrets == nil && (config.Format != FormatQuorvyn || config.WebhookID == ""):
		return nil, fail(CodeInvalidOption, `with no secret, set Format to "quorvyn" and WebhookID to the endpoint's id; `+
			"the other formats need a secret, and without the id a delivery to another endpoint would pass")
	case config.MaxBodyBytes < 0:
		return nil, fail(CodeInvalidOption, "MaxBodyBytes is negative; leave it zero for the default")
	}
	if config.Format == FormatStandard {
		secrets, err = standardKeys(secrets)
		if err != nil {
			return nil, err
		}
	}
	if config.MaxBodyBytes == 0 {
		config.MaxBodyBytes = DefaultMaxBodyBytes
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	if config.ReplayStore == nil {
		config.ReplayStore = &MemoryReplayStore{Now: config.Now}
	}
	return &Verifier{config: config, secrets: secrets}, nil
}

func readSecrets(texts []string) ([][]byte, error) {
	if texts != nil && len(texts) == 0 {
		return nil, fail(CodeInvalidSecret, "the list of secrets is empty; give the endpoint's secret")
	}
	var secrets [][]byte
	for _, text := range texts {
		text = strings.TrimFunc(text, isPadding)
		if text == "" {
			return nil, fail(CodeInvalidSecret, "a secret is blank; check that its variable or file is set")
		}
		secrets = append(secrets, []byte(text))
	}
	return secrets, nil
}

// isPadding reports whether r is what editors and shells leave around text.
func isPadding(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }

// VerifyWebhook checks a request's headers and its body, exactly as received. Every error is an
// [*Error]. A request passes once: a second call with the same one fails with [CodeReplay].
func (v *Verifier) VerifyWebhook(ctx context.Context, header http.Header, body []byte) (*Webhook, error) {
	if int64(len(body)) > v.config.MaxBodyBytes {
		return nil, v.errTooLarge()
	}
	claim, err := v.readHeaders(header)
	if err != nil {
		return nil, err
	}
	signedAt, err := checkTimestamp(claim.timestamp, v.config.Now())
	if err != nil {
		return nil, err
	}
	message := claim.message(body)
	// The HMAC goes first, so that a stranger cannot cause a fetch of the key list.
	if v.secrets != nil {
		if err := claim.checkHMAC(v.secrets, message); err != nil {
			return nil, err
		}
	}
	if v.config.Keys != nil && claim.format == FormatQuorvyn {
		if err := claim.checkEd25519(ctx, v.config.Keys, signedAt, message); err != nil {
			return nil, err
		}
	}

	hook := &Webhook{Body: body, Format: claim.format, Timestamp: signedAt}
	hook.Event, err = parseEvent(body)
	if err != nil {
		return nil, err
	}
	if id, _ := hook.Event["webhookId"].(string); v.config.WebhookID != "" && id != v.config.WebhookID {
		return nil, fail(CodeWrongEndpoint, "the body's webhookId is %s, which is not this endpoint's", quote(id))
	}
	hook.Snapshot, err = v.checkAttached(ctx, hook.Event)
	if err != nil {
		return nil, err
	}
	if err := v.checkReplay(ctx, signedAt, message); err != nil {
		return nil, err
	}
	// During a slow fetch of keys, a shared store may have let an earlier copy's id expire.
	if _, err := checkTimestamp(claim.timestamp, v.config.Now()); err != nil {
		return nil, err
	}
	return hook, nil
}

func (v *Verifier) errTooLarge() error {
	return fail(CodeBodyTooLarge, "the body is over the limit of %d bytes", v.config.MaxBodyBytes)
}

func (v *Verifier) checkAttached(ctx context.Context, event map[string]any) ([]byte, error) {
	attached, err := attachmentOf(event)
	if attached == nil || v.config.Keys == nil {
		return nil, err
	}
	snapshot, signature, err := attached.decode()
	if err != nil {
		return nil, err
	}
	return snapshot, verifyUnrevoked(ctx, v.config.Keys, snapshot, signature)
}

// checkReplay goes by the signed message alone, since any header can be changed on a copy.
func (v *Verifier) checkReplay(ctx context.Context, signedAt time.Time, message []byte) error {
	id := sha256.Sum256(message)
	staleAt := signedAt.Add((toleranceSeconds + 1) * time.Second)
	isNew, err := v.config.ReplayStore.Add(ctx, hex.EncodeToString(id[:]), staleAt)
	if err != nil {
		return &Error{Code: CodeReplayStoreFailed, Message: "the replay store failed, so the request was not accepted", cause: err}
	}
	if !isNew {
		return fail(CodeReplay, "this signed request has been accepted before")
	}
	return nil
}
