package identity

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/time/rate"
)

const (
	// Keys are fetched again when they are refreshAfter old, and serve until maxKeyAge if that fails.
	// With the 15 minutes of an access token, all that a withdrawn key gave ends within the hour.
	refreshAfter = 5 * time.Minute
	maxKeyAge    = 45 * time.Minute

	// However many JWTs arrive, an issuer is asked fetchBurst times at once, and then once in fetchEvery.
	fetchBurst = 3
	fetchEvery = 20 * time.Second

	fetchTimeout = 5 * time.Second
	maxDocument  = 256 << 10
)

// fetchedKeys is what is known of an issuer's keys. It is replaced, never changed.
type fetchedKeys struct {
	keys      keySet
	discovery []byte    // the document that led to them
	at        time.Time // when the fetch that brought them began; zero if none has
	failure   error     // of the latest fetch
}

// issuer is the source of keys that all tokens with its URL share.
type issuer struct {
	url     string
	fetches *rate.Limiter

	mu       sync.Mutex
	latest   *fetchedKeys
	fetching chan struct{} // closed when the fetch ends; nil while there is none
}

func (v *Verifier) issuer(url string) *issuer {
	found, _ := v.issuers.LoadOrStore(url, &issuer{url: url, fetches: rate.NewLimiter(rate.Every(fetchEvery), fetchBurst), latest: &fetchedKeys{}})
	return found.(*issuer)
}

func (i *issuer) held() *fetchedKeys {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.latest
}

// refresh returns something newer than seen if the limits allow a fetch, and otherwise what is held.
func (v *Verifier) refresh(ctx context.Context, from *issuer, seen *fetchedKeys) *fetchedKeys {
	from.mu.Lock()
	if from.latest == seen && from.fetching == nil && from.fetches.AllowN(v.now(), 1) {
		from.fetching = make(chan struct{})
		go v.update(context.WithoutCancel(ctx), from) // others wait for it too
	}
	done := from.fetching
	from.mu.Unlock()

	if done != nil {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	return from.held()
}

// update fetches an issuer's keys. After a failure the older ones stay.
func (v *Verifier) update(ctx context.Context, from *issuer) {
	next := fetchedKeys{at: v.now()}
	next.keys, next.discovery, next.failure = v.fetch(ctx, from.url)
	if next.failure != nil {
		v.failedFetches.Add(1)
		v.log.Warn("cannot fetch an issuer's keys", "issuer", from.url, "error", next.failure)
		older := from.held()
		next.keys, next.discovery, next.at = older.keys, older.discovery, older.at
	}
	from.mu.Lock()
	defer from.mu.Unlock()
	close(from.fetching)
	from.latest, from.fetching = &next, nil
}

// fetch follows OpenID Connect Discovery from an issuer's URL to its keys.
func (v *Verifier) fetch(ctx context.Context, url string) (keys keySet, document []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	document, err = v.client.Get(ctx, strings.TrimSuffix(url, "/")+"/.well-known/openid-configuration", maxDocument)
	if err != nil {
		return nil, nil, fmt.Errorf("the discovery document: %w", err)
	}
	var discovery struct {
		Issuer string `json:"issuer"`
		Keys   string `json:"jwks_uri"`
	}
	switch {
	case json.Unmarshal(document, &discovery) != nil:
		return nil, nil, fmt.Errorf("the discovery document is malformed; it begins %.40q", document)
	case discovery.Issuer != url:
		return nil, nil, fmt.Errorf("the discovery document is that of another issuer, %.200q", discovery.Issuer)
	case !isSecureURL(discovery.Keys):
		return nil, nil, fmt.Errorf("the discovery document's jwks_uri, %.200q, is not an https:// URL", discovery.Keys)
	}
	set, err := v.client.Get(ctx, discovery.Keys, maxDocument)
	if err != nil {
		return nil, nil, fmt.Errorf("the key set at %.200q: %w", discovery.Keys, err)
	}
	keys, unusable, err := parseKeys(set)
	if err != nil {
		return nil, nil, fmt.Errorf("the key set at %.200q: %w", discovery.Keys, err)
	}
	if len(keys) == 0 { // which is no failure: the older keys are withdrawn, and must not stay
		v.log.Warn("an issuer publishes no usable key", "issuer", url, "error", unusable)
	}
	return keys, document, nil
}
