package project

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
	"github.com/voidkeys/voidkeys/internal/store/wrap"
)

// rewrapCalls is how many keys are with KMS at once. It stays far below any account's quota.
const rewrapCalls = 8

// Rewrapped is what Rewrap did.
type Rewrapped struct {
	Moved    bool // false if there was nothing to do
	From, To string
	Keys     int // private halves moved, beside the store key
}

// moved holds new blobs. They stay good when a race is lost, so a retry wraps only what is new.
type moved map[seedOf]*material

type seedOf struct{ project, keyID, public string }

func seedName(p Project, k keyring.Key) seedOf { return seedOf{p.Name(), k.ID, string(k.Public)} }

// Rewrap moves the store key and every private half to the first wrapper, in one change.
func (ps *Projects) Rewrap(ctx context.Context, caller acl.Caller) (Rewrapped, error) {
	if err := caller.May(acl.Admin, acl.AllProjects); err != nil {
		return Rewrapped{}, err
	}
	ctx, cancel := db.WithLongTimeout(ctx)
	defer cancel()
	to, err := ps.wrappers.First(ctx)
	if err != nil {
		return Rewrapped{}, err
	}
	blobs := moved{}
	for range maxRaces {
		if result, err := ps.rewrapOnce(ctx, caller, to, blobs); !errors.Is(err, errRaced) {
			return result, err
		}
	}
	return Rewrapped{}, errRaced
}

func (ps *Projects) rewrapOnce(ctx context.Context, caller acl.Caller, to wrap.Wrapper, blobs moved) (Rewrapped, error) {
	key := ps.store.Key()
	var old seal.Header
	all, err := store.Get(ctx, ps.store, func(tx *store.Tx) (_ []Project, err error) {
		old, err = seal.ReadHeader(tx)
		if err != nil {
			return nil, err
		}
		return ps.every(tx)
	})
	result := Rewrapped{From: old.WrappedBy, To: to.Name()}
	if err != nil || wrap.Same(result.From, result.To) {
		return result, err
	}
	from, err := ps.wrappers.Find(ctx, old.WrappedBy)
	if err != nil {
		return result, err
	}
	header, err := key.Wrap(ctx, to, old.CreatedAt)
	if err != nil {
		return result, err
	}
	if err := key.Recheck(ctx, ps.wrappers, header); err != nil {
		return result, err
	}
	if err := blobs.add(ctx, all, from, to); err != nil {
		return result, err
	}
	// The commit point. Before it the store is whole under the old wrapper, and after it under the new.
	err = ps.store.Change(ctx, caller, func(c *store.Change) (err error) {
		if err := ps.stillWrappedBy(c.Tx, old.WrappedBy); err != nil {
			return err
		}
		result.Keys, err = ps.saveMoved(c, blobs)
		if err != nil {
			return err
		}
		c.Record(acl.AllProjects, "store.rewrapped", "store",
			store.Detail{"from": result.From, "wrappedBy": result.To, "keys": strconv.Itoa(result.Keys)})
		return seal.SaveHeader(c.Tx, header)
	})
	if err != nil {
		return result, err
	}
	if err := ps.store.DB().Scrub(ctx); err != nil {
		ps.store.Log().Warn("blobs of the old wrapping key stay in the write-ahead log until its next checkpoint", "error", err)
	}
	result.Moved = true
	return result, nil
}

// every fails if any project does. Leaving one out would strand its keys under the old wrapper.
func (ps *Projects) every(tx *store.Tx) ([]Project, error) {
	rows, err := All(tx)
	all := make([]Project, len(rows))
	for i, row := range rows {
		all[i] = row.Value
		err = errors.Join(err, row.Err)
	}
	return all, err
}

func (m moved) add(ctx context.Context, all []Project, from, to wrap.Wrapper) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(rewrapCalls)
	for _, p := range all {
		for _, k := range p.Ring.Keys {
			if len(k.Wrapped) == 0 || m[seedName(p, k)] != nil || ctx.Err() != nil {
				continue
			}
			blob := new(material)
			m[seedName(p, k)] = blob
			calls.Go(func() error {
				private, err := Unwrap(ctx, from, p.Name(), k)
				if err == nil {
					*blob, err = wrapKey(ctx, to, p.Name(), k.ID, private)
				}
				return err
			})
		}
	}
	return calls.Wait()
}

// saveMoved writes every project, so that each replica reads its ring again.
func (ps *Projects) saveMoved(c *store.Change, blobs moved) (count int, err error) {
	all, err := ps.every(c.Tx)
	if err != nil {
		return 0, err
	}
	for _, p := range all {
		ring := p.Ring
		ring.Keys = slices.Clone(ring.Keys)
		for i, k := range ring.Keys {
			if len(k.Wrapped) == 0 {
				continue
			}
			blob := blobs[seedName(p, k)]
			if blob == nil { // the key is newer than the blobs
				return 0, errRaced
			}
			ring.Keys[i].Wrapped = blob.wrapped
			count++
		}
		if _, err := save(c, p, ring); err != nil {
			return 0, err
		}
	}
	return count, nil
}
