package disasters

import "testing"

func TestWorldIsAsItsChecksExpect(t *testing.T) {
	eachWorld(t, func(_ *testing.T, w *world) {
		w.checkSignatures()
		w.checkLists()
		w.checkRefused(w.dead...)
	})
}
