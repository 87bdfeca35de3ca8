package verify

import (
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/voidkeys/voidkeys/internal/archive/manifest"
	"github.com/voidkeys/voidkeys/internal/wire/times"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// Verdict is what was proved of a snapshot whose signature is good. It holds no date that only an unsigned file vouches for.
type Verdict struct {
	Size   int
	SHA256 [sha256.Size]byte
	KeyID  string

	Kept      bool            // the key is revoked, and its revocation keeps the signature
	KeptAt    time.Time       // when that entry was recorded; zero unless its server or the ledger's key vouches for the key list
	Recorded  *receiver.Entry // set if the ledger's key vouches for the entry
	Ledger    string          // the name under which it did, which may be later than that of the pinned key
	Witnessed []Cosignature

	Basis Basis
}

// Cosignature says when a witness saw a tree that holds the signature.
type Cosignature struct {
	Witness string
	At      time.Time
}

// UsedReceipt reports whether any part of the verdict rests on a receipt.
func (v Verdict) UsedReceipt() bool {
	return v.Kept || v.Recorded != nil || len(v.Witnessed) > 0
}

// keep notes the entry by which a key list keeps the signature, if there is one. Whoever can edit a saved list
// can make it keep an entry of any time, so that proves no date.
func (v *Verdict) keep(entry *receiver.Entry, by *Keys) {
	if entry == nil {
		return
	}
	v.Kept = true
	if !by.readAt.IsZero() || !by.recordedAt.IsZero() {
		v.KeptAt = entry.At
	}
}

// dates returns those that the verdict gives of the signature. Some may be zero.
func (v Verdict) dates() []time.Time {
	dates := []time.Time{v.KeptAt}
	if v.Recorded != nil {
		dates = append(dates, v.Recorded.At)
	}
	for _, w := range v.Witnessed {
		dates = append(dates, w.At)
	}
	return dates
}

// Lines says in plain words what was proved, by whose clock, and what was not.
func (v Verdict) Lines() []string {
	lines := []string{fmt.Sprintf("%s: a snapshot of %d bytes, SHA-256 %x, signed by %s", v.Basis.outcome(), v.Size, v.SHA256, v.KeyID)}
	if v.Recorded != nil {
		lines = append(lines, fmt.Sprintf("recorded: at %s by the ledger's clock, for project %s, in the ledger %s", stamp(v.Recorded.At), v.Recorded.Project, v.Ledger))
	}
	const kept = "kept: the key is revoked, but its revocation keeps this signature"
	switch {
	case !v.KeptAt.IsZero():
		lines = append(lines, fmt.Sprintf("%s, recorded at %s by the ledger's clock", kept, stamp(v.KeptAt)))
	case v.Kept:
		lines = append(lines, kept)
	}
	for _, w := range v.Witnessed {
		lines = append(lines, fmt.Sprintf("witnessed: at %s by %s, by its own clock", stamp(w.At), w.Witness))
	}
	if v.Recorded == nil && v.KeptAt.IsZero() && len(v.Witnessed) == 0 {
		lines = append(lines, noDate)
	}
	return append(lines, v.Basis.lines()...)
}

const noDate = "date: not proved; that takes --ledger-key, with a receipt, a mirror or evidence"

// Basis is what all the verdicts of one run rest on.
type Basis struct {
	ReadAt    time.Time // when a key list was read from its server, or zero
	ListedAt  time.Time // when the ledger recorded a key list for which its key vouches, or zero
	SavedList string    // the name of a key list that was taken on trust, or empty
	LedgerKey bool      // the ledger's key was trusted
}

// ownList reports whether a key list was consulted that does not depend on the ledger's key.
func (b Basis) ownList() bool { return !b.ReadAt.IsZero() || b.SavedList != "" }

// outcome keeps the word "verified" for a signature that a key list has passed.
func (b Basis) outcome() string {
	if b.ownList() || !b.ListedAt.IsZero() {
		return "verified"
	}
	return "matched"
}

func (b Basis) lines() []string {
	lines := []string{"revocations: " + b.revocations()}
	switch {
	case b.LedgerKey && b.ownList():
		return append(lines, "assumes: the ledger's key was never stolen; only the dates depend on that")
	case b.LedgerKey:
		return append(lines, "assumes: the ledger's key was never stolen")
	}
	return lines
}

func (b Basis) revocations() string {
	switch {
	case !b.ReadAt.IsZero():
		return fmt.Sprintf("known up to %s by this computer's clock, when --keys was read", stamp(b.ReadAt))
	case !b.ListedAt.IsZero():
		return fmt.Sprintf("known up to %s by the ledger's clock", stamp(b.ListedAt))
	case b.SavedList != "":
		return fmt.Sprintf("only those in %s, which nothing signs or dates", b.SavedList)
	}
	return "not known, so this may be a forgery that was voided since; add --keys, or use --evidence"
}

// Summary is the verdict on many files. Each one that failed has been reported by itself.
type Summary struct {
	Passed, Failed int64
	Basis          Basis
	Manifest       manifest.Outcome // zero unless the files are a manifest's

	mu          sync.Mutex
	kept        int64
	project     string
	first, last time.Time     // of the entries for which the ledger's key vouches
	witnessed   []Cosignature // each witness's latest
}

// add takes in the result of a check, and returns its error. It counts no files, and may be called concurrently.
func (s *Summary) add(v Verdict, err error) error {
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if v.Kept {
		s.kept++
	}
	if entry := v.Recorded; entry != nil {
		s.project = entry.Project
		s.first = times.Earlier(s.first, entry.At)
		s.last = times.Later(s.last, entry.At)
	}
	for i, w := range v.Witnessed {
		if i == len(s.witnessed) {
			s.witnessed = append(s.witnessed, w)
		} else if w.At.After(s.witnessed[i].At) {
			s.witnessed[i] = w
		}
	}
	return nil
}

// Lines is [Verdict.Lines] for the files that passed.
func (s *Summary) Lines() []string {
	lines := []string{fmt.Sprintf("%s: %d of %d files", s.Basis.outcome(), s.Passed, s.Passed+s.Failed)}
	if s.Passed == 0 {
		return lines
	}
	if !s.last.IsZero() {
		lines = append(lines, fmt.Sprintf("recorded: from %s to %s by the ledger's clock, for project %s", stamp(s.first), stamp(s.last), s.project))
	}
	if s.kept > 0 {
		lines = append(lines, fmt.Sprintf("kept: %d of them, by the revocation of their key", s.kept))
	}
	for _, w := range s.witnessed {
		lines = append(lines, fmt.Sprintf("witnessed: the last at %s by %s, by its own clock", stamp(w.At), w.Witness))
	}
	if s.last.IsZero() && len(s.witnessed) == 0 {
		lines = append(lines, noDate)
	}
	return append(lines, s.Basis.lines()...)
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
