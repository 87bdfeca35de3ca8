package instance

import (
	"context"
	"sync"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ledger/witness"
	"github.com/voidkeys/voidkeys/internal/recovery/rollback"
	"github.com/voidkeys/voidkeys/internal/signer/live"
)

// askWitnesses has each witness asked in the background, from when the store is trusted until ctx ends.
func (in *Instance) askWitnesses(ctx context.Context, running *sync.WaitGroup, opts RunOptions, view *live.View, comparison *rollback.Comparison) (witnesses []*witness.Witness) {
	for _, spec := range opts.Witnesses {
		w := witness.New(witness.Config{
			Spec: spec, Interval: opts.WitnessInterval, Store: in.Store, Ledger: in.Ledger,
			Landmarks: func() (ledger.Landmarks, bool) { return Landmarks(view) },
		})
		running.Go(func() {
			if comparison.AwaitTrust(ctx) {
				w.Run(ctx)
			}
		})
		witnesses = append(witnesses, w)
	}
	return witnesses
}

// Landmarks returns where each key ended and what it keeps, or false if a project is damaged.
func Landmarks(view *live.View) (m ledger.Landmarks, known bool) {
	for p := range view.Projects() {
		if p.Fault != nil {
			return m, false
		}
		for _, key := range p.Ring.Keys {
			m.Times = append(m.Times, key.ValidUntil, key.RevokedAt)
			for _, kept := range []*keyring.Kept{key.Kept, key.Later} {
				if kept != nil {
					m.Sizes = append(m.Sizes, kept.Size)
					m.Times = append(m.Times, kept.Until)
				}
			}
		}
	}
	return m, true
}
