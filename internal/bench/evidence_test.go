package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/evidencetest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// BenchmarkEvidence makes and checks evidence for 5,000 and 50,000 snapshots of 1 KiB, before and after their key is revoked.
func BenchmarkEvidence(b *testing.B) {
	r := newReport(b)
	for _, scale := range []int{1, 10} {
		s := evidencetest.Start(b)
		files := 5000 * scale
		keyID := signFolder(s, "archive", randomSnapshots(files, 1<<10))
		// seconds is the target for the smaller archive, or 0 if there is none.
		run := func(name string, seconds int, args ...string) {
			p, began, peak := s.Start(args...), time.Now(), 0.0
			for ; p.Running(); time.Sleep(10 * time.Millisecond) {
				peak = max(peak, peakMBWhileRunning(p.PID()))
			}
			p.OK()
			name = fmt.Sprintf("%d snapshots, %s", files, name)
			if seconds > 0 {
				r.atMost(name+", s", time.Since(began).Seconds(), float64(seconds*scale))
			} else {
				r.figure(name+", s", time.Since(began).Seconds())
			}
			r.figure(name+", CPU s", p.CPU().Seconds())
			r.figure(name+", peak memory, MB", peak)
		}
		check := []string{"verify", "--evidence", "evidence.txt", "--ledger-key", s.PQKey, "archive"}
		run("make", 3, "evidence", "--keys", s.KeysURL, "--out", "evidence.txt", "archive")
		run("check", 2, check...)
		s.Revoke(keyID)
		run("update after a revocation", 0, "evidence", "--keys", s.KeysURL, "--out", "evidence.txt")
		run("check after a revocation", 4, check...)
		s.Run("ledger", "export", "mirror").OK()
		run("make from a mirror", 0, "evidence", "--ledger", "mirror", "--out", "mirrored.txt", "archive")
		s.Server.Stop()
	}
}

// signFolder saves snapshots beside their signatures, and returns the key's id.
func signFolder(s *evidencetest.Signer, folder string, snapshots [][]byte) (keyID string) {
	var n int
	for batch := range slices.Chunk(snapshots, 100) {
		var reply struct {
			Signatures []bintest.Signature `json:"signatures"`
		}
		s.Admin.Post("/api/projects/void/sign/batch", map[string]any{"snapshots": batch}).Want(200).Decode(&reply)
		for i, signature := range reply.Signatures {
			name := filepath.Join(folder, fmt.Sprint(n/1000), fmt.Sprintf("%d.json", n))
			Must(0, os.MkdirAll(filepath.Dir(s.Path(name)), 0o700))
			s.Write(name, batch[i])
			s.Write(name+".sig", Must(json.Marshal(signature)))
			keyID = signature.KeyID
			n++
		}
	}
	return keyID
}
