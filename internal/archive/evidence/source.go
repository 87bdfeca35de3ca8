package evidence

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ledger/proof"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// source is a server or a mirror. What it gives is checked to fit together, so that a fault shows on the day
// and not in twenty years. That is no reason to trust it.
type source interface {
	// latest returns the ledger as it is now, with the project's last key list proved in that tree.
	latest(ctx context.Context) (view, error)
	// receipts returns a c2sp.org/tlog-proof text for each signature, or "" if it has no entry among the
	// tree's. It is that of an entry that stands, if there is one.
	receipts(ctx context.Context, signatures []receiver.Signature, tree wire.KeptTree) ([]string, error)
}

// view is a ledger at one moment.
type view struct {
	info        ledger.Info
	checkpoint  []byte
	tree        ledger.Tree
	listText    string
	listReceipt Receipt

	// These are set by check.
	key  proof.Key // the strongest that the ledger has
	list datedList
}

func (v *view) check(project string) (err error) {
	for _, text := range []string{v.info.Key, v.info.PQKey} {
		if text == "" && v.info.Key != "" {
			continue // A mirror of an earlier release has no post-quantum key.
		}
		v.key, err = proof.ParseKey(text)
		if err != nil || v.key.CheckCheckpoint(v.checkpoint) != nil {
			return errors.New("the ledger's checkpoint is not signed by the keys that it shows; if it is being restored, try again afterwards")
		}
	}
	if v.listReceipt.Tree() != v.tree {
		return errors.New("the key list's receipt is not for the ledger's checkpoint; try again")
	}
	v.list, err = proveList(project, v.listText, v.listReceipt)
	return err
}

// ledgers returns the ledger's names, oldest first.
func (v *view) ledgers() (names []Ledger) {
	for _, id := range slices.Concat(v.info.Previous, []ledger.Identity{v.info.Identity}) {
		names = append(names, Ledger{Name: id.Name, Key: id.Key, PQKey: id.PQKey, Handover: id.Handover})
	}
	return names
}

// datedList is a key list with the entry that names it.
type datedList struct {
	wire.KeyList
	entry ledger.Entry
	index int64
}

func proveList(project, text string, r Receipt) (l datedList, err error) {
	l.index = r.Index
	l.entry, err = r.Prove()
	if err != nil {
		return l, fmt.Errorf("the key list is not proved: %w", err)
	}
	if l.entry.Type != "keys" || l.entry.Project != project || l.entry.SHA256 != wire.Digest([]byte(text)) {
		return l, errors.New("the key list is not the one that its entry names")
	}
	l.KeyList, err = wire.ParseKeyList([]byte(text))
	return l, err
}

func (l datedList) before(other datedList) bool {
	if l.entry.At != other.entry.At {
		return l.entry.At < other.entry.At
	}
	return l.index < other.index
}

func (l datedList) all() []wire.Key { return slices.Concat(l.Keys, l.Revoked) }

func (l datedList) find(keyID string) (wire.Key, bool) {
	for _, keys := range [][]wire.Key{l.Keys, l.Revoked} {
		if i := slices.IndexFunc(keys, func(k wire.Key) bool { return k.ID == keyID }); i >= 0 {
			return keys[i], true
		}
	}
	return wire.Key{}, false
}

// lastList returns the file's latest list, or a zero one. It refuses a damaged list, as a verifier would whatever was added.
func (f *File) lastList() (last datedList, err error) {
	for _, list := range f.Lists {
		for _, r := range list.Receipts {
			l, err := proveList(f.Project, list.Text, r)
			if err != nil {
				return last, fmt.Errorf("the evidence is damaged: %w", err)
			}
			if last.before(l) {
				last = l
			}
		}
	}
	return last, nil
}

// checkFollows refuses a list that would take the place of one that knows more.
func (l datedList) checkFollows(held datedList) error {
	if held.entry.SHA256 == "" || held.entry.SHA256 == l.entry.SHA256 {
		return nil
	}
	isListed := func(k wire.Key) bool {
		same, found := l.find(k.ID)
		return found && same.Public.Equal(k.Public)
	}
	if !slices.ContainsFunc(held.all(), isListed) {
		return errors.New("the key list has none of the keys in the file, so it is another signer's; give that signer its own file")
	}
	if l.before(held) {
		return fmt.Errorf("the key list is of %s, and the file has a later one, of %s; ask the server, or a later mirror", l.entry.At, held.entry.At)
	}
	for _, k := range held.Revoked {
		if now, found := l.find(k.ID); found && now.RevokedAt.IsZero() {
			return fmt.Errorf("the key list trusts %q, which the file knows to be revoked; tell the signer that a revocation was lost", k.ID)
		}
	}
	return nil
}
