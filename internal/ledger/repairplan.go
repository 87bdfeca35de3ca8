package ledger

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/wire/times"
)

// RepairOptions is what a repair knows besides the ledger's own rows.
type RepairOptions struct {
	Mirror *Source // may be nil
	Kept   []Tree  // the trees that revoked keys keep, which prove entries if the head cannot
	// LostSince, unless it is zero, is the operator's word that writes from then on may be gone, although nothing shows it.
	LostSince time.Time
	Progress  Progress
}

// Findings is what is wrong with a ledger, and what a repair makes of it.
type Findings struct {
	Damage  error // the first that was found; nil if the entries, the hashes and the head are whole
	Renames bool  // entries are gone for good, or may be
	Rewound bool  // the database has lost its last writes, or may have, and so changes too
	Forked  bool  // the ledger had grown in two ways from the index Cut on

	Name      string // as it is before the repair; empty if that is lost
	Size, Cut int64
	Mended    int64 // bundles that are written again
	Moved     int64 // signatures that are appended again
	Lost      int64 // entries that are known to be gone
	// With Renames, whatever is gone was recorded between these times.
	LostFrom, LostUntil time.Time

	// Stored key lists that were damaged or missing.
	ListsMended, ListsLost int
}

// Repair is the plan for mending a ledger.
type Repair struct {
	Findings
	ledger *Ledger
	opts   RepairOptions
	evidence
	remains *remains
	weave   *weave // nil unless there is Damage

	lists  map[string]bool // the hash of each key list that an entry names
	unheld map[string]*listFile
	relist bool // a project's last key list is lost
	staged bool
}

// Needed reports whether a repair would change anything.
func (r *Repair) Needed() bool { return r.Damage != nil || r.ListsMended > 0 || r.relist }

// PlanRepair works out how to mend the ledger. It only reads, in short transactions.
func (l *Ledger) PlanRepair(ctx context.Context, opts RepairOptions) (_ *Repair, err error) {
	r := &Repair{ledger: l, opts: opts, lists: map[string]bool{}}
	r.remains = &remains{ctx: ctx, store: l.store, derived: map[derivation]guess{}}
	r.evidence, err = store.Get(ctx, l.store, readEvidence)
	if err != nil {
		return nil, err
	}
	if err := r.openMirror(l.store.Key(), opts.Mirror); err != nil {
		return nil, err
	}
	if opts.Mirror != nil {
		r.remains.useMirror(*opts.Mirror)
	}
	if err := r.findDamage(ctx); acl.CodeOf(err) == acl.IntegrityFailure {
		r.Damage = err
	} else if err != nil {
		return nil, err
	}
	if r.Damage == nil && !opts.LostSince.IsZero() {
		r.Damage = errors.New("the database is said to have lost its last writes")
	}
	if r.Damage != nil {
		if err := r.planEntries(); err != nil {
			return nil, err
		}
	}
	return r, r.planLists(ctx)
}

// findDamage is Verify that changes nothing, and holds the ledger to all the evidence.
func (r *Repair) findDamage(ctx context.Context) error {
	read := func(fn func(*view) error) error {
		return r.ledger.store.Read(ctx, func(tx *store.Tx) error {
			err := Uncommitted{tx}.read(func(v *view) error {
				r.Name, r.Size = v.head.name, v.head.size
				return fn(v)
			})
			if errors.Is(err, errNoLedger) && len(r.outside()) > 0 {
				return broken(tx.Key, "the ledger is gone")
			}
			return err
		})
	}
	err := read(r.check)
	for from := int64(0); from < r.Size && err == nil; from += verifyStep * tileWidth {
		r.opts.Progress.Tell("Entries checked", from, r.Size)
		err = read(func(v *view) error {
			entries, err := v.entries(typeKeys, from, min(from+verifyStep*tileWidth, v.head.size))
			r.noteLists(namedLists(entries))
			return err
		})
	}
	if err == nil {
		err = read((*view).checkRest)
	}
	if errors.Is(err, errNoLedger) {
		return nil
	}
	return err
}

func (r *Repair) planEntries() error {
	r.mendHead(r.ledger.store.Key(), r.remains)
	var own *branch
	if r.own != nil {
		own = r.remains.prove(r.own.tree())
	}
	r.weave = &weave{remains: r.remains, branches: r.branches(own), misplaced: map[tlog.Hash][]byte{}}
	ahead := r.ahead(own)
	r.weave.watch = r.watchFor(ahead)
	err := r.runWeave(func(woven) error { return nil })
	if err == nil && len(r.weave.misplaced) > 0 {
		r.remains.search(r.weave.misplaced)
		err = r.runWeave(func(woven) error { return nil })
	}
	if err != nil {
		return err
	}
	r.conclude(own, len(ahead) > 0)
	return r.remains.err
}

