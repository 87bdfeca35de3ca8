package ledger

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// Ledger is the ledger of one store, as one process knows it.
type Ledger struct {
	store    *store.Store
	keys     KeyReader
	seen     atomic.Pointer[seen]   // nil until the first reading
	appended atomic.Pointer[head]   // after this process's latest append, or nil
	damage   atomic.Pointer[damage] // nil unless the ledger is known to be damaged
	upkeep   upkeep
	lister   lister

	renamings atomic.Int64

	// Between them these leave one of SQLite's readers, and most of PostgreSQL's connections, to changes.
	// No kind of request queues behind another.
	anonymous, lookups, authenticated, receipts bound
}

// New returns the ledger of a store. It reads nothing, so it cannot fail or wait.
func New(s *store.Store, keys KeyReader) *Ledger {
	return &Ledger{
		store: s, keys: keys, upkeep: newUpkeep(), lister: lister{asking: make(bound, 1)},
		anonymous: make(bound, 2), lookups: make(bound, 1), authenticated: make(bound, 1), receipts: make(bound, 1),
	}
}

// seen is the largest committed tree that this process has seen, and the key that may vouch for it.
type seen struct {
	head head
	key  *checkpointKey
}

// damage is a failed check. Every transaction checks the head and the tree's edge; recheck, if set,
// repeats a check of something else.
type damage struct {
	error
	recheck func(*view) error
	name    string // of the ledger that recheck is about
}

func (d *damage) Unwrap() error { return d.error }

func (v *view) damaged(recheck func(*view) error, format string, args ...any) error {
	return &damage{broken(v.tx.Key, format, args...), recheck, v.head.name}
}

// Damage returns what stops appends and checkpoints at present, or nil.
func (l *Ledger) Damage() error {
	if found := l.damage.Load(); found != nil {
		return found
	}
	return nil
}

// Size is the number of entries in the largest tree that this process has seen.
func (l *Ledger) Size() (size int64) {
	if s := l.seen.Load(); s != nil {
		size = s.head.size
	}
	if h := l.appended.Load(); h != nil {
		size = max(size, h.size)
	}
	return size
}

// noteAppended remembers a head that this process has committed.
func (l *Ledger) noteAppended(h *head) {
	for own := *h; ; {
		before := l.appended.Load()
		if before != nil && before.sameKey(&own) && before.size >= own.size || l.appended.CompareAndSwap(before, &own) {
			break
		}
	}
	l.upkeep.grown(h.size)
}

// errOvertaken means that a transaction must begin again, since the tree or the position that it read is out of date.
var errOvertaken = errors.New("another transaction has overtaken this one")

// opening is a view whose rows have been asked for, with what this process knew before that.
type opening struct {
	ledger *Ledger
	tx     *store.Tx
	rows   []seal.Row[head]
	edge   edge

	seen     *seen
	appended *head
	damage   *damage
}

// askView begins every transaction on the ledger. With lock it takes the append lock.
func (l *Ledger) askView(tx *store.Tx, lock string) *opening {
	// These are loaded first, so that whatever the transaction reads is at least as new.
	o := &opening{ledger: l, tx: tx, seen: l.seen.Load(), appended: l.appended.Load(), damage: l.damage.Load()}
	heads.Ask(tx, &o.rows, `WHERE id = 1 `+lock)
	o.edge = askEdge(tx)
	return o
}

// open refuses a ledger that is damaged, or has not grown from what this process has seen and appended.
func (o *opening) open() (*view, error) {
	if err := o.tx.Flush(); err != nil {
		return nil, err
	}
	h, err := headIn(o.tx, o.rows)
	if errors.Is(err, errNoLedger) && (o.seen != nil || o.appended != nil) {
		err = broken(o.tx.Key, "the ledger is gone, and had %d entries", o.ledger.Size())
	}
	if err != nil {
		return nil, err
	}
	v, err := openView(o.tx, h, o.edge)
	if err == nil {
		err = o.followRepair(v)
	}
	for _, known := range remembered(o.seen, o.appended) {
		if err == nil {
			err = v.follows(known.name, string(known.salt), known.tree())
		}
	}
	if err == nil && o.damage != nil && o.damage.recheck != nil && o.damage.name == h.name {
		err = o.damage.recheck(v)
	}
	if err != nil {
		return nil, err
	}
	if o.damage != nil && o.ledger.damage.CompareAndSwap(o.damage, nil) {
		o.ledger.store.Log().Info("the ledger is whole again")
	}
	v.upkeep = &o.ledger.upkeep
	return v, nil
}

