package bench

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

const manifestName = "archive/manifest.jsonl"

// BenchmarkManifest runs the manifest commands on archives of 5,000 and 50,000 files of 1 KiB, and on one
// of large files. Each figure is also given in CPU time, the server's included, which a busy machine distorts less.
func BenchmarkManifest(b *testing.B) {
	var receiptOfFew cost
	b.Run("Few", func(b *testing.B) {
		r := newReport(b)
		sign, receipt := smallFiles(b, r, 1)
		r.ratio("receipt ÷ sign", receipt, sign, 2)
		receiptOfFew = receipt
	})
	b.Run("Many", func(b *testing.B) {
		r := newReport(b)
		if _, receipt := smallFiles(b, r, 10); receiptOfFew != (cost{}) {
			r.ratio("receipt, ten times as many ÷ few", receipt, receiptOfFew, 11)
		}
	})
	b.Run("Large", largeFiles)
}

// cost is in seconds.
type cost struct{ elapsed, cpu float64 }

func (r *report) ratio(name string, of, to cost, target float64) {
	r.atMost(name, of.elapsed/to.elapsed, target)
	r.atMost(name+", CPU", of.cpu/to.cpu, target)
}

// timed waits for a process that has just started, and reports what it and the server have spent.
func timed(b *testing.B, r *report, name string, server int, p *bintest.Process) cost {
	began, serverBefore, peak := time.Now(), cpuTime(b, server), 0.0
	for ; p.Running(); time.Sleep(10 * time.Millisecond) {
		peak = max(peak, peakMBWhileRunning(p.PID()))
	}
	p.OK()
	spent := cost{time.Since(began).Seconds(), (p.CPU() + cpuTime(b, server) - serverBefore).Seconds()}
	r.figure(name+", s", spent.elapsed)
	r.figure(name+", CPU s", spent.cpu)
	r.figure(name+", peak memory, MB", peak)
	return spent
}

func smallFiles(b *testing.B, r *report, scale int) (sign, receipt cost) {
	site := bintest.New(b)
	s := startService(b, site)
	defer s.Stop()
	for i, content := range randomSnapshots(5000*scale, 1<<10) {
		name := site.Path("archive", fmt.Sprint(i/1000), fmt.Sprintf("%d.json", i))
		Must(0, os.MkdirAll(filepath.Dir(name), 0o700))
		Must(0, os.WriteFile(name, content, 0o600))
	}
	client := site.With("VOIDKEYS_URL="+s.URL, "VOIDKEYS_TOKEN="+site.AdminToken())
	run := func(name string, args ...string) cost {
		return timed(b, r, name, s.PID(), client.Start(append(args, "--manifest", manifestName)...))
	}
	sign = run("sign", "sign", "archive")
	verify := run("verify", "verify", "--keys", s.URL+"/api/keys")
	run("sign with nothing new", "sign", "archive")
	receipt = run("receipt", "receipt")
	site.Run("ledger", "export", "mirror").OK()
	run("verify from a mirror", "verify", "--ledger", "mirror", "--ledger-key", s.Client("").Get("/api/ledger").Text("key"))
	r.atMost("sign, s for 5,000 files", sign.elapsed/float64(scale), 3)
	r.atMost("verify, s for 5,000 files", verify.elapsed/float64(scale), 2)
	return sign, receipt
}

// largeFiles compares verify with sha256sum, on four files of 256 MiB that are in the system's cache.
func largeFiles(b *testing.B) {
	sha256sum := testenv.Program(b, "sha256sum")
	r := newReport(b)
	site := bintest.New(b)
	s := startService(b, site)
	defer s.Stop()
	Must(0, os.Mkdir(site.Path("archive"), 0o700))
	var names []string
	for i := range 4 {
		names = append(names, site.Write(fmt.Sprint("archive/", i), bytes.Repeat([]byte{byte(i)}, 256<<20)))
	}
	site.Write("sums", []byte(site.Exec(sha256sum, names...).OK()))
	client := site.With("VOIDKEYS_URL="+s.URL, "VOIDKEYS_TOKEN="+site.AdminToken())

	timed(b, r, "sign", s.PID(), client.Start("sign", "--manifest", manifestName, "archive"))
	ours := timed(b, r, "verify", s.PID(), client.Start("verify", "--manifest", manifestName, "--keys", s.URL+"/api/keys"))
	theirs := timed(b, r, "sha256sum -c", s.PID(), site.Exec(sha256sum, "-c", "sums"))
	r.ratio("verify ÷ sha256sum -c", ours, theirs, 1)
}
