package project

import (
	"bytes"
	"maps"
	"slices"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// Bridge lets the ledger's last list of each project stand in for audit records that are lost, of which the last had
// the number gap. It refuses a project that is older than its list, and forgets what a lost record may have outdated.
func (h History) Bridge(tx *store.Tx, gap int64, lists map[string]ledger.KeyList) error {
	for _, facts := range h {
		maps.DeleteFunc(facts, func(f fact, r store.Record) bool { return f.kind == policySet && r.Seq < gap })
	}
	for name, recorded := range lists {
		list, err := wire.ParseKeyList(recorded.JSON)
		if err != nil {
			return err
		}
		rows, err := read(tx, `WHERE name = $1`, name)
		if err != nil {
			return err
		}
		if len(rows) == 0 || rows[0].Err != nil {
			return store.RolledBack(tx.Key, "project %s, whose key list the ledger records, is gone or damaged, and so is the audit chain", name)
		}
		for _, listed := range slices.Concat(list.Keys, list.Revoked) {
			if !h.bridgeKey(rows[0].Value.Ring, listed, gap) {
				return store.RolledBack(tx.Key, "key %s of project %s is older than the key list that the ledger records", listed.ID, name)
			}
		}
	}
	return nil
}

// bridgeKey reports whether a ring has a key as it was listed, or as it has been changed since.
func (h History) bridgeKey(ring keyring.Ring, listed wire.Key, gap int64) bool {
	k, found := ring.Find(listed.ID)
	switch {
	case !found || !k.Public.Equal(listed.Public):
		return false
	case listed.RevokedAt.IsZero():
		return true
	case k.RevokedAt.IsZero():
		return false
	}
	facts, kept := h[ring.Project], fact{k.ID, keyring.KeptChanged}
	if facts[kept].Seq > gap { // no lost record outdates this one, to which Check holds the key
		return true
	}
	delete(facts, kept)
	return bytes.Equal(listedKeeping(listed), listedKeeping(PublicKey(k)))
}

// listedKeeping returns a text that two versions of a revoked key share if the list shows them to keep the same.
func listedKeeping(k wire.Key) []byte {
	return wire.KeyList{Revoked: []wire.Key{{Public: k.Public, RevokedAt: k.RevokedAt, Kept: k.Kept, KeptLater: k.KeptLater}}}.JSON()
}
