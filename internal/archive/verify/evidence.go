package verify

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/archive/evidence"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ledger/proof"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/times"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// clockSkew is how far ahead of this computer's clock a date may be.
const clockSkew = 5 * time.Minute

// Evidence is a file of evidence, read in the light of a trust. Any part of the file may refuse a signature,
// and only what the trust vouches for can help one to pass. It serves any number of claims at once.
type Evidence struct {
	file  *evidence.File
	trust Trust
	now   time.Time

	signed   map[ledger.Tree]string      // trees that the ledger's key vouches for, with the name under which it does
	cosigned []map[ledger.Tree]time.Time // for each of the trust's witnesses
	lists    []listing                   // the latest first
	current  listing                     // the latest for which the ledger's key vouches, or with no such key the latest
}

// ReadEvidence checks all that does not depend on one signature. The trust need not be resolved, and has no mirror.
func (t Trust) ReadEvidence(ctx context.Context, f *evidence.File, now time.Time) (*Evidence, error) {
	if t.Keys == nil && t.LedgerKey == nil {
		return nil, errNoTrust
	}
	e := &Evidence{file: f, trust: t, now: now, signed: map[ledger.Tree]string{}}
	if t.LedgerKey != nil {
		if f.Project != t.Project {
			return nil, fmt.Errorf("the evidence is for project %.80q, not %q; if that is the project you expect, name it with --project", f.Project, t.Project)
		}
		key := t.LedgerKey.Following(append(f.Handovers(), t.Keys.handovers(ctx)...))
		for tree, checkpoint := range e.checkpoints {
			if key.CheckCheckpoint(checkpoint) == nil {
				e.signed[tree] = proof.Origin(checkpoint)
			}
		}
	}
	for _, witness := range t.Witnesses {
		e.cosigned = append(e.cosigned, e.cosignedBy(witness))
	}
	if err := e.readLists(); err != nil {
		return nil, err
	}
	return e, nil
}

func (e *Evidence) checkpoints(yield func(ledger.Tree, []byte) bool) {
	for _, checkpoint := range e.file.Checkpoints {
		tree, _ := ledger.ParseTree(checkpoint) // The file was refused if this fails.
		if !yield(tree, checkpoint) {
			return
		}
	}
}

// cosignedBy returns when a witness first saw each tree.
func (e *Evidence) cosignedBy(witness proof.Witness) map[ledger.Tree]time.Time {
	seen := map[ledger.Tree]time.Time{}
	for tree, checkpoint := range e.checkpoints {
		if found, err := witness.Find(checkpoint); err == nil {
			seen[tree] = times.Earlier(seen[tree], found.At)
		}
	}
	return seen
}

func (e *Evidence) basis() Basis {
	b := e.trust.basis()
	b.ListedAt = e.current.keys.recordedAt
	return b
}

// Check passes a snapshot if any of its signatures in the file stands. A claim that has a signature needs that one.
func (e *Evidence) Check(ctx context.Context, c Claim) (Verdict, error) {
	v := Verdict{Size: len(c.Snapshot), SHA256: sha256.Sum256(c.Snapshot), Basis: e.basis()}
	found, err := e.file.Find(v.SHA256)
	if err != nil {
		return Verdict{}, err
	}
	if len(found) == 0 {
		return Verdict{}, c.mismatch(errNotInEvidence, func(original []byte) error {
			if e.file.Has(sha256.Sum256(original)) {
				return nil
			}
			return errNotInEvidence
		})
	}
	refusal := errors.New(`the evidence has this snapshot, but not the signature that was saved with it; add that with "voidkeys evidence"`)
	for _, signed := range found {
		if c.Signature.Sig != "" && c.Signature != signed.Signature {
			continue
		}
		verdict, err := e.judge(ctx, v, Claim{Snapshot: c.Snapshot, Signature: signed.Signature}, signed.Receipts)
		if err == nil {
			return verdict, nil
		}
		refusal = err
	}
	return Verdict{}, withName(c.name, refusal)
}

var errNotInEvidence = errors.New("the evidence has no signature of this snapshot")

// judge completes a verdict if one signature stands.
func (e *Evidence) judge(ctx context.Context, v Verdict, c Claim, receipts []evidence.Receipt) (Verdict, error) {
	proofs, unproved := e.prove(v.SHA256, c.Signature, receipts)
	v.KeyID = c.Signature.KeyID
	for _, l := range e.listsFor(v.KeyID) {
		kept, err := standsBy(ctx, l.keys, c, proofs, unproved)
		if err != nil {
			return v, fmt.Errorf("by the evidence's key list: %w", err)
		}
		v.keep(kept, l.keys)
		if kept != nil && l.vouched() {
			v.Recorded, v.Ledger = kept, l.ledger
		}
	}
	if keys := e.trust.Keys; keys != nil {
		kept, err := standsBy(ctx, keys, c, proofs, unproved)
		if err != nil {
			return v, keys.explain(err)
		}
		v.keep(kept, keys)
	}
	if e.trust.LedgerKey != nil && v.Recorded == nil {
		v.Recorded, v.Ledger = e.firstRecord(proofs)
		if v.Recorded == nil {
			return v, cmp.Or(unproved, e.errUnsigned("this signature's receipt", proofs...))
		}
	}
	for i, witness := range e.trust.Witnesses {
		var at time.Time
		for _, p := range proofs {
			at = times.Earlier(at, e.cosigned[i][p.Tree()])
		}
		if at.IsZero() {
			return v, cmp.Or(unproved, fmt.Errorf("the evidence has no cosignature by this key of %.80q that covers the signature", witness.Name()))
		}
		v.Witnessed = append(v.Witnessed, Cosignature{witness.Name(), at})
	}
	return v, e.checkDates(v.dates()...)
}

