package keyring

import (
	"crypto/rand"
	"regexp"
	"slices"
	"strings"
)

// A store that is rebuilt cannot know every id that the lost one gave out. So its ids end in a mark of their own.
var markPattern = regexp.MustCompile(`-r[a-z2-7]{6}$`)

// Marked returns the outcome with a new mark on the id of its fresh key. Every later key of the ring has it too.
func (o Outcome) Marked() Outcome {
	o.Changes, o.Ring.Keys = slices.Clone(o.Changes), slices.Clone(o.Ring.Keys)
	for i, c := range o.Changes {
		if c.fresh() {
			at := o.Ring.index(c.Key.ID)
			c.Key.ID = markPattern.ReplaceAllString(c.Key.ID, "") + "-r" + strings.ToLower(rand.Text()[:6])
			o.Changes[i], o.Ring.Keys[at] = c, c.Key
		}
	}
	return o
}

// mark returns that of the key which was added last, or "".
func (r Ring) mark() string {
	if len(r.Keys) == 0 {
		return ""
	}
	return markPattern.FindString(r.Keys[len(r.Keys)-1].ID)
}
