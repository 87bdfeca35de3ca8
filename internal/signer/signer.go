// Package signer holds the unwrapped keys and signs with them. It signs only the two messages of
// package wire, only with the key that is active now, and logs each signature. A snapshot's signature
// is given out only once the ledger has committed its entry, unless the project's ledger is off.
package signer

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/patrickmn/go-cache"
	"golang.org/x/sync/singleflight"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/host/logsink"
	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/signer/live"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/wrap"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// Config is what a Signer needs.
type Config struct {
	Store    *store.Store // just opened, which counts as the first check of KMS
	View     *live.View
	Wrappers *wrap.Set
	Ledger   *ledger.Recorder
	Recheck  time.Duration // how often KMS is asked whether signing may go on
	MaxStale time.Duration // how long signing goes on without an answer
	Observe  Observer      // optional
}

// Signer signs for every project. Once warm it never waits for KMS.
type Signer struct {
	config Config
	keys   *cache.Cache // public key → ed25519.PrivateKey, or the error of a recent attempt to unwrap it
	loads  singleflight.Group
	kms    atomic.Pointer[KMSState]
}

// New returns a cold Signer. Run warms it and watches KMS.
func New(config Config) *Signer {
	s := &Signer{config: config, keys: cache.New(cache.NoExpiration, 0)}
	s.kms.Store(&KMSState{Confirmed: config.View.Now()})
	return s
}

// Webhook returns the timestamp, Ed25519 and key id headers for a body that is about to be sent.
func (s *Signer) Webhook(ctx context.Context, caller acl.Caller, project string, body []byte) (_ []wire.Header, err error) {
	if s.config.Observe != nil {
		defer s.observed(KindWebhook, project, 1, time.Now(), &err)
	}
	if err := caller.May(acl.Publish, project); err != nil {
		return nil, err
	}
	if len(body) == 0 {
		return nil, acl.Refuse(acl.InvalidRequest, "the body is empty; send the exact bytes that you will deliver")
	}
	if err := s.hearOfRevocations(ctx, caller, project); err != nil {
		return nil, err
	}
	key, err := s.active(ctx, project)
	if err != nil {
		return nil, err
	}
	if err := s.log(ctx, logLine(KindWebhook, caller, project, key, len(body), wire.Digest(body))); err != nil {
		return nil, err
	}
	return wire.SignWebhook(key.id, key.private, key.at, body), nil
}

// hearOfRevocations stands in for the ledger's check, for a signature that gets no entry. The queue has made its own.
func (s *Signer) hearOfRevocations(ctx context.Context, caller acl.Caller, project string) error {
	p, err := s.config.View.Project(ctx, project)
	if err != nil || p.Ring.Policy.Ledger == keyring.Off || caller.IsQueue() {
		return err
	}
	if err := s.config.Store.CatchUp(ctx); err != nil {
		return err
	}
	return s.config.View.Recheck(ctx, caller)
}

// activeKey is a key that may sign at one moment.
type activeKey struct {
	id      string
	private ed25519.PrivateKey
	at      time.Time
	mode    keyring.LedgerMode
}

// Ready returns nil if the project has a key that may sign now. It never waits for KMS.
func (s *Signer) Ready(ctx context.Context, project string) error {
	_, _, _, err := s.allowed(ctx, project)
	return err
}

// allowed makes every check that stands between a permitted caller and a signature.
func (s *Signer) allowed(ctx context.Context, project string) (p *live.Project, key keyring.Key, now time.Time, err error) {
	view := s.config.View
	p, err = view.Project(ctx, project)
	if err != nil {
		return nil, key, now, err
	}
	now = view.Now()
	if err := cmp.Or(s.config.Store.Barred(), view.Current(p, now), s.permitted(now)); err != nil {
		return nil, key, now, err
	}
	key, ok := p.Ring.Active(now)
	switch {
	case !ok && p.Ring.Ahead(now):
		err = acl.Refuse(acl.NoActiveKey, `project %q has no key that may sign now, and its last change is dated %s; `+
			`if this server's clock is right, run "voidkeys rotate --now"`, project, p.Ring.Time.Format(time.RFC3339))
	case !ok:
		err = acl.Refuse(acl.NoActiveKey, `project %q has no key that may sign now; run "voidkeys rotate", and check this server's clock`, project)
	}
	return p, key, now, err
}

func (s *Signer) active(ctx context.Context, project string) (activeKey, error) {
	for waited := false; ; {
		p, key, now, err := s.allowed(ctx, project)
		if acl.CodeOf(err) == acl.NoActiveKey && !waited {
			// When a key is revoked in its first second, the one that replaces it starts with the next.
			next, pending := p.Ring.Pending(now)
			if gap := next.ValidFrom.Sub(now); pending && gap <= time.Second && wait.For(ctx, gap) {
				waited = true
				continue
			}
		}
		if err != nil {
			return activeKey{}, err
		}
		if private, cached, err := s.cached(key); cached {
			return activeKey{key.ID, private, now, p.Ring.Policy.Ledger}, err
		}
		// The key may be revoked or may end while KMS answers, so the checks are made again.
		if err := s.load(ctx, p, key); err != nil {
			return activeKey{}, err
		}
	}
}

// log comes before the signatures, so that none exists without its line.
func (s *Signer) log(ctx context.Context, lines ...slog.Record) error {
	if err := logsink.Require(ctx, s.config.Store.Log(), lines...); err != nil {
		// The cause is for the caller to pass on, since the operator cannot read it in the log.
		return acl.Refuse(acl.LogUnavailable, "the server cannot write its log (%v), and signs nothing that is not logged; tell its operator", err)
	}
	return nil
}

func logLine(kind Kind, caller acl.Caller, project string, key activeKey, size int, digest string) slog.Record {
	record := slog.NewRecord(key.at, slog.LevelInfo, "signed "+string(kind), 0)
	record.AddAttrs(slog.String("token", caller.ID), slog.String("project", project), slog.String("keyId", key.id),
		slog.Int("size", size), slog.String("sha256", digest))
	return record
}

// Kind is one of the two messages that a key signs.
type Kind string

// The kinds.
const (
	KindSnapshot Kind = "snapshot"
	KindWebhook  Kind = "webhook"
)

// An Observer hears how each request to sign ended. It runs before the caller has its answer.
type Observer func(kind Kind, project string, signatures int, err error, took time.Duration)

// observed is deferred at the start of a request, if there is an Observer.
func (s *Signer) observed(kind Kind, project string, signatures int, began time.Time, err *error) {
	s.config.Observe(kind, project, signatures, *err, time.Since(began))
}