// branches puts the mirror's first, so that the mirror can go on from where it is.
func (r *Repair) branches(own *branch) (branches []*branch) {
	add := func(b *branch) {
		if b != nil {
			branches = append(branches, b)
		}
	}
	if r.mirrorIsCurrent() {
		add(r.remains.prove(r.mirrored.tree()))
	}
	add(own)
	for _, h := range r.sightings {
		add(r.remains.prove(h.tree()))
	}
	if own != nil {
		return branches
	}
	// These may be of a ledger that an earlier repair or restore has left behind, so they are a last resort.
	trees := slices.Clone(r.opts.Kept)
	if r.indexed != nil {
		trees = append(trees, *r.indexed)
	}
	if r.mirrored != nil {
		trees = append(trees, r.mirrored.tree())
	}
	slices.SortFunc(trees, func(a, b Tree) int { return cmp.Compare(b.N, a.N) })
	for _, tree := range trees {
		if !slices.ContainsFunc(branches, func(b *branch) bool { return b.N >= tree.N }) {
			add(r.remains.prove(tree))
		}
	}
	return branches
}

// ahead returns the heads which show that the database has gone back.
func (r *Repair) ahead(own *branch) []*head {
	return slices.DeleteFunc(slices.Clone(r.outside()), func(h *head) bool {
		switch {
		case r.own == nil:
			return h.sameKey(r.named())
		case !h.sameKey(r.own) || h.size > r.own.size:
			return false
		case own == nil:
			return true
		}
		extends, known := own.extends(h.tree())
		return extends || !known
	})
}

// watchFor returns a function that hears of each entry which keeps its place. It notes the key lists, and the time
// of the last entry from before the database went back.
func (r *Repair) watchFor(ahead []*head) func(int64, leaf) {
	return func(index int64, l leaf) {
		r.noteLists(l.lists())
		later := func(h *head) bool { return index >= h.size || h != r.mirrored && l.At > formatTime(h.lastAt) }
		if !slices.ContainsFunc(ahead, later) {
			r.weave.soundAt = l.At
		}
	}
}

func (r *Repair) runWeave(mend func(woven) error) error {
	w := r.weave
	*w = weave{remains: w.remains, branches: w.branches, misplaced: w.misplaced, watch: w.watch, mend: mend}
	var namedAt int64
	if h := r.named(); h != nil {
		namedAt = h.namedAt
	}
	return w.run(namedAt, r.opts.Progress)
}

func (r *Repair) conclude(own *branch, behind bool) {
	w, tree := r.weave, r.weave.root
	r.Size, r.Cut, r.Forked, r.Mended, r.Moved, r.Lost = tree.N, w.cut, w.forked, w.mended, w.moved, w.lost
	if h := r.named(); h != nil {
		r.Name = h.name
	}
	endUnknown := r.own == nil && (r.named() == nil || !r.endsAt(tree) || r.remains.storedEnd() > tree.N)
	endLost := r.own != nil && own == nil
	if r.own != nil {
		r.Lost += max(r.own.size-tree.N, 0)
	}
	r.Rewound = behind || endUnknown || w.forked || r.lastAuditEntry() > r.auditSeq || !r.opts.LostSince.IsZero()
	r.Renames = r.Rewound || endLost || w.cut < tree.N
	if !r.Renames {
		return
	}
	r.LostFrom, r.LostUntil = Entry{At: cmp.Or(w.soundAt, w.lastAt)}.Time(), r.ledger.store.Now()
	if w.lost > 0 {
		r.LostFrom = times.Earlier(r.LostFrom, Entry{At: w.lostAfter}.Time())
	}
	r.LostFrom = times.Earlier(r.LostFrom, r.opts.LostSince)
	if !r.Rewound && !endLost && w.lostBefore != "" {
		r.LostUntil = Entry{At: w.lostBefore}.Time()
	}
}

// lastAuditEntry returns the number of the last audit record that has an entry under the present name.
func (r *Repair) lastAuditEntry() int64 {
	if r.own != nil {
		return r.own.auditSeq
	}
	return r.weave.auditSeq
}

// MirrorTree returns the tree that the store signed for the mirror, unless there is none under a name that counts.
func (r *Repair) MirrorTree() (tree Tree, current bool) {
	if !r.mirrorIsCurrent() {
		return tree, false
	}
	return r.mirrored.tree(), true
}

// Extends reports whether the repaired ledger begins with a tree.
func (r *Repair) Extends(tree Tree) (bool, error) {
	if r.weave == nil {
		return store.Get(r.remains.ctx, r.ledger.store, func(tx *store.Tx) (bool, error) { return Extends(tx, tree) })
	}
	b := &branch{Tree: r.weave.root, remains: r.remains, tiles: maps.Clone(r.weave.tree.tiles)}
	for _, last := range r.weave.last {
		b.tiles[tileID{0, last.number}] = last.tile
	}
	extends, _ := b.extends(tree)
	return extends, r.remains.err
}
