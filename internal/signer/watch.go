package signer

import (
	"context"
	"sync"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
)

// retryEvery is how soon a failed check of KMS is repeated, at the latest.
const retryEvery = 5 * time.Second

// KMSState is what the checks of the wrapping key have found.
type KMSState struct {
	Confirmed time.Time // the last success
	Failure   error     // of the last check
	// Refusal is the kill switch. Only a success clears it: an outage after a refusal does not.
	Refusal error
}

// KMS returns the present state.
func (s *Signer) KMS() KMSState { return *s.kms.Load() }

func (s *Signer) permitted(now time.Time) error {
	state := s.kms.Load()
	if state.Refusal != nil {
		return state.Refusal
	}
	if now.Sub(state.Confirmed) > s.config.MaxStale {
		return acl.Refuse(acl.KMSUnavailable, "KMS has not answered for more than %s (--max-stale); signing resumes when it does",
			keyring.FormatDuration(s.config.MaxStale)).Because(state.Failure)
	}
	return nil
}

// Run keeps the keys warm and checks KMS until ctx ends.
func (s *Signer) Run(ctx context.Context) {
	// A healthy KMS must be heard from well within MaxStale, whatever Recheck says.
	interval := min(s.config.Recheck, s.config.MaxStale/3)
	var loops sync.WaitGroup
	loops.Go(func() { s.keepWarm(ctx) })
	for delay := interval; wait.For(ctx, delay); {
		delay = interval
		if s.Check(ctx) != nil {
			delay = min(interval, retryEvery)
		}
	}
	loops.Wait()
}

// Check asks KMS to unwrap the store key. One call answers for all projects.
func (s *Signer) Check(ctx context.Context) error {
	err := s.config.Store.Key().Recheck(ctx, s.config.Wrappers, s.config.Store.Header())
	if ctx.Err() != nil {
		return ctx.Err()
	}
	was, log := s.KMS(), s.config.Store.Log()
	state := KMSState{Confirmed: was.Confirmed, Failure: err, Refusal: was.Refusal}
	switch {
	case err == nil:
		state = KMSState{Confirmed: s.config.View.Now()}
		if was.Failure != nil {
			log.Info("KMS is answering again; signing goes on")
		}
	case acl.CodeOf(err) == acl.KMSRefused:
		state.Refusal = err
		if was.Refusal == nil {
			log.Error("KMS refuses the wrapping key; signing has stopped", "error", err)
		}
	case was.Failure == nil:
		log.Error("the check of KMS failed; signing goes on until --max-stale", "error", err)
	}
	s.kms.Store(&state)
	if state.Refusal != nil {
		s.keys.Flush()
	}
	return err
}
