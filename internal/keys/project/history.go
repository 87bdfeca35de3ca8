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

// policySet is a change to the project's policy. It has no key.
const policySet keyring.Kind = "policy"

// historyActions are those of the records that Add heeds.
var historyActions = []string{
	store.ActionRestored, "project.created", "project.updated", "key.created", "key.adopted", "key.imported", "key.revoked", "key.kept",
}

// Add takes the chain's next record.
func (h History) Add(r store.Record) {
	if !slices.Contains(historyActions, r.Action) {
		return
	}
	if r.Action == store.ActionRestored {
		for _, facts := range h {
			maps.DeleteFunc(facts, func(f fact, _ store.Record) bool { return f.kind == replaced })
		}
	}
	if r.Action == "project.created" {
		delete(h, r.Project)
	}
	if r.Action == "project.updated" && h[r.Project] != nil {
		h[r.Project][fact{kind: policySet}] = r
	}
	action, ofKey := strings.CutPrefix(r.Action, "key.")
	if !ofKey {
		return
	}
	if h[r.Project] == nil {
		h[r.Project] = map[fact]store.Record{}
	}
	facts, f := h[r.Project], fact{r.Subject, keyring.Kind(action)}
	if earlier, found := facts[f]; found && earlier.Detail["publicKeyRaw"] != r.Detail["publicKeyRaw"] {
		facts[fact{r.Subject, replaced}] = earlier
	}
	facts[f] = r
}

// historyOf takes some records, which may begin after a project was made.
func historyOf(name string, records []store.Record) History {
	h := History{name: {}}
	for _, r := range records {
		h.Add(r)
	}
	return h
}

// Check refuses a store with a project that is gone, or older than its records. It passes over rows that fail
// authentication, which are refused wherever they are read.
func (h History) Check(tx *store.Tx) error {
	rows, err := All(tx)
	if err != nil {
		return err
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
	}
	for name := range h {
		if !present[name] {
			return store.RolledBack(tx.Key, "project %s, whose keys the audit chain records, is gone", name)
		}
	}
	return nil
}

// HoldTo makes a server's cache refuse a ring that is older than the history, whenever its rows turn up.
func (ps *Projects) HoldTo(h History) { ps.cache.VetFirst(h.vetRing) }

// vetRing refuses a ring that lacks a key, a revocation, or a change to what is kept or to the ledger's mode. It names a
// revocation first, as the graver loss.
func (h History) vetRing(tx *store.Tx, p *Project) error {
	var lost store.Record
	for f, r := range h[p.Name()] {
		k, found := p.Ring.Find(f.keyID)
		var current bool
		var err error
		switch f.kind {
		case keyring.KeptChanged:
			current, err = agreesWithLatest(tx, r, func(d store.Detail) bool { return keeps(k.Keeping, d) })
		case policySet:
			current, err = agreesWithLatest(tx, r, func(d store.Detail) bool { return ledgerWasOff(d) == (p.Ring.Policy.Ledger == keyring.Off) })
		case keyring.Withdrawn:
			if !found || k.RevokedAt.IsZero() {
				return olderThan(tx, r)
			}
			current = true
		default:
			current = found && r.Detail["publicKeyRaw"] == base64.RawURLEncoding.EncodeToString(k.Public)
		}
		if err != nil {
			return err
		}
		if !current {
			lost = r
		}
	}
	if lost.Seq != 0 {
		return olderThan(tx, lost)
	}
	return nil
}

// agreesWithLatest tests the detail of a record, or of the latest one like it, which may be later than the history.
func agreesWithLatest(tx *store.Tx, last store.Record, agrees func(store.Detail) bool) (bool, error) {
	if agrees(last.Detail) {
		return true, nil
	}
	later, err := store.RecordsOf(tx, last.Seq, last.Action)
	for _, r := range later {
		if r.Project == last.Project && r.Subject == last.Subject {
			last = r
		}
	}
	return agrees(last.Detail), err
}

func ledgerWasOff(policy store.Detail) bool { return policy["ledger"] == keyring.Off.String() }

func olderThan(tx *store.Tx, r store.Record) error {
	return store.RolledBack(tx.Key, "project %s is older than audit record %d, %s of %s", r.Project, r.Seq, r.Action, r.Subject)
}
