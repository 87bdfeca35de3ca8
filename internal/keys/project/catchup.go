package project

import (
	"fmt"
	"slices"
	"strings"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// Published is a key list, and where the operator found it.
type Published struct {
	Source string
	List   wire.KeyList
}

// Restored is a project that came out of a backup.
type Restored struct {
	Result        // its Changes are what the list added
	Source string // of its list; empty if it had none
}

// CatchUp merges each list into its project, as part of the change that restores them. Unless
// acceptLoss is set, every project must have one. A project that fails authentication takes no list
// and is not returned.
func (ps *Projects) CatchUp(c *store.Change, lists []Published, acceptLoss bool) ([]Restored, error) {
	rows, err := All(c.Tx)
	if err != nil {
		return nil, err
	}
	var restored []Restored
	for _, row := range rows {
		if row.Err == nil {
			restored = append(restored, Restored{Result: Result{Project: row.Value, At: c.At}})
		} else if !acceptLoss {
			return nil, fmt.Errorf("project %.64q was already damaged when this backup was made; use an earlier one, "+
				"or add --accept-loss and leave out its key list (%w)", row.Value.Name(), row.Err)
		}
	}
	for _, list := range lists {
		if err := ps.merge(c, restored, list); err != nil {
			return nil, fmt.Errorf("%s: %w", list.Source, err)
		}
	}
	var lacking []string
	for _, r := range restored {
		if r.Source == "" {
			lacking = append(lacking, r.Project.Name())
		}
	}
	if len(lacking) > 0 && !acceptLoss {
		return nil, fmt.Errorf("no key list was given for %s, which may have made or revoked a key since the backup; "+
			"add --keys with the latest public list of each, or --accept-loss", strings.Join(lacking, ", "))
	}
	return restored, nil
}

func (ps *Projects) merge(c *store.Change, restored []Restored, list Published) error {
	published := listedKeys(list.List)
	r := owner(restored, published)
	if r == nil {
		return fmt.Errorf(`this list shares no key with a project of the backup; if its project was made later, ` +
			`restore without it, then run "voidkeys project create NAME --adopt-keys LIST --accept-loss"`)
	}
	if r.Source != "" {
		return fmt.Errorf("project %s already has the list %s; give only its latest", r.Project.Name(), r.Source)
	}
	outcome, err := r.Project.Ring.Merge(published, c.At)
	if err != nil {
		return err
	}
	r.Source, r.Changes = list.Source, outcome.Changes
	if len(r.Changes) > 0 {
		recordChanges(c, outcome)
		r.Project, err = save(c, r.Project, outcome.Ring)
	}
	return err
}

// owner returns the project that a list belongs to, or nil. Two projects may have adopted the same
// key, so the one that accounts for most of the list wins, and among equals one that has no list yet.
func owner(restored []Restored, published []keyring.Key) (best *Restored) {
	most := 0
	for i := range restored {
		r := &restored[i]
		if n := accountsFor(r.Project.Ring, published); n > most || (n > 0 && n == most && best.Source != "") {
			best, most = r, n
		}
	}
	return best
}

// accountsFor counts the keys that a ring holds or would have named, or is 0 if it holds none.
func accountsFor(ring keyring.Ring, published []keyring.Key) int {
	held, named := 0, 0
	for _, listed := range published {
		if slices.ContainsFunc(ring.Keys, func(k keyring.Key) bool { return k.Public.Equal(listed.Public) }) {
			held++
		} else if strings.HasPrefix(listed.ID, ring.Project+"-") {
			named++
		}
	}
	if held == 0 {
		return 0
	}
	return held + named
}

func listedKeys(list wire.KeyList) (keys []keyring.Key) {
	for _, k := range slices.Concat(list.Keys, list.Revoked) {
		keys = append(keys, keyring.Key{
			ID: k.ID, Public: k.Public, ValidFrom: k.ValidFrom, ValidUntil: k.ValidUntil,
			RevokedAt: k.RevokedAt, Reason: k.Reason, Keeping: keyring.KeepingOf(k),
		})
	}
	return keys
}
