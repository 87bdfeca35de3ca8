package portal

import (
	"crypto/sha256"
	"encoding/hex"
	"net/url"
)

// shownField is the hidden field in which a form that edits something has a digest of each value that it showed.
const shownField = "shown"

// merge compares a form with what its page showed, and with what is stored now. It tells the person's changes from a colleague's.
type merge struct{ shown, typed, stored url.Values }

func (c *call) mergeWith(stored url.Values) merge {
	shown, _ := url.ParseQuery(c.form.Get(shownField)) // a field that it lacks counts as the person's change
	return merge{shown, c.form, stored}
}

func digest(value string) string {
	sum := sha256.Sum256([]byte(cleaned(value)))
	return hex.EncodeToString(sum[:8])
}

// mine reports whether the person changed a field.
func (m merge) mine(name string) bool { return digest(m.typed.Get(name)) != m.shown.Get(name) }

// theirs reports whether someone else has changed a field since the page was shown.
func (m merge) theirs(name string) bool {
	return m.shown.Has(name) && digest(m.stored.Get(name)) != m.shown.Get(name)
}

// clashes reports whether both changed a field, each to something else.
func (m merge) clashes(name string) bool {
	return m.mine(name) && m.theirs(name) && cleaned(m.typed.Get(name)) != cleaned(m.stored.Get(name))
}

// refresh gives the form what is stored, but for the fields that the person changed.
func (m merge) refresh(anyTyped bool) {
	shown := url.Values{}
	for name := range m.stored {
		if !anyTyped || !m.mine(name) {
			m.typed.Set(name, m.stored.Get(name))
		}
		shown.Set(name, digest(m.stored.Get(name)))
	}
	m.typed.Set(shownField, shown.Encode())
}

// changed returns the value of a field that the person changed, and otherwise nil.
func changed[T any](m merge, name string, value T) *T {
	if !m.mine(name) {
		return nil
	}
	return &value
}
