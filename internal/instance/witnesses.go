package instance

import (
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ledger/witness"
	"github.com/voidkeys/voidkeys/internal/signer/live"
)

func (in *Instance) witnesses(opts RunOptions, view *live.View) (witnesses []*witness.Witness) {
	for _, spec := range opts.Witnesses {
		witnesses = append(witnesses, witness.New(witness.Config{
			Spec: spec, Interval: opts.WitnessInterval, Store: in.Store, Ledger: in.Ledger,
			Landmarks: func() (ledger.Landmarks, bool) { return Landmarks(view) },
		}))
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
