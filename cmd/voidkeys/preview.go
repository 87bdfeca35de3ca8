package main

import (
	"fmt"
	"slices"

	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// tense tells a change that is made from one that is only counted.
type tense struct{ is, are string }

var (
	wouldBe = tense{"would be", "would be"}
	done    = tense{"is", "are"}
)

// describePreview says what becomes of a key's signatures. What the ledger cannot count comes before what it can.
func describePreview(p project.Preview, when tense) (t text) {
	for _, doubt := range p.Doubts {
		t.add("Warning: %s. Every signature that the ledger lacks %s void, and cannot be counted.", doubt, when.is)
	}
	recorded := p.KeptSignatures + p.VoidedSignatures
	switch {
	case recorded == 0 && slices.ContainsFunc(p.Doubts, project.Doubt.Grave):
		t.add("The ledger has none of the key's signatures, so all that it signed %s void.", when.is)
	case len(p.Doubts) > 0:
		t.add("Of only those signatures that the ledger has, %d %s kept and %d voided.", p.KeptSignatures, when.are, p.VoidedSignatures)
	default:
		t.add("Of the key's signatures in the ledger, %d %s kept and %d voided.", p.KeptSignatures, when.are, p.VoidedSignatures)
	}
	if p.VoidedBefore > 0 {
		t.add("Void before this change: %d.", p.VoidedBefore)
	}
	if p.FirstVoided != nil {
		t.add("First voided: %s", describeEntry(*p.FirstVoided))
	}
	if p.LastKept != nil {
		t.add("Last kept:    %s", describeEntry(*p.LastKept))
	}
	if p.Rescued > 0 {
		t.add(`Kept only because the same bytes were also signed by another caller, or at another time: %d. "withdraw --sha256" voids those too.`, p.Rescued)
	}
	for _, entry := range p.AlsoSigned {
		t.add("Also signed:  %s", describeEntry(entry))
	}
	if p.Copies > 0 {
		t.add("Copies that the queue made of voided signatures: %d. They %s withdrawn too, which revokes their keys.", p.Copies, when.are)
	}
	if p.ExceptionsHidden {
		t.add("Warning: past %d exceptions the key list shows `kept` alone, so every signature after the first withdrawn one %s void.", wire.MaxExceptions, when.is)
	}
	return t
}

func describeEntry(e ledger.Listed) string {
	return fmt.Sprintf("entry %d, at %s, by %s, SHA-256 %s", e.Index, e.At, e.Actor, e.SHA256)
}
