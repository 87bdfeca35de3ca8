package signer

import (
	"context"
	"crypto/ed25519"
	"iter"
	"time"

	"github.com/patrickmn/go-cache"
	"golang.org/x/sync/errgroup"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/signer/live"
	"github.com/voidkeys/voidkeys/internal/store/seal"
	"github.com/voidkeys/voidkeys/internal/store/wrap"
)

const (
	warmEvery       = time.Second
	warmConcurrency = 4
	// failureMemory keeps requests for a key that will not unwrap from hammering KMS.
	failureMemory = 2 * time.Second
)

// cached returns the key's private half, or why it could not be unwrapped a moment ago.
func (s *Signer) cached(key keyring.Key) (private ed25519.PrivateKey, found bool, err error) {
	entry, found := s.keys.Get(string(key.Public))
	private, _ = entry.(ed25519.PrivateKey)
	err, _ = entry.(error)
	return private, found, err
}

// load unwraps a key into the cache, once however many ask. A slow load may put back a key that was
// just dropped; active never uses it, and the next sweep drops it again.
func (s *Signer) load(ctx context.Context, p *live.Project, key keyring.Key) error {
	loaded := s.loads.DoChan(string(key.Public), func() (any, error) {
		private, err := s.unwrap(context.WithoutCancel(ctx), p, key)
		if err != nil {
			s.config.Store.Log().Error("a signing key cannot be unwrapped", "project", p.Name(), "keyId", key.ID, "error", err)
			s.keys.Set(string(key.Public), err, failureMemory)
			return nil, err
		}
		s.keys.Set(string(key.Public), private, cache.NoExpiration)
		return nil, nil
	})
	select {
	case result := <-loaded:
		return result.Err
	case <-ctx.Done():
		return seal.WrapRefusal(wrap.ErrUnavailable)
	}
}

func (s *Signer) unwrap(ctx context.Context, p *live.Project, key keyring.Key) (ed25519.PrivateKey, error) {
	wrapper, err := s.config.Wrappers.Find(ctx, p.WrappedBy)
	if err != nil {
		return nil, seal.WrapRefusal(err)
	}
	return project.Unwrap(ctx, wrapper, p.Name(), key)
}

func (s *Signer) keepWarm(ctx context.Context) {
	view := s.config.View
	pass, held := live.Pass{}, 0
	for delay := time.Duration(0); wait.For(ctx, delay); delay = warmEvery {
		if s.permitted(view.Now()) != nil {
			s.keys.Flush()
		} else if view.PassDue(pass) || s.keys.ItemCount() != held {
			pass, held = s.warm(ctx)
		}
	}
}

// warm unwraps every active and pending key that is not in memory, and drops all others. If all were
// there already, the next pass can wait until a key's window opens or closes.
func (s *Signer) warm(ctx context.Context) (pass live.Pass, held int) {
	pass = s.config.View.BeginPass()
	now := s.config.View.Now()
	loads, ctx := errgroup.WithContext(ctx)
	loads.SetLimit(warmConcurrency)
	for p, key := range s.wanted(now) {
		_, boundary := p.Ring.Steady(now)
		pass.RepeatBy(boundary)
		private, found, _ := s.cached(key)
		if private == nil {
			pass.RepeatBy(now)
		}
		if found {
			held++
		} else if ctx.Err() == nil {
			loads.Go(func() error {
				if err := s.load(ctx, p, key); acl.CodeOf(err) == acl.KMSUnavailable {
					return err // the rest would fare no better
				}
				return nil
			})
		}
	}
	_ = loads.Wait() // load has logged it
	if s.keys.ItemCount() != held {
		s.sweep()
	}
	return pass, held
}

// wanted yields the keys that sign now or will sign next.
func (s *Signer) wanted(now time.Time) iter.Seq2[*live.Project, keyring.Key] {
	return func(yield func(*live.Project, keyring.Key) bool) {
		for p := range s.config.View.Projects() {
			if key, ok := p.Ring.Active(now); ok && !yield(p, key) {
				return
			}
			if key, ok := p.Ring.Pending(now); ok && !yield(p, key) {
				return
			}
		}
	}
}

func (s *Signer) sweep() {
	s.keys.DeleteExpired()
	// The cache is read before the view, so a key loaded in between is not taken for an old one.
	unwanted := s.keys.Items()
	for _, key := range s.wanted(s.config.View.Now()) {
		delete(unwanted, string(key.Public))
	}
	for public := range unwanted {
		s.keys.Delete(public)
	}
}