// proved is a receipt that puts a signature in the receipt's own tree, for which nobody need have vouched.
type proved struct {
	evidence.Receipt
	entry ledger.Entry
}

// prove returns the receipts that are sound and are this signature's. If it leaves any out, it says why.
func (e *Evidence) prove(digest evidence.Digest, signature receiver.Signature, receipts []evidence.Receipt) (proofs []proved, unproved error) {
	for _, r := range receipts {
		entry, err := r.Prove()
		switch {
		case err != nil:
			unproved = fmt.Errorf("the evidence is damaged: %w", err)
		case entry.Type != "snapshot" || entry.SHA256 != fmt.Sprintf("%x", digest) || entry.Sig != signature.Sig:
			unproved = errors.New("the evidence is damaged: the receipt is for another snapshot or signature")
		case entry.Project != e.file.Project:
			unproved = fmt.Errorf("the receipt is for project %.80q, not %.80q", entry.Project, e.file.Project)
		default:
			proofs = append(proofs, proved{r, entry})
		}
	}
	return proofs, unproved
}

// firstRecord returns the earliest entry in a tree that the ledger signed, or nil.
func (e *Evidence) firstRecord(proofs []proved) (first *receiver.Entry, ledgerName string) {
	for _, p := range proofs {
		name, signed := e.signed[p.Tree()]
		if signed && (first == nil || p.entry.Time().Before(first.At)) {
			first, ledgerName = &receiver.Entry{At: p.entry.Time(), Project: p.entry.Project, SHA256: p.entry.SHA256, Actor: p.entry.Actor}, name
		}
	}
	return first, ledgerName
}

// standsBy judges a signature by one key list, and returns an entry only if the key is revoked and the signature is kept.
func standsBy(ctx context.Context, keys *Keys, c Claim, proofs []proved, unproved error) (*receiver.Entry, error) {
	// As with a mirror, the list is read here only to choose a receipt. One that cannot be read fails below.
	key, _ := keys.revokedKey(ctx, c.Signature.KeyID)
	c.Receipt = keptReceipt(key, proofs)
	kept, err := Trust{Keys: keys}.checkSignature(ctx, c)
	tree := key.Tree()
	if !hasCode(err, receiver.CodeRevokedKey) || c.Receipt != nil || keys.url != "" || !tree.Holds(0, "", wire.Digest(c.Snapshot)) {
		return kept, err
	}
	// The library would say only that it was given no receipt.
	reason := "its revocation does not keep this signature"
	switch {
	case unproved != nil:
		reason = unproved.Error()
	case slices.ContainsFunc(proofs, func(p proved) bool { return tree.Holds(p.Index, p.entry.Actor, p.entry.SHA256) }):
		reason = `the evidence lacks the receipt that would show this signature to be kept; bring it up to date with "voidkeys evidence"`
	}
	return nil, &receiver.Error{Code: receiver.CodeRevokedKey, Message: fmt.Sprintf("key %.80q is revoked, and %s", key.ID, reason)}
}

// keptReceipt returns a receipt for a tree that a key keeps, of an entry that stands if there is one.
func keptReceipt(key wire.Key, proofs []proved) (text []byte) {
	tree := key.Tree()
	for _, p := range proofs {
		inLater := p.Size == tree.Size && p.Root == tree.Root
		inEarlier := key.Kept != nil && p.Size == key.Kept.Size && p.Root == key.Kept.Root
		if !inLater && !inEarlier {
			continue
		}
		text = p.Text(nil)
		if tree.Holds(p.Index, p.entry.Actor, p.entry.SHA256) {
			break
		}
	}
	return text
}

// errUnsigned says why the ledger's key vouches for none of some receipts.
func (e *Evidence) errUnsigned(what string, proofs ...proved) error {
	if len(proofs) == 0 {
		return errors.New(`the evidence has no receipt for this signature, so the ledger's key cannot vouch for it; ` +
			`if the ledger never recorded it, give --keys in place of --ledger-key`)
	}
	checkpoints := e.file.CheckpointsOf(proofs[0].Tree())
	if len(checkpoints) == 0 {
		return fmt.Errorf("the evidence lacks the checkpoint of %s", what)
	}
	key := "--ledger-key"
	if e.trust.LedgerKey.PostQuantum() {
		key += ", which is post-quantum and accepts no Ed25519 signature,"
	}
	return fmt.Errorf("%s does not vouch for %s: neither it (%.80q) nor a key to which it has signed over has signed that checkpoint (of %.80q)",
		key, what, e.trust.LedgerKey.Name(), proof.Origin(checkpoints[0]))
}

func (e *Evidence) checkDates(dates ...time.Time) error {
	for _, date := range dates {
		if date.After(e.now.Add(clockSkew)) {
			return fmt.Errorf("the evidence has a date in the future, %s; unless this computer's clock is behind, it is forged", stamp(date))
		}
	}
	return nil
}
