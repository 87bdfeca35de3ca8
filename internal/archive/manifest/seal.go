package manifest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/wire"
)

// Seal is what a signer has said of a whole archive.
type Seal struct {
	Statement
	// Digest is the SHA-256 of the signed text, by which a seal is pinned or withdrawn.
	Digest string `json:"digest"`
	Scope
}

// Statement is the JSON that follows [wire.SealLine] in a seal's signed text.
type Statement struct {
	Name     string    `json:"name"`
	Number   uint64    `json:"number"`
	Time     time.Time `json:"time"` // by the signer's clock
	Contents string    `json:"contents"`
}

// The faults of a manifest that nothing vouches for.
var (
	ErrNoSeal  = errors.New("it has no seal")
	ErrBadSeal = errors.New("its last seal is not valid")
)

func (s Statement) text() (string, error) {
	encoded, err := json.Marshal(s)
	return wire.SealLine + string(encoded) + "\n", err
}

func parseSeal(line Line) (*Seal, error) {
	seal := &Seal{Digest: wire.Digest([]byte(line.Statement)), Scope: line.Scope}
	encoded, isSeal := strings.CutPrefix(line.Statement, wire.SealLine)
	if !isSeal || json.Unmarshal([]byte(encoded), &seal.Statement, json.RejectUnknownMembers(true)) != nil {
		return nil, errors.New("its text is not a seal that this version of voidkeys can read")
	}
	return seal, nil
}

// recordOf returns the hash by which a seal covers a file.
func recordOf(path string, line Line) [sha256.Size]byte {
	kind := "file"
	if line.Link {
		kind = "link"
	}
	return sha256.Sum256(fmt.Appendf(nil, "%s %d %s %s", kind, *line.Size, line.SHA256, path))
}

// contents returns one digest of a scope and of every current line. Sorting frees it from the order of the lines.
func (m *Manifest) contents(scope Scope) string {
	hash := sha256.New()
	for _, folder := range scope.Folders {
		_, _ = fmt.Fprintf(hash, "folder %x\n", folder)
	}
	for _, pattern := range scope.Exclude {
		_, _ = fmt.Fprintf(hash, "exclude %x\n", pattern)
	}
	byRecord := func(a, b *entry) int { return bytes.Compare(a.record[:], b.record[:]) }
	for _, e := range slices.SortedFunc(maps.Values(m.current), byRecord) {
		kind := "unsigned"
		if e.signed {
			kind = "signed"
		}
		_, _ = fmt.Fprintf(hash, "%s %x\n", kind, e.record)
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// judgeSeal returns the last seal if it is valid. An earlier one never stands in for it: the files that
// were sealed since would then count as new, whatever had been done to them.
func (m *Manifest) judgeSeal(ctx context.Context, v Verifier) (*Seal, error) {
	if m.seal == nil {
		return nil, errors.Join(ErrNoSeal, m.damaged)
	}
	seal, err := m.matchingSeal()
	if err == nil {
		err = v.checkSeal(ctx, *m.seal)
	}
	switch {
	case keysUnavailable(err):
		return nil, err
	case err != nil:
		return nil, errors.Join(fmt.Errorf("%w: %w", ErrBadSeal, err), m.damaged)
	}
	return seal, nil
}

// matchingSeal returns the last seal if it is of the lines above it, whoever signed it.
func (m *Manifest) matchingSeal() (*Seal, error) {
	seal, err := parseSeal(m.seal.Line)
	if err == nil && seal.Contents != m.contents(seal.Scope) {
		return nil, errors.New("lines were added, dropped or changed after it was made")
	}
	return seal, err
}

// checkPin passes unless another seal than the last is asked for.
func (m *Manifest) checkPin() error {
	switch {
	case m.options.Seal == "":
		return nil
	case m.seal == nil:
		return fmt.Errorf("%s has no seal, and so not the one that is pinned", m.name)
	}
	if digest := wire.Digest([]byte(m.seal.Statement)); !strings.EqualFold(digest, m.options.Seal) {
		return fmt.Errorf("%s: its last seal is %s, and not the one that is pinned; this is an older or a newer copy, or another archive", m.name, digest)
	}
	return nil
}

// admit passes a fault of the seal only if the manifest may be taken as it stands.
func (m *Manifest) admit(fault error) error {
	isOfSeal := errors.Is(fault, ErrNoSeal) || errors.Is(fault, ErrBadSeal)
	if !isOfSeal {
		return fault
	}
	if m.options.Unsealed && m.options.Seal == "" {
		return nil
	}
	return fmt.Errorf("%s: %w", m.name, fault)
}

// scope returns that of the last seal, valid or not.
func (m *Manifest) scope() Scope {
	if m.seal == nil {
		return Scope{Exclude: litter}
	}
	return m.seal.Scope
}
