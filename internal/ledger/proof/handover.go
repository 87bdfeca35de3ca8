package proof

import (
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/note"
)

// HandoverContext is the first line of a handover, and the context string of its ML-DSA signature.
const HandoverContext = "voidkeys ledger handover v1"

// HandoverText is the text of the signed note in which a ledger's key names those that the ledger goes on with.
// Its first line has spaces, which no ledger's name has, so it cannot pass for a checkpoint.
func HandoverText(oldName string, newKeys ...string) string {
	text := HandoverContext + "\nfrom " + oldName + "\n"
	for _, key := range newKeys {
		text += "to " + key + "\n"
	}
	return text
}

// Following returns a key that also accepts the keys of its kind to which it has signed over, and those to which they have.
// The handovers may come from anyone, in any order. They never lead to an earlier key.
func (k Key) Following(handovers []string) Key {
	reached := []publicKey{k.pinned}
	for i := 0; i < len(reached); i++ {
		for _, handover := range handovers {
			for _, next := range successors(reached[i], handover) {
				if !slices.ContainsFunc(reached, func(key publicKey) bool { return key.text == next.text }) {
					reached = append(reached, next)
				}
			}
		}
	}
	return Key{k.pinned, reached[1:]}
}

// successors returns the keys that a handover names, if a key has signed it. It passes over keys of other kinds.
func successors(from publicKey, handover string) (keys []publicKey) {
	signed, err := note.Open([]byte(handover), note.VerifierList(from.handovers))
	if err != nil {
		return nil
	}
	rest, isHandover := strings.CutPrefix(signed.Text, HandoverText(from.handovers.Name()))
	if !isHandover {
		return nil
	}
	for line := range strings.Lines(rest) {
		text, named := strings.CutPrefix(strings.TrimSpace(line), "to ")
		if key, err := newPublicKey(text); named && err == nil && key.postQuantum == from.postQuantum {
			keys = append(keys, key)
		}
	}
	return keys
}
