package metrics

import (
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ledger/witness"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
)

var (
	ledgerSize    = describe("voidkeys_ledger_entries", "Entries in the largest tree of the ledger that this server has seen.")
	ledgerBehind  = describe("voidkeys_ledger_unindexed", "Entries that the ledger's index has yet to take in.")
	ledgerRepairs = describe("voidkeys_ledger_repairs_total", "Times that the ledger's index or a summary was found damaged, and made again.")
	ledgerFailing = describe("voidkeys_ledger_failing", "1 if the last append to the ledger failed.")
	ledgerDamaged = describe("voidkeys_ledger_damaged", "1 while the ledger is altered, cut back or gone.")

	mirrorSize     = describe("voidkeys_mirror_entries", "Entries that the ledger's mirror is known to have.")
	mirrorFailing  = describe("voidkeys_mirror_failing", "1 if the last attempt to bring the mirror up to date failed.")
	mirrorAge      = describe("voidkeys_mirror_age_seconds", "Time since the mirror last had every change and entry that this server knew of.")
	mirrorMended   = describe("voidkeys_mirror_mended_total", "Files of the mirror that were found lost or altered, and put right.")
	witnessSize    = describe("voidkeys_witness_entries", "Entries in the latest tree that a witness has cosigned.", "witness")
	witnessFailing = describe("voidkeys_witness_failing", "1 if a witness is down, refuses or gives a false answer.", "witness")
)

func collectLedger(out samples, r *ledger.Recorder) {
	out.value(ledgerSize, float64(r.Size()))
	out.value(ledgerBehind, float64(r.Unindexed()))
	out.count(ledgerRepairs, float64(r.Repairs()))
	out.flag(ledgerFailing, r.Failing())
	out.flag(ledgerDamaged, r.Damage() != nil)
}

func collectOutside(out samples, keeper *mirror.Keeper, witnesses []*witness.Witness) {
	if keeper != nil {
		out.value(mirrorSize, float64(keeper.Size()))
		out.flag(mirrorFailing, keeper.Failing())
		out.value(mirrorAge, keeper.Age().Seconds())
		out.count(mirrorMended, float64(keeper.Mended()))
	}
	for _, w := range witnesses {
		out.value(witnessSize, float64(w.Cosigned()), w.Name())
		out.flag(witnessFailing, w.Failing(), w.Name())
	}
}
