package mirror_test

import (
	"bytes"
	"regexp"
	"slices"
	"testing"

	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ledger/proof"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// stripPostQuantum leaves the label and the checkpoint as format 2 has them.
func (r *rig) stripPostQuantum() {
	r.write(ledger.LabelFile, regexp.MustCompile(`,"pqKey":"[^"]+"`).ReplaceAll(r.read(ledger.LabelFile), nil))
	r.write(ledger.CheckpointFile, regexp.MustCompile(`(?m)^— \S+ \S{999}.*\n`).ReplaceAll(r.read(ledger.CheckpointFile), nil))
}

func TestMirrorWithNoPostQuantumKeyGainsIt(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		Must(r.export())
		key := Must(proof.ParseKey(r.info().PQKey))
		r.stripPostQuantum()
		says(t, key.CheckCheckpoint(r.read(ledger.CheckpointFile)), "not signed by this post-quantum")
		Must(r.export())
		Must(0, key.CheckCheckpoint(r.read(ledger.CheckpointFile)))
		if !bytes.Contains(r.read(ledger.LabelFile), []byte(key.String())) {
			t.Error("the label lacks the key")
		}
	})
}

func TestPostQuantumKeyVouchesForAnAdoption(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		ctx, old := t.Context(), r.info()
		Must(r.export())
		r.Config = r.empty()
		Must(instance.Init(ctx, r.Config, instance.InitOptions{AdoptLedger: &ledger.Adoption{Source: r.place.Source(ctx), Key: old.PQKey}}))
		if got := r.info().Previous; !slices.Equal(got, []ledger.Identity{old.Identity}) {
			t.Errorf("the earlier names are %.80v", got)
		}
		r.stripPostQuantum()
		says(t, (&ledger.Adoption{Source: r.place.Source(ctx), Key: old.PQKey}).Check(), "not signed by --ledger-key")
	})
}
