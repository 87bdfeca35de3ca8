package ledger

import (
	"encoding/base64"
	"slices"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/note"

	"github.com/voidkeys/voidkeys/internal/ledger/proof"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// withSalt returns an identity as it is kept among the earlier names, from where it can sign over to the next.
func (id Identity) withSalt(salt []byte) Identity {
	id.Salt = base64.StdEncoding.EncodeToString(salt)
	return id
}

// handOver has each earlier name that has yet to sign over do so to the present one. A name from under another
// store key cannot, and nor can one whose salt was not kept.
func (h *head) handOver(storeKey *seal.Key, previous []Identity) error {
	present, err := newCheckpointKey(storeKey, h.name, h.salt)
	if err != nil {
		return err
	}
	for i, earlier := range previous {
		salt, err := base64.StdEncoding.DecodeString(earlier.Salt)
		if err != nil || len(salt) == 0 || earlier.Handover != "" {
			continue
		}
		key, err := newCheckpointKey(storeKey, earlier.Name, salt)
		if err != nil || key.identity.Key != earlier.Key {
			continue
		}
		text := proof.HandoverText(earlier.Name, present.identity.Key, present.identity.PQKey)
		signed, err := note.Sign(&note.Note{Text: text}, key, key.pq.forHandover())
		if err != nil {
			return err
		}
		previous[i].Handover = string(signed)
	}
	text, err := json.Marshal(previous)
	h.previous = string(text)
	return err
}

// names returns all that a ledger has had, as they are kept once it has left the last behind.
func (l *Label) names() []Identity { return append(slices.Clone(l.Previous), l.withSalt(l.Salt)) }

// Handovers returns those of some earlier names.
func Handovers(previous []Identity) (notes []string) {
	for _, earlier := range previous {
		if earlier.Handover != "" {
			notes = append(notes, earlier.Handover)
		}
	}
	return notes
}

// Handovers returns those in the mirror's label. Each counts only once its signature has been checked.
func (s *Source) Handovers() []string { return Handovers(s.label.Previous) }
