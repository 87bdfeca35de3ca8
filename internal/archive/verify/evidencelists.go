package verify

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/voidkeys/voidkeys/internal/archive/evidence"
	"github.com/voidkeys/voidkeys/internal/ledger/proof"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// listing is a key list in the evidence, with one of the entries that name it.
type listing struct {
	proved
	keys    *Keys
	revoked map[string]bool // by the key's id
	ledger  string          // the name under which the ledger's key vouches for the entry, or empty
}

func (l listing) vouched() bool { return l.ledger != "" }

// readLists refuses the file if any list is damaged or the latest is missing, since an older one may lack a revocation.
func (e *Evidence) readLists() error {
	for _, list := range e.file.Lists {
		if len(list.Receipts) == 0 {
			return errors.New("the evidence is damaged: a key list has no receipt")
		}
		for _, receipt := range list.Receipts {
			l, err := e.readListing([]byte(list.Text), receipt)
			if err != nil {
				return fmt.Errorf("the evidence has a key list that cannot be used: %w", err)
			}
			e.lists = append(e.lists, l)
		}
	}
	if len(e.lists) == 0 {
		return errors.New("the evidence has no key list, so it cannot say what is revoked")
	}
	slices.SortStableFunc(e.lists, func(a, b listing) int {
		return cmp.Or(b.entry.Time().Compare(a.entry.Time()), cmp.Compare(b.Index, a.Index))
	})
	e.current = e.lists[0]
	if e.trust.LedgerKey != nil {
		i := slices.IndexFunc(e.lists, listing.vouched)
		if i < 0 {
			return e.errUnsigned("the key list", e.current.proved)
		}
		e.current = e.lists[i]
	}
	return e.checkLatestList()
}

func (e *Evidence) readListing(text []byte, receipt evidence.Receipt) (l listing, err error) {
	entry, err := receipt.Prove()
	switch {
	case err != nil:
		return l, err
	case entry.Type != "keys" || entry.SHA256 != wire.Digest(text):
		return l, errors.New("it is not the list that its receipt records")
	case entry.Project != e.file.Project:
		return l, fmt.Errorf("it is for project %.80q, not %.80q", entry.Project, e.file.Project)
	case entry.Time().IsZero():
		return l, errors.New("its entry has no date")
	}
	if err := e.checkDates(entry.Time()); err != nil {
		return l, err
	}
	list, err := wire.ParseKeyList(text)
	if err != nil {
		return l, err
	}
	l = listing{proved: proved{receipt, entry}, revoked: map[string]bool{}, ledger: e.signed[receipt.Tree()]}
	for _, key := range list.Revoked {
		l.revoked[key.ID] = true
	}
	l.keys, err = SavedKeys(File{Content: text})
	if l.vouched() {
		l.keys.recordedAt = entry.Time()
	}
	return l, err
}

// checkLatestList passes if a list is proved in the largest tree that the file has of its last ledger, as it is whenever
// a file is made or brought up to date. A witness's checkpoint may be later, and is passed over.
func (e *Evidence) checkLatestList() error {
	if len(e.file.Ledgers) == 0 {
		return errors.New("the evidence is damaged: it names no ledger")
	}
	name := e.file.Ledgers[len(e.file.Ledgers)-1].Name
	var largest int64
	for tree, checkpoint := range e.checkpoints {
		signers := bytes.Count(checkpoint, []byte("\n— "))
		if proof.Origin(checkpoint) == name && signers == bytes.Count(checkpoint, []byte("\n— "+name+" ")) {
			largest = max(largest, tree.N)
		}
	}
	if !slices.ContainsFunc(e.lists, func(l listing) bool { return l.Size >= largest && e.isOf(name, l) }) {
		return errors.New("the evidence has lost its latest key list or that list's checkpoint, and an older list may lack a revocation; get another copy")
	}
	return nil
}

// isOf reports whether the file has a checkpoint of a list's tree under a ledger's name.
func (e *Evidence) isOf(name string, l listing) bool {
	return slices.ContainsFunc(e.file.CheckpointsOf(l.Tree()), func(checkpoint []byte) bool { return proof.Origin(checkpoint) == name })
}

// listsFor returns the lists that must all pass a key's signature: the current one, and the latest that revokes the key,
// since no revocation is ever undone. Anyone can add a later list, so the latest that is vouched for counts as well.
func (e *Evidence) listsFor(keyID string) []listing {
	lists := []listing{e.current}
	for _, mustBeVouched := range []bool{true, false} {
		i := slices.IndexFunc(e.lists, func(l listing) bool { return l.revoked[keyID] && (l.vouched() || !mustBeVouched) })
		if i >= 0 && !slices.ContainsFunc(lists, func(l listing) bool { return l.keys == e.lists[i].keys }) {
			lists = append(lists, e.lists[i])
		}
	}
	return lists
}

// Claims says what a file says of itself, for someone who has given nothing to trust.
func Claims(f *evidence.File) []string {
	lines := []string{fmt.Sprintf("claims: to hold %d signatures of project %s", f.Len(), f.Project)}
	for _, l := range f.Ledgers {
		lines = append(lines, "claims: to come from the ledger "+l.Name)
	}
	var latest string
	for _, list := range f.Lists {
		for _, receipt := range list.Receipts {
			if entry, err := receipt.Prove(); err == nil {
				latest = max(latest, stamp(entry.Time()))
			}
		}
	}
	if latest != "" {
		lines = append(lines, "claims: to know of revocations up to "+latest)
	}
	return append(lines, "proved: nothing, since anyone can write such a file")
}
