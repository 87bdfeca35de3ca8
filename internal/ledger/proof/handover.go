package proof

import (
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/note"
)

// HandoverText is the text of the signed note in which a ledger's key names those that the ledger goes on with.
// Its first line has spaces, which no ledger's name has, so it cannot pass for a checkpoint.
func HandoverText(oldName string, newKeys ...string) string {
	text := "voidkeys ledger handover v1\nfrom " + oldName + "\n"
	for _, key := range newKeys {
		text += "to " + key + "\n"
	}
	return text
}

// Following returns a key that also accepts the keys to which it has signed over, and those to which they have.
// The handovers may come from anyone, in any order. They never lead to an earlier key.
func (k Key) Following(handovers []string) Key {
	reached := []note.Verifier{k.verifier}
	for i := 0; i < len(reached); i++ {
		for _, handover := range handovers {
			for _, next := range successors(reached[i], handover) {
				same := func(v note.Verifier) bool { return v.Name() == next.Name() && v.KeyHash() == next.KeyHash() }
				if !slices.ContainsFunc(reached, same) {
					reached = append(reached, next)
				}
			}
		}
	}
	return Key{k.verifier, reached[1:]}
}

// successors returns the keys that a handover names, if a key has signed it. It passes over kinds of key that it does not know.
func successors(from note.Verifier, handover string) (keys []note.Verifier) {
	signed, err := note.Open([]byte(handover), note.VerifierList(from))
	if err != nil {
		return nil
	}
	rest, isHandover := strings.CutPrefix(signed.Text, HandoverText(from.Name()))
	if !isHandover {
		return nil
	}
	for line := range strings.Lines(rest) {
		text, named := strings.CutPrefix(strings.TrimSpace(line), "to ")
		if key, err := note.NewVerifier(text); named && err == nil {
			keys = append(keys, key)
		}
	}
	return keys
}
