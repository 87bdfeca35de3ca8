package ledger

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

func (r *Repair) noteLists(hashes []string) {
	for _, hash := range hashes {
		r.lists[hash] = true
	}
}

const listingsOfList = ` FROM ledger_listings WHERE sha256 = $1 OR hidden = $1`

// planLists looks in the mirror for each key list that the store has lost.
func (r *Repair) planLists(ctx context.Context) error {
	r.unheld = map[string]*listFile{}
	for hashes := range slices.Chunk(slices.Sorted(maps.Keys(r.lists)), verifyStep) {
		err := r.ledger.store.Read(ctx, func(tx *store.Tx) error {
			for _, hash := range hashes {
				held, err := heldList(tx, hash)
				if err != nil {
					return err
				}
				if held == nil {
					r.unheld[hash] = nil
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for hash := range r.unheld {
		if err := r.planList(ctx, hash); err != nil {
			return err
		}
	}
	return r.remains.err
}

func (r *Repair) planList(ctx context.Context, hash string) error {
	if r.remains.mirror != nil {
		found, err := r.remains.mirror.listFile(hash)
		if err == nil {
			r.unheld[hash] = found
			r.ListsMended++
		}
		if !errors.Is(err, errNoList) {
			return err
		}
	}
	r.ListsLost++
	last, err := db.Value[int](r.ledger.store.DB().Direct(ctx), `SELECT count(*)`+listingsOfList, hash)
	r.relist = r.relist || last > 0
	return err
}

// mendLists stores the lists that the mirror has. A project whose last list is lost gets a new entry at the next append.
func (r *Repair) mendLists(ctx context.Context) error {
	for hash, found := range r.unheld {
		err := r.ledger.store.Write(ctx, func(tx *store.Tx) error {
			if found == nil {
				_, err := tx.Exec(`DELETE`+listingsOfList, hash)
				return err
			}
			return found.saveWithBase(tx)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
