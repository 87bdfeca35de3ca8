package project

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/store"
)

// History is what the audit chain says must still be true of each project's keys.
type History map[string]map[fact]store.Record

// fact is something that happened to a key. Of those that can happen again, the last record counts.
type fact struct {
	keyID string
	kind  keyring.Kind
}

// replaced is the making of a key whose id was given out again, which only a ring that had lost the key would
// do. No ring can hold both keys, so the fact stands until the store is restored.
const replaced keyring.Kind = "replaced"

// Add takes the chain's next record.
func (h History) Add(r store.Record) {
	if r.Action == store.ActionRestored {
		for _, facts := range h {
			maps.DeleteFunc(facts, func(f fact, _ store.Record) bool { return f.kind == replaced })
		}
	}
	if r.Action == "project.created" {
		delete(h, r.Project)
	}
	action, ofKey := strings.CutPrefix(r.Action, "key.")
	kind := keyring.Kind(action)
	if !ofKey || !slices.Contains([]keyring.Kind{keyring.Created, keyring.Adopted, keyring.Imported, keyring.Withdrawn, keyring.KeptChanged}, kind) {
		return
	}
	if h[r.Project] == nil {
		h[r.Project] = map[fact]store.Record{}
	}
	facts, f := h[r.Project], fact{r.Subject, kind}
	if earlier, found := facts[f]; found && earlier.Detail["publicKeyRaw"] != r.Detail["publicKeyRaw"] {
		facts[fact{r.Subject, replaced}] = earlier
	}
	facts[f] = r
}

// Check refuses a store with a project that is gone, or older than its records. It passes over rows that fail
// authentication, which are refused wherever they are read.
func (h History) Check(tx *store.Tx) error {
	rows, err := All(tx)
	if err != nil {
		return err
	}
	kept, err := keptRows.Select(tx, "")
	if err != nil {
		return err
	}
	damaged := map[string]bool{}
	for _, row := range kept {
		damaged[row.Value.id] = row.Err != nil
	}
	present := map[string]bool{}
	for _, row := range rows {
		p := &row.Value
		present[p.Name()] = true
		if row.Err != nil {
			continue
		}
		if err := h.vetRing(tx, p); err != nil {
			return err
		}
		for _, k := range p.Ring.Keys {
			r, recorded := h[p.Name()][fact{k.ID, keyring.KeptChanged}]
			if recorded && !damaged[keptID(p.Name(), k.ID)] && !keeps(k.Kept, r) {
				return olderThan(tx, r)
			}
		}
	}
	for name := range h {
		if !present[name] {
			return store.RolledBack(tx.Key, "project %s, whose keys the audit chain records, is gone", name)
		}
	}
	return nil
}

// HoldTo makes a server's caches refuse a ring or a kept tree that is older than the history, whenever its row turns up.
func (ps *Projects) HoldTo(h History) {
	ps.cache.VetFirst(h.vetRing)
	ps.kept.VetFirst(h.vetKept)
}

// vetRing refuses a ring that lacks a key or a revocation. It names a revocation first, as the graver loss.
func (h History) vetRing(tx *store.Tx, p *Project) error {
	var lost store.Record
	for f, r := range h[p.Name()] {
		k, found := p.Ring.Find(f.keyID)
		switch f.kind {
		case keyring.KeptChanged: // which has a row of its own
		case keyring.Withdrawn:
			if !found || k.RevokedAt.IsZero() {
				return olderThan(tx, r)
			}
		default:
			if !found || r.Detail["publicKeyRaw"] != base64.RawURLEncoding.EncodeToString(k.Public) {
				lost = r
			}
		}
	}
	if lost.Seq != 0 {
		return olderThan(tx, lost)
	}
	return nil
}

// vetKept refuses a kept tree that is neither the last in the history nor that of a later record.
func (h History) vetKept(tx *store.Tx, row *keptRow) error {
	last, recorded := h[row.project][fact{strings.TrimPrefix(row.id, keptID(row.project, "")), keyring.KeptChanged}]
	if !recorded || keeps(row.kept(), last) {
		return nil
	}
	later, err := store.RecordsOf(tx, last.Action, last.Seq)
	if err != nil || slices.ContainsFunc(later, func(r store.Record) bool { return keptID(r.Project, r.Subject) == row.id && keeps(row.kept(), r) }) {
		return err
	}
	return olderThan(tx, last)
}

func keeps(kept *keyring.Kept, r store.Record) bool {
	stored := keptDetail(kept)
	return stored["size"] == r.Detail["size"] && stored["root"] == r.Detail["root"]
}

func olderThan(tx *store.Tx, r store.Record) error {
	return store.RolledBack(tx.Key, "key %s of project %s is older than audit record %d, %s", r.Subject, r.Project, r.Seq, r.Action)
}

// KeptDamaged reports whether a server has no good version of what a key keeps.
func (ps *Projects) KeptDamaged(project, keyID string) bool {
	entry := ps.kept.Get(keptID(project, keyID))
	return entry != nil && entry.Fault != nil
}
