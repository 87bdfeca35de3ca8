package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// BenchmarkLargeMirror runs the commands that read or write a whole ledger, on SQLite and a folder.
func BenchmarkLargeMirror(b *testing.B) {
	r := newReport(b)
	f := newFilled(b, "", 0)
	site := bintest.New(b, "VOIDKEYS_DATA_DIR="+f.Config.DataDir, "VOIDKEYS_KMS_KEY=file:"+filepath.Join(f.Config.DataDir, "wrap.key"))
	run := func(name string, args ...string) {
		p, began, peak := site.Start(args...), time.Now(), 0.0
		for ; p.Running(); time.Sleep(10 * time.Millisecond) {
			peak = max(peak, peakMBWhileRunning(p.PID()))
		}
		p.OK()
		r.figure(name+", s", time.Since(began).Seconds())
		r.atMost(name+", peak memory, MB", peak, 100)
		r.figure(name+", lines of progress", float64(strings.Count(p.Stderr(), "Entries ")+strings.Count(p.Stderr(), "Rows ")))
	}
	// addToMirror times the writing of a thousand more entries.
	addToMirror := func() time.Duration {
		place := Must(mirror.Open(b.Context(), site.Path("mirror")))
		var took []time.Duration
		for range 9 {
			f.grow(1000, 0)
			began := time.Now()
			Must(0, f.UpdateMirror(b.Context(), place))
			took = append(took, time.Since(began))
		}
		slices.Sort(took)
		return took[len(took)/2]
	}

	site.Run("backup", "early.jsonl").OK()
	small := addToMirror()
	Must(0, os.RemoveAll(site.Path("mirror")))
	f.grow(*largeLedger-f.size, 0)
	run("ledger export", "ledger", "export", "mirror")
	large := addToMirror()
	r.figure("adding 1,000 entries to a new mirror, ms", small.Seconds()*1e3)
	r.figure("adding them to the large one, ms", large.Seconds()*1e3)
	run("ledger verify", "ledger", "verify")
	run("audit verify, as at a start", "audit", "verify", "--ledger-mirror", "mirror")
	run("restore from the mirror", "restore", "early.jsonl", "--accept-loss", "--ledger", "mirror", "--data-dir", "restored")
	Must(0, os.RemoveAll(site.Path("restored")))
	site.Run("backup", "late.jsonl").OK()
	run("restore from a backup", "restore", "late.jsonl", "--accept-loss", "--data-dir", "restored")
}

// peakMBWhileRunning is peakMB for a process that may have ended, of which it says 0.
func peakMBWhileRunning(pid int) (mb float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(rest, &mb)
	return mb * 1024 / 1e6
}
