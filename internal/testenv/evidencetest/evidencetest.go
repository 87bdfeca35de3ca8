// Package evidencetest makes real evidence, with the built binary and a server of its own.
package evidencetest

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// Signer is a running service, and a folder of what its default project has signed.
type Signer struct {
	*bintest.Site
	Server     *bintest.Server
	Admin      *bintest.Client
	KeysURL    string
	Key, PQKey string // the ledger's
}

// Start runs a server with some flags until the test ends.
func Start(t testing.TB, flags ...string) *Signer {
	t.Helper()
	s := &Signer{Site: bintest.New(t)}
	s.Serve(flags...)
	return s
}

// Serve starts the server, as after it was stopped.
func (s *Signer) Serve(flags ...string) {
	s.Server = s.Site.Serve(flags...)
	s.Admin, s.KeysURL = s.Server.Client(s.AdminToken()), s.Server.URL+"/api/keys"
	info := s.Admin.Get("/api/ledger")
	s.Key, s.PQKey = info.Text("key"), info.Text("pqKey")
}

// Snapshot is the content of the file that Sign writes under a name.
func Snapshot(name string) []byte { return []byte("This is " + name + ".\n") }

// Sign writes a snapshot and its .sig file.
func (s *Signer) Sign(name string) bintest.Signature {
	signature := s.Admin.Sign(Snapshot(name))
	s.Write(name, Snapshot(name))
	s.Write(name+".sig", storetest.Must(json.Marshal(signature)))
	return signature
}

// Rotate has a new key sign from now on.
func (s *Signer) Rotate() { s.Run("rotate", "--now").OK() }

// Revoke revokes a key and keeps all that it has signed.
func (s *Signer) Revoke(keyID string) {
	s.Admin.Post("/api/projects/void/keys/"+keyID+"/revoke", map[string]any{"reason": "stolen", "keepUntil": "now"}).Want(http.StatusOK)
}

// Withdraw voids one snapshot, and so revokes its key.
func (s *Signer) Withdraw(name string) {
	digest := fmt.Sprintf("%x", sha256.Sum256(Snapshot(name)))
	s.Admin.Post("/api/projects/void/withdrawals", map[string]any{"sha256": []string{digest}, "reason": "wrong"}).Want(http.StatusOK)
}

// Gather runs "voidkeys evidence" against the server.
func (s *Signer) Gather(out string, paths ...string) *bintest.Process {
	return s.Run(append([]string{"evidence", "--keys", s.KeysURL, "--out", out}, paths...)...)
}

// Read returns what a file holds.
func (s *Signer) Read(name string) []byte { return storetest.Must(os.ReadFile(s.Path(name))) }

// The snapshots of a [History], named for what became of them.
const (
	Kept      = "kept.txt"      // signed before the withdrawn one, with the same key
	Withdrawn = "withdrawn.txt" // void
	KeptLater = "later.txt"     // signed after it, with the same key
	Rotated   = "rotated.txt"   // its key is retired
	Genuine   = "genuine.txt"   // its key still signs
)

// History is a signer that has withdrawn a snapshot, and then rotated its key.
type History struct {
	*Signer
	Before []byte // evidence for Kept, Withdrawn and KeptLater, from before the withdrawal
	After  []byte // the same file brought up to date, with Rotated and Genuine too
}

// NewHistory leaves the evidence in before.evidence and after.evidence too.
func NewHistory(t testing.TB) History {
	t.Helper()
	h := History{Signer: Start(t)}
	for _, name := range []string{Kept, Withdrawn, KeptLater} {
		h.Sign(name)
	}
	h.Gather("before.evidence", Kept, Withdrawn, KeptLater).OK()
	h.Before = h.Read("before.evidence")
	h.Withdraw(Withdrawn)
	retired := h.Sign(Rotated).KeyID
	h.Rotate()
	bintest.Eventually(t, "the next key", func() bool { return h.Admin.Keys().Active != retired })
	h.Sign(Genuine)
	h.Write("after.evidence", h.Before)
	h.Gather("after.evidence", Rotated, Genuine).Exits(1, "void")
	h.After = h.Read("after.evidence")
	return h
}
