package witness_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ledger/witness"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/ledgertest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/testenv/witnesstest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// rig is a replica whose witness is asked only when the test says.
type rig struct {
	*Fixture
	t       *testing.T
	backend api.Backend
	remote  *witnesstest.Witness
	spec    witness.Spec
	signed  int
}

func each(t *testing.T, test func(*testing.T, *rig)) {
	Each(t, func(t *testing.T, s *Fixture) {
		opts := instance.DefaultRunOptions()
		opts.MaxStale = 24 * time.Hour // the clock leaps
		r := &rig{Fixture: s, t: t, backend: s.Run(opts), remote: witnesstest.Start(t)}
		Must(0, r.spec.UnmarshalText([]byte(r.remote.Flag())))
		test(t, r)
	})
}

func (r *rig) asker() *witness.Witness {
	return witness.New(witness.Config{
		Spec: r.spec, Interval: witness.DefaultInterval, Store: r.backend.Store, Ledger: r.backend.Ledger.Ledger,
		Landmarks: func() (ledger.Landmarks, bool) { return instance.Landmarks(r.backend.View) },
	})
}

func (r *rig) sign() (sig string) {
	r.signed++
	signatures, _, err := r.backend.Signer.BatchWithReceipts(r.t.Context(), acl.Operator, "void", []wire.Snapshot{wire.SnapshotOf(fmt.Append(nil, r.signed))})
	return Must(signatures, err)[0].Sig
}

// round lets enough time pass for another request, even after a few failures.
func (r *rig) round(askers ...*witness.Witness) { r.after(time.Minute, askers...) }

func (r *rig) after(d time.Duration, askers ...*witness.Witness) {
	r.Advance(d)
	for _, w := range askers {
		w.Step(r.t.Context())
	}
}

func (r *rig) receipt(sig string) (string, error) {
	return r.Ledger.WitnessedReceipt(r.t.Context(), "void", sig, witnesstest.Name)
}

func TestReceiptUsesTheEarliestCosignedTreeAndReplicasShareRequests(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		a, b, key := r.asker(), r.asker(), Must(r.Ledger.Info(t.Context())).Key
		r.Freeze()
		first := r.sign()
		r.round(a, b)
		second, third := r.sign(), r.sign()
		a.Step(t.Context())
		b.Step(t.Context())
		_, err := r.receipt(second)
		Refused(t, err, acl.NotRecorded, "has cosigned")
		r.round(b, a)
		r.round(a, b) // with nothing new
		if n := r.remote.Requests.Load(); n != 2 || a.Failing() || b.Failing() || a.Cosigned() != 8 {
			t.Fatalf("%d requests had %d entries cosigned: %s", n, a.Cosigned(), r.Log())
		}
		for sig, size := range map[string]uint64{first: 6, second: 8, third: 8} {
			receipt := Must(r.receipt(sig))
			_, checkpoint, _ := strings.Cut(receipt, "\n\n")
			at := Must(r.spec.Key.Find([]byte(checkpoint))).At
			if got := Must(ledgertest.Receipt(key, receipt)).Checkpoint.Size; got != size || time.Since(at).Abs() > time.Minute {
				t.Errorf("the receipt is for %d entries at %s, want %d", got, at, size)
			}
		}
		r.SQL(`UPDATE cosignatures SET checkpoint = 'forged' WHERE size = 6`)
		if got := Must(ledgertest.Receipt(key, Must(r.receipt(first)))).Checkpoint.Size; got != 8 {
			t.Errorf("after its row was altered, the receipt is for %d entries", got)
		}
	})
}

func TestLostReplyRaisesNoAlarm(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		r.round(r.asker())
		r.SQL(`DELETE FROM cosignatures`)
		w, sig := r.asker(), r.sign()
		r.round(w)
		r.round(w)
		Must(r.receipt(sig))
		if strings.Contains(r.Log(), "does not cosign") {
			t.Fatal(r.Log())
		}
	})
}

