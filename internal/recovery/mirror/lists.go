package mirror

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// maxSkew is how far the clocks of two replicas are expected to differ.
const maxSkew = time.Minute

// list is a project's key list at a moment.
type list struct {
	wire.KeyList
	at time.Time
	// keptHeld says that no key keeps a larger tree than in the mirror's list, because the mirror may lack those entries.
	keptHeld bool
}

// listReader returns the lists of some projects, as new as any that was read before the call by any process.
// It leaves out a project for which it cannot promise that.
type listReader func(ctx context.Context, projects []string) (map[string]list, error)

// synced is what a mirror holds after sync.
type synced struct {
	advanced
	lists map[string][]byte // of the projects whose list it has, as the store publishes it
	again bool              // a list should be tried again soon
}

// sync writes the ledger and the key lists of some projects, in the order that the package comment gives.
// If the mirror is known to be this ledger's own, damage to the ledger does not keep a revocation from it.
func (w writer) sync(ctx context.Context, own bool, projects []string, read listReader) (result synced, err error) {
	before, failures := make([]stored, len(projects)), make([]error, len(projects))
	eachOf(projects, func(i int) { before[i], failures[i] = w.read(ctx, listPath(projects[i])) })
	lists, err := read(ctx, projects)
	if err != nil {
		return result, err
	}
	result.advanced, err = w.advance(ctx)
	compared := err == nil
	if err != nil {
		damaged := acl.CodeOf(err) == acl.IntegrityFailure && w.ledger.Damage() != nil && !errors.Is(err, ledger.ErrBehind)
		if !damaged || (!own && !result.own) {
			return result, err
		}
		if w.saver != nil {
			result.unsaved = w.saver.save(ctx)
		}
		if errors.Is(result.unsaved, ledger.ErrBehind) {
			return result, result.unsaved
		}
		for project, latest := range lists {
			latest.keptHeld = slices.ContainsFunc(latest.Revoked, func(k wire.Key) bool { return k.Tree().Size > 0 })
			lists[project] = latest
		}
	}
	// A store that extends its mirror, and agrees with an unbroken audit chain, has lost no key.
	lostNoKey := sync.OnceValue(func() bool {
		if !compared {
			return false
		}
		past, err := holdToPast(ctx, w.ledger.Store())
		return err == nil && len(past.gaps) == 0
	})
	eachOf(projects, func(i int) {
		if latest, known := lists[projects[i]]; known && failures[i] == nil {
			failures[i] = w.writeList(ctx, listPath(projects[i]), before[i], latest, lostNoKey)
		}
	})
	result.lists = map[string][]byte{}
	for i, project := range projects {
		latest, known := lists[project]
		switch {
		case errors.Is(failures[i], errRaced):
			result.again = true
		case failures[i] != nil:
			err = cmp.Or(err, failures[i])
		case known && !latest.keptHeld:
			result.lists[project] = latest.JSON()
		}
	}
	return result, cmp.Or(err, result.unsaved)
}

func listPath(project string) string { return "keys/" + project + ".json" }

func eachOf(projects []string, fn func(i int)) {
	var group errgroup.Group
	group.SetLimit(writers)
	for i := range projects {
		group.Go(func() error {
			fn(i)
			return nil
		})
	}
	_ = group.Wait() // fn keeps its own errors
}

func (p Place) writeList(ctx context.Context, path string, before stored, latest list, lostNoKey func() bool) error {
	// What is no key list is simply replaced.
	mirrored, err := wire.ParseKeyList(before.data)
	if err != nil {
		mirrored = wire.KeyList{}
	}
	latest.Revoked = slices.Clone(latest.Revoked)
	for i, k := range latest.Revoked {
		if latest.keptHeld && k.Tree().Size > 0 {
			was, _ := find(mirrored.Revoked, k.ID)
			latest.Revoked[i] = within(k, was)
		}
	}
	if bytes.Equal(before.data, latest.JSON()) {
		return nil
	}
	if err := latest.follows(mirrored, lostNoKey); err != nil {
		return fmt.Errorf("%s is newer than the store's list, and is left as it is: %w", path, err)
	}
	// A version follows from the content, so this passes if a list has changed and changed back since it was
	// read. Only what a key keeps can do that, and this server's next pass then puts the list right.
	return p.put(ctx, path, latest.JSON(), before.version)
}

// within returns a revoked key that keeps no larger tree than it did. What has been withdrawn since is withdrawn all the same.
func within(k, was wire.Key) wire.Key {
	tree := was.Tree()
	switch {
	case k.Tree().Size <= tree.Size:
	case k.KeptLater == nil || tree.Size == 0:
		k.Kept, k.KeptLater = was.Kept, was.KeptLater
	default:
		tree.Except = k.KeptLater.Except
		k.KeptLater = &tree
		if was.Kept == nil || k.Kept != nil && was.Kept.Size < k.Kept.Size {
			k.Kept = was.Kept
		}
	}
	return k
}

// follows refuses to take back a key, a revocation or a handover. A key that the store cannot have lost is one that
// was altered in the mirror.
func (l list) follows(mirrored wire.KeyList, lostNoKey func() bool) error {
	all := slices.Concat(l.Keys, l.Revoked)
	for _, k := range slices.Concat(mirrored.Keys, mirrored.Revoked) {
		if ours, found := find(all, k.ID); (!found || !ours.Public.Equal(k.Public)) && !lostNoKey() {
			return fmt.Errorf("it has the key %.100q", k.ID)
		}
	}
	for _, k := range mirrored.Revoked {
		if _, found := find(l.Keys, k.ID); found {
			return fmt.Errorf("it revokes the key %.100q", k.ID)
		}
	}
	// A replica whose clock is a little ahead has seen this key start already.
	if next, found := find(l.Keys, mirrored.Active); found && next.ValidFrom.After(l.at) && next.ValidFrom.Sub(l.at) < maxSkew {
		return errRaced
	}
	return nil
}

func find(keys []wire.Key, id string) (wire.Key, bool) {
	i := slices.IndexFunc(keys, func(k wire.Key) bool { return k.ID == id })
	if i < 0 {
		return wire.Key{}, false
	}
	return keys[i], true
}

// PublishedList returns a project's latest key list, for which nothing vouches.
func (p Place) PublishedList(ctx context.Context, project string) (wire.KeyList, error) {
	data, _, err := p.get(ctx, listPath(project))
	if err != nil {
		return wire.KeyList{}, err
	}
	return wire.ParseKeyList(data)
}
