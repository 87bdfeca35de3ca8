package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/note"

	"github.com/voidkeys/voidkeys/internal/ledger/proof"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// Progress hears how far a step of long work has come. The total is 0 if it is not known.
type Progress func(step string, done, total int64)

// Tell does nothing if nobody listens.
func (p Progress) Tell(step string, done, total int64) {
	if p != nil {
		p(step, done, total)
	}
}

// importStep is how many bundles are appended at once.
const importStep = 16

// errOtherTree means that entries did not give the root that they should have.
var errOtherTree = errors.New("the mirror's entries do not give the checkpoint's root")

// copyFrom makes the ledger extend a tree, with the entries that it lacks from a source. They are checked only by the
// root that they give in the end, so after an error the transaction holds entries that must not be committed.
func copyFrom(tx *store.Tx, h *head, s *Source, tree Tree, progress Progress) error {
	for {
		v, err := openView(tx, *h, nil)
		if err != nil {
			return err
		}
		if h.size >= tree.N {
			extends, err := v.extends(tree)
			if err == nil && !extends {
				return errOtherTree
			}
			return err
		}
		var lines [][]byte
		first := h.size / tileWidth
		for number := first; number < min(first+importStep, bundleCount(tree.N)); number++ {
			more, err := s.bundle(number, tree.N)
			if err != nil {
				return err
			}
			lines = append(lines, more...)
		}
		leaves, err := parseLeaves(lines[h.size%tileWidth:])
		if err != nil {
			return fmt.Errorf("the mirror is damaged: %w", err)
		}
		if err := v.append(leaves); err != nil {
			return err
		}
		if err := copyLists(tx, s, leaves); err != nil {
			return err
		}
		*h = v.head
		progress.Tell("Entries copied", h.size, tree.N)
	}
}

// retireName puts the ledger's present name, if it has one, and then other names among its earlier ones.
// The ledger is left without a name.
func (h *head) retireName(storeKey *seal.Key, names []Identity) error {
	previous, err := h.earlierNames()
	if err != nil {
		return err
	}
	if h.name != "" {
		key, err := newCheckpointKey(storeKey, h.name, h.salt)
		if err != nil {
			return err
		}
		previous = append(previous, key.identity.withSalt(h.salt))
	}
	for _, name := range names {
		i := slices.IndexFunc(previous, name.sameName)
		switch {
		case i < 0:
			previous = append(previous, name)
		case previous[i].Key == name.Key: // it may have signed over since the backup
			previous[i].Handover = cmp.Or(previous[i].Handover, name.Handover)
		}
	}
	text, err := json.Marshal(previous)
	h.name, h.previous = "", string(text)
	return err
}

// Adoption is the ledger of a store that is lost, for a new store to take over.
type Adoption struct {
	Source *Source
	// Key is either of the old ledger's verifier keys, which must have signed the source's checkpoint unless Saved is set.
	Key string
	// Saved is a tree that was kept out of a thief's reach. Later entries are dropped.
	Saved    *Tree
	Progress Progress
}

// Check refuses an adoption that nothing vouches for, and reads no entry.
func (a *Adoption) Check() error {
	_, err := a.tree()
	return err
}

func (a *Adoption) tree() (Tree, error) {
	key, err := proof.ParseKey(a.Key)
	switch {
	case err != nil && (a.Key != "" || a.Saved == nil):
		return Tree{}, fmt.Errorf("--ledger-key: %w", err)
	case a.Saved != nil:
		return *a.Saved, nil
	case a.Source.noTree != nil:
		return Tree{}, a.Source.noTree
	}
	if key.CheckCheckpoint(a.Source.checkpoint) != nil {
		return Tree{}, errors.New("the mirror's checkpoint is not signed by --ledger-key; give the key that the ledger had when it wrote this mirror")
	}
	return a.Source.tree, nil
}

// names returns those that the old ledger has had. Only the key in Key is more than the mirror's own word,
// so no other post-quantum key is among them.
func (a *Adoption) names() (names []Identity) {
	last := Identity{Key: a.Source.label.Key}
	pinned, err := proof.ParseKey(a.Key)
	if err == nil && !pinned.PostQuantum() {
		last.Key = pinned.String()
	}
	for _, claimed := range append(slices.Clone(a.Source.label.Previous), last) {
		if verifier, err := note.NewVerifier(claimed.Key); err == nil {
			names = slices.DeleteFunc(names, Identity{Name: verifier.Name()}.sameName)
			names = append(names, Identity{Name: verifier.Name(), Key: claimed.Key})
		}
	}
	if err != nil || !pinned.PostQuantum() {
		return names
	}
	vouched := Identity{Name: pinned.Name()}
	if i := slices.IndexFunc(names, vouched.sameName); i >= 0 {
		vouched = names[i]
	}
	vouched.PQKey = pinned.String()
	names = append(slices.DeleteFunc(names, vouched.sameName), vouched)
	return names
}

// Adopt gives a new store the entries of another's ledger, under a new name and key. An empty name has one made up.
func Adopt(tx *store.Tx, name string, a *Adoption) (Info, error) {
	tree, err := a.tree()
	if err != nil {
		return Info{}, err
	}
	h := newHead()
	err = copyFrom(tx, &h, a.Source, tree, a.Progress)
	if errors.Is(err, errOtherTree) {
		err = fmt.Errorf("%w, so they were damaged or rewritten; give an earlier export, or an earlier --checkpoint", err)
	}
	if err != nil {
		return Info{}, err
	}
	if err := h.retireName(tx.Key, a.names()); err != nil {
		return Info{}, err
	}
	h.auditSeq = 0 // the new store has a chain of its own
	return h.saveAs(tx, name, a.Progress)
}

// saveAs saves the ledger under a name and a key that it has never had, and indexes it.
func (h *head) saveAs(tx *store.Tx, name string, progress Progress) (Info, error) {
	if err := h.rename(tx.Key, name); err != nil {
		return Info{}, err
	}
	label, err := h.label(tx.Key)
	if err != nil {
		return Info{}, err
	}
	if err := heads.Save(tx, h); err != nil {
		return Info{}, err
	}
	return newInfo(label.Identity, label.Previous, h.size), indexAll(tx, *h, progress)
}