func TestWitnessThatLiesOrRefusesRaisesAnAlarmUntilItCosigns(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		w := r.asker()
		answer := func(status int, body string) http.HandlerFunc {
			return func(out http.ResponseWriter, _ *http.Request) { http.Error(out, body, status) }
		}
		_, earlier, _ := strings.Cut(func() string {
			sig := r.sign()
			r.round(w)
			return Must(r.receipt(sig))
		}(), "— "+witnesstest.Name)
		// A blank line in the reply would make the ledger's own signature a part of the text that is cosigned.
		cosignsMore := func(out http.ResponseWriter, req *http.Request) {
			_, _ = io.WriteString(out, "\n"+r.remote.Cosign(string(Must(r.Ledger.Checkpoint(req.Context())))))
		}
		for want, handler := range map[string]http.HandlerFunc{
			"give its operator":           answer(http.StatusForbidden, ""),
			"does not extend":             answer(http.StatusUnprocessableEntity, ""),
			"answered 500":                answer(http.StatusInternalServerError, ""),
			"claims to have cosigned 999": answer(http.StatusConflict, "999"),
			"without naming another size": answer(http.StatusConflict, "1"),
			"does not verify":             answer(http.StatusOK, "— "+witnesstest.Name+strings.TrimSuffix(earlier, "\n")),
			"malformed":                   answer(http.StatusOK, strings.Repeat("junk", 1<<16)),
			"blank line":                  cosignsMore,
			"has no cosignature":          func(http.ResponseWriter, *http.Request) {},
		} {
			r.remote.Instead.Store(&handler)
			sig, logged := r.sign(), len(r.Log())
			r.round(w)
			r.round(w)
			if _, err := r.receipt(sig); err == nil || !w.Failing() || !strings.Contains(r.Log()[logged:], want) {
				t.Fatalf("want an alarm that says %q, and no receipt: %v %s", want, err, r.Log()[logged:])
			}
			r.remote.Instead.Store(nil)
			r.round(w)
			r.round(w)
			if _, err := r.receipt(sig); err != nil || w.Failing() {
				t.Fatalf("after %q the witness does not recover: %v", want, err)
			}
		}
	})
}

func TestWitnessThatHangsHoldsUpNoSignatureOrRevocation(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		var released atomic.Bool
		r.remote.Instead.Store(new(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
			<-req.Context().Done()
			released.Store(true)
		})))
		opts := instance.DefaultRunOptions()
		opts.Witnesses = []witness.Spec{r.spec}
		backend, stop, err := r.Open().Start(t.Context(), opts)
		Must(0, err)
		defer stop()
		bintest.Eventually(t, "the request", func() bool { return r.remote.Requests.Load() == 1 })
		r.backend = backend
		r.sign()
		key := Must(r.Projects.Get(t.Context(), acl.Operator, "void")).Ring.Keys[0].ID
		Must(backend.Projects.Revoke(t.Context(), acl.Operator, "void", project.Revocation{KeyID: key, Reason: "stolen"}))
		if released.Load() {
			t.Fatal("signing and revoking took until the request was given up")
		}
	})
}

func TestOldCosignaturesAreThinnedOnceAnHourHoweverMany(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		r.Freeze()
		w, passes := r.asker(), 0
		w.Landmarks = func() (ledger.Landmarks, bool) {
			passes++
			return instance.Landmarks(r.backend.View)
		}
		const many = 300 // more than one step of thinning takes
		Must(r.backend.Signer.Batch(t.Context(), acl.Operator, "void", slices.Repeat([]wire.Snapshot{wire.SnapshotOf([]byte("again"))}, many)))
		for range 3 {
			r.sign()
			r.round(w)
		}
		old, _, err := r.Ledger.LastCosigned(t.Context(), w.Name())
		Must(0, err)
		old.ReceivedAt = old.ReceivedAt.Add(-31 * 24 * time.Hour)
		for old.Size = 1; old.Size <= many; old.Size++ {
			Must(0, r.Ledger.SaveCosigned(t.Context(), old))
		}
		r.sign()
		r.after(time.Hour, w)
		left := Must(db.Value[int](r.Store.DB().Direct(t.Context()), `SELECT count(*) FROM cosignatures WHERE size <= $1`, many))
		if passes != 2 || left > 2 {
			t.Errorf("%d passes left %d old cosignatures", passes, left)
		}
	})
}
