package ledger_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// These tests need PostgreSQL. On SQLite nothing can be committed during an append.

// pausingRecorder starts a recorder whose next append, after pause is called, stops once it has the lock and
// has read the store's position. It goes on when resume is called.
func pausingRecorder(t *testing.T, s *Fixture) (r *ledger.Recorder, pause func(start func()) (resume func())) {
	var armed atomic.Bool
	paused, resumed := make(chan struct{}), make(chan struct{})
	stop := sync.OnceFunc(func() { close(paused); <-resumed })
	c := s.Config
	c.Now = func() time.Time { // an append reads the clock next
		const unlocked = `SELECT id FROM ledger FOR UPDATE SKIP LOCKED`
		if armed.Load() {
			if id, err := db.Value[int](s.Store.DB().Direct(t.Context()), unlocked); id == 0 && err == nil {
				stop()
			}
		}
		return s.Now()
	}
	in := Must(instance.Open(t.Context(), c))
	stopFollowing := Must(in.Store.Follow(t.Context()))
	r = ledger.NewRecorder(in.Ledger)
	stopRecording := r.Start()
	t.Cleanup(func() { stopRecording(); stopFollowing(); _ = in.Close() })
	return r, func(start func()) func() {
		armed.Store(true)
		go start()
		<-paused
		return func() { close(resumed) }
	}
}

// checkedNow is a request by a replica that will not hear of any later change.
func checkedNow(t *testing.T, s *Fixture) ledger.Request {
	return ledger.Request{Signatures: made(0, 1), Checked: Must(db.Value[int64](s.Store.DB().Direct(t.Context()), `SELECT serial FROM changes`))}
}

func revokeActiveKey(t *testing.T, s *Fixture) {
	key, _ := Must(s.Projects.Get(t.Context(), acl.Operator, "void")).Ring.Active(s.Now())
	Must(s.Projects.Revoke(t.Context(), acl.Operator, "void", project.Revocation{KeyID: key.ID, Reason: "stolen"}))
}

func TestRequestThatJoinsAnAppendSeesRevocationsSinceThatBegan(t *testing.T) {
	t.Parallel()
	s, ctx := New(t, instance.Config{DataDir: t.TempDir(), DatabaseURL: pgtest.URL(t)}), t.Context()
	r, pause := pausingRecorder(t, s)
	late, early, refused := checkedNow(t, s), make(chan error, 1), make(chan error, 1)
	resume := pause(func() { early <- r.Commit(ctx, Unchecked(made(1, 2))) })
	revokeActiveKey(t, s)
	go func() { refused <- r.Commit(ctx, late) }()
	bintest.Eventually(t, "the request to wait", func() bool { return r.Waiting() > 0 })
	resume()
	if <-refused == nil {
		t.Error("a request that began after the revocation was recorded")
	}
	if err := <-early; err == nil && countSignatures(t, s) != 1 {
		t.Errorf("recorded %d signatures, want only the one that was under way", countSignatures(t, s))
	}
}

func TestChangeDuringAnAppendDoesNotHideAnEarlierRevocation(t *testing.T) {
	t.Parallel()
	s, ctx := New(t, instance.Config{DataDir: t.TempDir(), DatabaseURL: pgtest.URL(t)}), t.Context()
	r, pause := pausingRecorder(t, s)
	stale, refused := checkedNow(t, s), make(chan error, 1)
	revokeActiveKey(t, s)
	check(t, s.Ledger.CatchUp(ctx)) // so that the recorder has no append of its own to make
	resume := pause(func() { refused <- r.Commit(ctx, stale) })
	Must(s.Projects.Update(ctx, acl.Operator, "void", keyring.PolicyChange{KeysMaxAge: new(keyring.Duration(time.Minute))}))
	resume()
	if <-refused == nil {
		t.Error("a request that began after the revocation was recorded")
	}
}
