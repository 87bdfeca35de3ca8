package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/voidkeys/voidkeys/internal/store"
)

// catchUp adds to a ledger from a backup what a mirror of it has, as far as that is whole.
func (r *Restored) catchUp(tx *store.Tx, h *head, opts RestoreOptions) error {
	s, outage := opts.Mirror.watched()
	tree, signer, salt, damage := s.ownTree(tx, h.salt)
	if damage != nil {
		r.Damage = errors.Join(r.Damage, damage)
		return *outage
	}
	r.MirrorTree = &tree
	if err := r.settleFork(tx, h, s, tree, signer, opts.AcceptLoss); err != nil {
		return err
	}
	before := h.size
	damage, err := copyWhole(tx, h, s, tree, opts.Progress)
	if err != nil {
		return err
	}
	if damage != nil && *outage != nil {
		return *outage
	}
	if h.size >= r.saved || r.Replaced {
		r.Damage = nil
	}
	r.Damage, r.Mirrored = errors.Join(r.Damage, damage), h.size-before
	if err := r.noteEntries(tx, *h, before); err != nil {
		return err
	}
	// The mirror may be of a name that the ledger took after the backup.
	names := []Identity{signer.withSalt(salt)}
	if s.label.Key == signer.Key && s.label.Authentic(tx.Key) {
		names = append(slices.Clone(s.label.Previous), signer.withSalt(salt))
	}
	return h.retireName(tx.Key, names)
}

// watched returns a source that notes a file that could not be read. That is no damage, and no flag gives its entries up.
func (s *Source) watched() (_ *Source, outage *error) {
	watched, outage := *s, new(error)
	note := func(err error) {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			*outage = fmt.Errorf("cannot read the mirror; try again when it answers: %w", err)
		}
	}
	note(errors.Unwrap(s.noTree))
	watched.fetch = func(path string) ([]byte, error) {
		data, err := s.fetch(path)
		note(err)
		return data, err
	}
	return &watched, outage
}

// ownTree returns the tree of a checkpoint that this store signed. The backup's salt stands in for a label that is damaged.
func (s *Source) ownTree(tx *store.Tx, backupSalt []byte) (_ Tree, signer Identity, salt []byte, _ error) {
	if s.noTree != nil {
		return Tree{}, Identity{}, nil, errors.New("the mirror's checkpoint is missing or damaged")
	}
	tree, signer, salt, err := openOwn(tx.Key, s.checkpoint, s.label.Salt, backupSalt)
	if err != nil {
		err = fmt.Errorf("the mirror's checkpoint was not signed by this store, or it or %s is damaged", LabelFile)
	}
	return tree, signer, salt, err
}

// settleFork empties the backup's ledger if it is shown to have gone another way than the mirror's, and the operator allows it.
func (r *Restored) settleFork(tx *store.Tx, h *head, s *Source, tree Tree, signer Identity, allowed bool) error {
	shared, proved := s.provedPrefix(tree, min(h.size, tree.N))
	if !proved || shared.N == 0 {
		return nil
	}
	if ours, err := extends(viewsOf(tx, *h), shared); ours || err != nil {
		return err
	}
	previous, err := h.earlierNames()
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(previous, signer.sameName):
		return fmt.Errorf("the mirror is of %q, which this store had left behind before the backup; give --ledger its latest mirror", signer.Name)
	case !allowed:
		return errors.New("the ledger in the backup and the mirror have different entries, so one was made after a rollback; " +
			"use an earlier backup, or add --accept-ledger-loss to take the mirror's entries in place of the backup's")
	}
	r.Replaced = true
	*h, err = rebuild(tx, *h, 0)
	return err
}

// provedPrefix returns the start of a tree, if the mirror's hashes prove it.
func (s *Source) provedPrefix(tree Tree, size int64) (_ Tree, proved bool) {
	if size == tree.N {
		return tree, true
	}
	hashes := s.hashes(tree.N)
	root, rootErr := tlog.TreeHash(size, hashes)
	proof, err := tlog.ProveTree(tree.N, size, hashes)
	return Tree{N: size, Hash: root}, cmp.Or(rootErr, err) == nil && tlog.CheckTree(proof, tree.N, tree.Hash, size, root) == nil
}

// copyWhole is copyFrom for a mirror that may be damaged. It then copies the entries that can be proved, and says why there are no more.
func copyWhole(tx *store.Tx, h *head, s *Source, tree Tree, progress Progress) (damage, err error) {
	before := h.size
	attempt := func(goal Tree) (failure, err error) {
		if failure = copyFrom(tx, h, s, goal, progress); failure != nil {
			*h, err = rebuild(tx, *h, before)
		}
		return failure, err
	}
	failure, err := attempt(tree)
	if failure == nil || err != nil {
		return nil, errors.Join(failure, err)
	}
	if whole, proved := s.provedPrefix(tree, s.wholeUntil(before, tree.N)); proved {
		_, err = attempt(whole)
	}
	if h.size == tree.N && h.tree() == tree {
		return nil, err // a file that could not be read at first
	}
	return fmt.Errorf("only %d of the mirror's %d entries can be proved: %w", h.size, tree.N, failure), err
}

// wholeUntil returns the index of the first entry, from one on, that is missing or differs from its hash.
func (s *Source) wholeUntil(from, size int64) int64 {
	for from < size {
		lines, err := s.bundle(from/tileWidth, size)
		if err != nil {
			return from
		}
		hashes := s.hashes(size)
		for _, line := range lines[from%tileWidth:] {
			stored, err := hashes.ReadHashes([]int64{tlog.StoredHashIndex(0, from)})
			if err != nil || stored[0] != tlog.RecordHash(line) {
				return from
			}
			from++
		}
	}
	return from
}

// noteEntries notes what the entries from an index on tell of the store.
func (r *Restored) noteEntries(tx *store.Tx, h head, from int64) error {
	lastRecord, err := store.LastAuditSeq(tx)
	if err != nil {
		return err
	}
	w := walk{from: from, to: toEnd, visit: each(func(e Listed) error {
		r.noteEntry(e.Index, e.Entry, lastRecord)
		return nil
	})}
	return w.run(viewsOf(tx, h))
}

func (r *Restored) noteEntry(index int64, e Entry, lastRecord int64) {
	switch {
	case e.Type != typeAudit:
		if !slices.Contains(r.Projects, e.Project) {
			r.Projects = append(r.Projects, e.Project)
		}
	case e.Seq <= lastRecord:
		r.Ahead = nil // any before it were of a chain that an earlier restore left behind
	case r.Ahead == nil:
		r.Ahead = &Ahead{index, e, e}
	default:
		r.Ahead.Last = e
	}
}
