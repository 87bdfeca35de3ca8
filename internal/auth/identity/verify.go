package identity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/sync/semaphore"

	"github.com/voidkeys/voidkeys/internal/host/egress"
	"github.com/voidkeys/voidkeys/internal/host/source"
)

const (
	// processorWait is how long a JWT waits for its signature to be checked.
	processorWait = time.Second
	// maxWaiting is how many JWTs of one token may wait for a processor or for keys. So neither a flood nor a
	// silent issuer ties up the server's connections, or keeps another token's JWTs out.
	// A token's id is no secret, so one source gets only a part of that.
	maxWaiting, maxWaitingPerSource = 128, 64
)

// ErrUnavailable means that a JWT could not be judged, and may pass later.
var ErrUnavailable = errors.New("the JWT cannot be checked now")

var (
	errSignature = errors.New("no key of the issuer made the JWT's signature")
	errCrowded   = fmt.Errorf("%w: too many are waiting", ErrUnavailable)
)

// Verifier checks JWTs, and keeps the keys of their issuers.
type Verifier struct {
	client *egress.Client
	now    func() time.Time
	log    *slog.Logger
	// Anyone may present a JWT, so checking signatures gets at most half of the processors.
	processors *semaphore.Weighted

	waiting       sync.Map // token id → *source.Places
	issuers       sync.Map // URL → *issuer; only a Trust adds one
	failedFetches atomic.Int64
}

// NewVerifier returns a verifier that reaches issuers at public addresses, and in the given networks.
func NewVerifier(networks []netip.Prefix, now func() time.Time, log *slog.Logger) *Verifier {
	return &Verifier{
		client:     egress.NewClient(egress.Guard{PlainHTTP: true, Networks: networks}, 1), // isSecureURL keeps plain HTTP to loopback
		now:        now,
		log:        log,
		processors: semaphore.NewWeighted(int64(max(runtime.GOMAXPROCS(0)/2, 1))),
	}
}

// FailedFetches returns how often an issuer's keys could not be fetched.
func (v *Verifier) FailedFetches() int64 { return v.failedFetches.Load() }

// Verify returns the subject of a JWT that meets the trust of a token. An error names the cause, for the log alone.
func (v *Verifier) Verify(ctx context.Context, t *Trust, tokenID, jwt string) (subject string, err error) {
	jws, claims, err := parse(jwt)
	if err != nil {
		return "", err
	}
	if err := claims.require("/iss", t.Issuer); err != nil {
		return "", err
	}
	waiting, _ := v.waiting.LoadOrStore(tokenID, source.NewPlaces(maxWaiting, maxWaitingPerSource))
	release, ok := waiting.(*source.Places).Take(ctx)
	if !ok {
		return "", errCrowded
	}
	defer release()
	if err := v.checkSignature(ctx, t, jws); err != nil {
		return "", err
	}
	if err := cmp.Or(claims.checkTimes(v.now()), claims.match(t, cmp.Or(t.Audience, tokenID))); err != nil {
		return "", err
	}
	subject, _ = claims["sub"].(string)
	return subject, nil
}

func (v *Verifier) checkSignature(ctx context.Context, t *Trust, jws *jose.JSONWebSignature) error {
	if len(t.JWKS) > 0 {
		keys, _, err := parseKeys(t.JWKS)
		if err != nil {
			return err
		}
		return v.signedBy(ctx, keys, jws)
	}
	from := v.issuer(t.Issuer)
	held := from.held()
	if v.now().Sub(held.at) >= refreshAfter {
		held = v.refresh(ctx, from, held)
		return v.signedByFetched(ctx, held, jws)
	}
	err := v.signedByFetched(ctx, held, jws)
	if err == nil {
		return nil
	}
	// The issuer may have a new key.
	if latest := v.refresh(ctx, from, held); latest != held {
		return v.signedByFetched(ctx, latest, jws)
	}
	return err
}

func (v *Verifier) signedByFetched(ctx context.Context, held *fetchedKeys, jws *jose.JSONWebSignature) error {
	if v.now().Sub(held.at) >= maxKeyAge {
		return fmt.Errorf("%w: the issuer's keys are not at hand: %w", ErrUnavailable, cmp.Or(held.failure, errors.New("they are being fetched")))
	}
	err := v.signedBy(ctx, held.keys, jws)
	if errors.Is(err, errSignature) && held.failure != nil {
		return fmt.Errorf("%w: no known key signed it, and the issuer's latest are not at hand: %w", ErrUnavailable, held.failure)
	}
	return err
}

func (v *Verifier) signedBy(ctx context.Context, keys keySet, jws *jose.JSONWebSignature) error {
	ctx, cancel := context.WithTimeout(ctx, processorWait)
	defer cancel()
	if v.processors.Acquire(ctx, 1) != nil {
		return errCrowded
	}
	defer v.processors.Release(1)
	if !keys.signed(jws) {
		return errSignature
	}
	return nil
}