// follows refuses a ledger that has not grown from one that had a name, a salt and a tree.
func (v *view) follows(name, salt string, tree Tree) error {
	h := &v.head
	switch {
	case salt != string(h.salt):
		return broken(v.tx.Key, "the ledger %q was replaced by %q", name, h.name)
	case tree == h.tree():
		return nil
	case tree.N > h.size:
		return broken(v.tx.Key, "the ledger was cut back from %d entries to %d", tree.N, h.size)
	}
	extends, err := v.extends(tree)
	if err == nil && !extends {
		err = broken(v.tx.Key, "the ledger's first %d entries are not those that this process has seen", tree.N)
	}
	return err
}

// vouch makes an opened view's tree the one that this process has seen, and returns the key that may sign for it.
func (o *opening) vouch(v *view) (key *checkpointKey, err error) {
	h := &v.head
	switch {
	case o.seen == nil:
		key, err = newCheckpointKey(o.tx.Key, h.name, h.salt)
	case o.seen.head.tree() == h.tree():
		return o.seen.key, nil
	default:
		key = o.seen.key
	}
	if err == nil && !o.ledger.advance(o.seen, &seen{*h, key}) {
		err = errOvertaken
	}
	return key, err
}

// advance remembers a committed tree that extends the one seen before. It reports false if another has
// been remembered meanwhile, since nothing has compared those two.
func (l *Ledger) advance(before, now *seen) bool {
	if l.seen.CompareAndSwap(before, now) {
		return true
	}
	current := l.seen.Load()
	return current.head.tree() == now.head.tree() && current.head.sameKey(&now.head)
}

// transact runs a transaction that begins with askView, as often as it asks, and notes the damage that it finds.
func (l *Ledger) transact(ctx context.Context, run func() error) error {
	err := run()
	for errors.Is(err, errOvertaken) || errors.Is(err, errNoLedger) {
		if errors.Is(err, errNoLedger) {
			if err := l.store.Write(ctx, func(tx *store.Tx) error { return Create(tx, "") }); err != nil {
				return err
			}
		}
		err = run()
	}
	if acl.CodeOf(err) == acl.IntegrityFailure {
		l.noteDamage(err)
	}
	return err
}

func (l *Ledger) noteDamage(err error) {
	found, ok := errors.AsType[*damage](err)
	if !ok {
		found = &damage{error: err}
	}
	// A check that only recheck would repeat is not forgotten for one that every transaction makes.
	if known := l.damage.Load(); known != nil && known.recheck != nil && found.recheck == nil {
		return
	}
	if l.damage.Swap(found) == nil {
		l.store.Log().Error("the ledger is damaged; appends and checkpoints have stopped", "error", err)
	}
}

// read runs fn on the latest tree, in a view that has the key.
func (l *Ledger) read(ctx context.Context, fn func(*view) error) error {
	return l.transact(ctx, func() error {
		return l.store.Read(ctx, func(tx *store.Tx) error {
			o := l.askView(tx, "")
			v, err := o.open()
			if err != nil {
				return err
			}
			v.key, err = o.vouch(v)
			if err != nil {
				return err
			}
			return fn(v)
		})
	})
}

// bound is a semaphore that limits how many transactions of a kind run at once.
type bound chan struct{}

// boundWait is how long a request waits for its turn.
const boundWait = 2 * time.Second

var errBusy = acl.Refuse(acl.Busy, "too many requests are reading the ledger; retry shortly")

// readWithin is read for a request, which takes its turn with the others under a bound.
func (l *Ledger) readWithin(ctx context.Context, b bound, fn func(*view) error) error {
	return b.within(ctx, func() error { return l.read(ctx, fn) })
}

func (b bound) within(ctx context.Context, fn func() error) error {
	select {
	case b <- struct{}{}:
		defer func() { <-b }()
		return fn()
	case <-time.After(boundWait):
	case <-ctx.Done():
	}
	return errBusy
}
