package ledger

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// evidence is all that the store key vouches for about what the ledger should be.
type evidence struct {
	row       seal.Row[head] // as it is stored, or zero
	own       *head          // nil if the row is gone, or is damaged beyond mending
	sightings []*head
	mirrored  *head // what the mirror's checkpoint and label tell of a head; nil without a mirror
	indexed   *Tree // nil unless the index's head is authentic
	auditSeq  int64 // of the store's last audit record
}

func readEvidence(tx *store.Tx) (e evidence, err error) {
	rows, err := heads.Select(tx, `WHERE id = 1`)
	if err != nil {
		return e, err
	}
	if len(rows) > 0 {
		e.row = rows[0]
		if e.row.Err == nil {
			e.own = &rows[0].Value
		}
	}
	e.sightings, err = readSightings(tx, e.own)
	if err != nil {
		return e, err
	}
	indexed, err := indexHeads.Select(tx, `WHERE id = 1`)
	if err != nil {
		return e, err
	}
	for _, h := range seal.Good(indexed) {
		e.indexed = &Tree{N: h.size, Hash: [sha256.Size]byte(h.root)}
	}
	e.auditSeq, err = store.LastAuditSeq(tx)
	return e, err
}

// openMirror checks that this store signed a mirror's checkpoint, if there is a mirror.
func (e *evidence) openMirror(storeKey *seal.Key, s *Source) error {
	if s == nil {
		return nil
	}
	if s.noTree != nil {
		return s.noTree
	}
	salts := append(s.label.salts(), e.row.Value.salt) // the label may be lost
	for _, h := range e.sightings {
		salts = append(salts, h.salt)
	}
	tree, signer, salt, err := openOwn(storeKey, s.checkpoint, salts...)
	if err != nil {
		return errors.New("the mirror's checkpoint was not signed by this store; give --ledger this store's mirror, or leave it out")
	}
	h := newHead()
	h.name, h.salt, h.size, h.root = signer.Name, salt, tree.N, tree.Hash[:]
	e.mirrored = &h
	if len(s.label.Previous) == 0 || s.label.Key != signer.Key || !s.label.Authentic(storeKey) {
		return nil
	}
	previous, err := json.Marshal(s.label.Previous)
	h.previous, h.namedAt = string(previous), tree.N
	return err
}

// named returns the best head from which to take the ledger's name, or nil.
func (e *evidence) named() *head {
	switch {
	case e.own != nil:
		return e.own
	case len(e.sightings) > 0:
		return e.sightings[0]
	}
	return e.mirrored
}

// mirrorIsCurrent reports whether there is a mirror, and the ledger has not left its name behind.
func (e *evidence) mirrorIsCurrent() bool {
	if e.mirrored == nil {
		return false
	}
	previous, _ := e.named().earlierNames() // the ledger wrote them
	return !slices.ContainsFunc(previous, Identity{Name: e.mirrored.name}.sameName)
}

// outside returns the heads that others hold the ledger to, the mirror's first.
func (e *evidence) outside() []*head {
	if e.mirrorIsCurrent() {
		return append([]*head{e.mirrored}, e.sightings...)
	}
	return e.sightings
}

// check returns an IntegrityFailure unless a ledger has grown from all that others know of it.
func (e *evidence) check(v *view) error {
	for _, h := range e.outside() {
		who := "a server has seen"
		if h == e.mirrored {
			who = "its mirror has"
		}
		extends, err := v.extends(h.tree())
		if err != nil {
			return err
		}
		if !extends || !h.sameKey(&v.head) {
			return broken(v.tx.Key, "the ledger %s, which has %d entries, has not grown from the %d of %s that %s", v.head.name, v.head.size, h.size, h.name, who)
		}
	}
	return nil
}

// mendHead finds the size or the root that a damaged head had, since with that its MAC is right again.
func (e *evidence) mendHead(storeKey *seal.Key, r *remains) {
	if e.own != nil || e.row.MAC == nil {
		return
	}
	size := r.storedEnd()
	resized, rerooted := e.row.Value, e.row.Value
	resized.size = size
	if size == rerooted.size && size >= 0 {
		root := r.storedRoot(size)
		rerooted.root = root[:]
	}
	for _, h := range []*head{&resized, &rerooted} {
		if hmac.Equal(heads.MAC(storeKey, h), e.row.MAC) {
			e.own = h
		}
	}
}

// endsAt reports whether anything shows that a ledger whose head is lost was no longer than a tree.
func (e *evidence) endsAt(tree Tree) bool {
	return e.row.Value.size == tree.N || bytes.Equal(e.row.Value.root, tree.Hash[:]) ||
		slices.ContainsFunc(e.sightings, func(h *head) bool { return h.tree() == tree })
}

// broken counts a failed check of the ledger, and returns the refusal for it.
func broken(storeKey *seal.Key, format string, args ...any) error {
	what := fmt.Sprintf(format, args...)
	_ = storeKey.Tampered("%s", what) // its cure is not the ledger's
	return acl.Refuse(acl.IntegrityFailure, `%s: the database was changed outside voidkeys, or has lost its last writes; `+
		`undo that, or run "voidkeys ledger repair"`, what)
}
