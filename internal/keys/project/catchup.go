package project

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// Published is a key list, and where it was found.
type Published struct {
	Source string
	List   wire.KeyList
	// Project is set if the list was found under a project's name. If the store lacks that project, it is made.
	Project string
	// Newer says that the ledger shows the list to be newer than the store's rows.
	Newer bool
	// Hidden is what the keys keep whose exceptions the list does not show, if that is known.
	Hidden map[string]keyring.Keeping
}

// Keys returns what the list says.
func (p Published) Keys() keyring.List {
	keys := listedKeys(p.List)
	for i, k := range keys {
		if keeping, hidden := p.Hidden[k.ID]; hidden {
			keys[i].Keeping = keeping
		}
	}
	return keyring.List{Keys: keys, Newer: p.Newer}
}

// Revoking returns a list with nothing but the revocations of some keys, so that it can add no trust.
func (p Published) Revoking(wanted func(keyID string) bool) Published {
	p.List = wire.KeyList{Revoked: slices.DeleteFunc(slices.Clone(p.List.Revoked), func(k wire.Key) bool { return !wanted(k.ID) })}
	return p
}

// Restored is a project that came out of a backup or a mirror.
type Restored struct {
	Result               // its Changes are what the lists added, and a key to sign with if it had none
	Lists    []Published // in the order in which they were given
	Added    int         // how many of the changes came from them
	Disputes []keyring.Dispute
	Stale    bool // it has lists, and each is older than its rows
	Remade   bool // only a list knew of it, so it has the default policy
}

// CatchUp merges each list into its project, as part of the change that restores them, and leaves each project able to sign.
// The store's rows are known to be from before the ledger had more than ledgerSize entries.
//
// A project that fails authentication is returned as damage, and takes no list.
func (ps *Projects) CatchUp(ctx context.Context, c *store.Change, lists []Published, ledgerSize int64) (restored []Restored, damage []error, err error) {
	rows, err := All(c.Tx)
	if err != nil {
		return nil, nil, err
	}
	for _, row := range rows {
		if row.Err != nil {
			damage = append(damage, fmt.Errorf("project %.64q: %w", row.Value.Name(), row.Err))
			lists = slices.DeleteFunc(slices.Clone(lists), func(list Published) bool { return isOf(list, row.Value.Name()) })
			continue
		}
		restored = append(restored, Restored{Result: Result{Project: row.Value, At: c.At}})
	}
	restored, err = assign(c, restored, lists)
	if err != nil {
		return nil, nil, err
	}
	for i := range restored {
		if err := restored[i].merge(c, ledgerSize); err != nil {
			return nil, nil, err
		}
		if err := ps.giveSigner(ctx, c, &restored[i]); err != nil {
			return nil, nil, fmt.Errorf("project %s has no key that can sign, and cannot be given one: %w", restored[i].Project.Name(), err)
		}
	}
	return restored, damage, nil
}

// isOf goes by names, for a project whose keys cannot be read.
func isOf(list Published, project string) bool {
	return list.Project == project || slices.ContainsFunc(listedKeys(list.List), func(k keyring.Key) bool {
		return strings.HasPrefix(k.ID, project+k.ValidFrom.UTC().Format("-2006-"))
	})
}

// assign gives each list to its project. Those that name theirs must come first.
func assign(c *store.Change, restored []Restored, lists []Published) ([]Restored, error) {
	for _, list := range lists {
		keys := listedKeys(list.List)
		r := owner(restored, keys)
		if list.Project != "" {
			i := slices.IndexFunc(restored, func(r Restored) bool { return r.Project.Name() == list.Project })
			if i < 0 {
				i, restored = len(restored), append(restored, remade(c, list.Project))
			}
			r = &restored[i]
		}
		if r == nil {
			return nil, fmt.Errorf(`%s shares no key with a project of the backup; if its project was made later, `+
				`restore without it, then run "voidkeys project create NAME --adopt-keys LIST --accept-loss"`, list.Source)
		}
		if err := r.Project.Ring.Accepts(keyring.List{Keys: keys}); err != nil {
			return nil, fmt.Errorf("%s: %w; leave it out", list.Source, err)
		}
		r.Lists = append(r.Lists, list)
	}
	return restored, nil
}

// remade returns a project with no key yet.
func remade(c *store.Change, name string) Restored {
	ring := keyring.Ring{Project: name, Policy: keyring.DefaultPolicy()}
	c.Record(name, "project.created", name, policyDetail(ring.Policy))
	p := Project{Ring: ring, CreatedAt: c.At.Truncate(time.Second), CreatedBy: c.Caller.ID, created: c.Serial}
	return Restored{Result: Result{Project: p, At: c.At}, Remade: true}
}

func (r *Restored) merge(c *store.Change, ledgerSize int64) error {
	ring := r.Project.Ring
	var lists []keyring.List
	for _, published := range r.Lists {
		later, err := keepsLaterTree(c.Tx, published.List, ledgerSize)
		if err != nil {
			return err
		}
		published.Newer = published.Newer || later
		lists = append(lists, published.Keys())
	}
	r.Stale = len(lists) > 0 && !slices.ContainsFunc(lists, func(list keyring.List) bool { return !ring.Outdates(list) })
	outcome, disputes, err := ring.Merge(lists, c.At)
	if err != nil {
		return err
	}
	r.Added, r.Disputes = len(outcome.Changes), disputes
	return r.take(c, outcome)
}

// keepsLaterTree reports whether a list names a tree that the ledger came to have after it had a size.
func keepsLaterTree(tx *store.Tx, list wire.KeyList, size int64) (bool, error) {
	for _, k := range list.Revoked {
		if tree := k.Tree(); tree.Size > size {
			if held, err := ledger.Extends(tx, ledger.Tree{N: tree.Size, Hash: tree.Root}); held || err != nil {
				return held, err
			}
		}
	}
	return false, nil
}

// giveSigner starts a key if none can sign. It calls KMS within the change, which holds nobody up in a store that is not in use yet.
func (ps *Projects) giveSigner(ctx context.Context, c *store.Change, r *Restored) error {
	if _, signing := r.Project.Ring.Active(c.At); signing {
		return nil
	}
	if err := c.CheckClock(); err != nil {
		return err
	}
	outcome := rotateNow(r.Project.Ring, c.At)
	if fresh, needed := outcome.Fresh(); needed {
		header, err := seal.ReadHeader(c.Tx)
		if err != nil {
			return err
		}
		wrapper, err := ps.wrappers.Find(ctx, header.WrappedBy)
		if err != nil {
			return err
		}
		m, err := mint(ctx, wrapper, r.Project.Name(), fresh.ID)
		if err != nil {
			return err
		}
		outcome = outcome.Fill(m.public, m.wrapped)
	}
	return r.take(c, outcome)
}

func (r *Restored) take(c *store.Change, outcome keyring.Outcome) (err error) {
	if len(outcome.Changes) == 0 {
		return nil
	}
	recordChanges(c, r.Project.Ring, outcome)
	r.Changes = append(r.Changes, outcome.Changes...)
	r.Project, err = save(c, r.Project, outcome.Ring)
	return err
}

// owner returns the project that a list belongs to, or nil. Two projects may have adopted the same
// key, so the one that accounts for most of the list wins, and among equals one that has no list yet.
func owner(restored []Restored, published []keyring.Key) (best *Restored) {
	most := 0
	for i := range restored {
		r := &restored[i]
		if n := accountsFor(r.Project.Ring, published); n > most || (n > 0 && n == most && len(best.Lists) > 0) {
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
