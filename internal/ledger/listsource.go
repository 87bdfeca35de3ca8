package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"time"
)

// KeyList is a project's key list, as an entry names it.
type KeyList struct {
	JSON   []byte // exactly as it was hashed
	Hidden []byte // what is withdrawn that the list does not show, or nil
	Index  int64  // of the entry
	At     time.Time
}

// Checkpoint returns the mirror's checkpoint and its tree. Its signature has not been checked.
func (s *Source) Checkpoint() ([]byte, Tree, error) { return s.checkpoint, s.tree, s.noTree }

// KeyLists returns each project's last key list within a tree that the caller trusts. A project with no "keys" entry
// there is left out. If the mirror has lost a last list it fails, and never gives an older one.
func (s *Source) KeyLists(tree Tree) (map[string]KeyList, error) {
	last, err := s.lastListings(tree)
	if err != nil {
		return nil, err
	}
	lists := make(map[string]KeyList, len(last.of))
	for project := range last.of {
		lists[project], err = s.keyList(last, project)
		if err != nil {
			return nil, err
		}
	}
	return lists, nil
}

// KeyList is KeyLists for one project, which the loss of another's list does not concern.
func (s *Source) KeyList(tree Tree, project string) (list KeyList, found bool, err error) {
	last, err := s.lastListings(tree)
	if _, found := last.of[project]; err != nil || !found && last.lostBelow == 0 {
		return KeyList{}, false, err
	}
	list, err = s.keyList(last, project)
	return list, true, err
}

func (s *Source) keyList(last lastEntries, project string) (KeyList, error) {
	entry := last.of[project]
	if entry.index < last.lostBelow {
		return KeyList{}, fmt.Errorf("the ledger has lost entry %d, which may have named the last key list of project %q; "+
			`use a mirror from after the repair and "voidkeys resume"`, last.lostBelow-1, project)
	}
	hidden := new(listFile)
	f, err := s.listFile(entry.SHA256)
	if err == nil && entry.Hidden != "" {
		hidden, err = s.listFile(entry.Hidden)
	}
	if err != nil {
		return KeyList{}, fmt.Errorf("the mirror cannot give the last key list of project %q (%w), and an older one may lack a revocation; "+
			`use another copy, or mend this one with "voidkeys ledger export"`, entry.Project, err)
	}
	return KeyList{f.list, hidden.list, entry.index, entry.Time()}, nil
}

func (s *Source) listFile(hash string) (*listFile, error) {
	return unpackList(hash, func(hash string) ([]byte, error) {
		body, err := s.fetch(listPath(hash, ".json"))
		if errors.Is(err, fs.ErrNotExist) {
			return s.fetch(listPath(hash, ".patch"))
		}
		return body, err
	})
}

// lastEntries is what a tree says of key lists.
type lastEntries struct {
	of        map[string]placed // each project's last "keys" entry
	lostBelow int64             // the index after the last entry that a repair could not recover, or 0
}

// lastListings hashes every entry, since a proof of one would not show that there is no later one.
func (s *Source) lastListings(tree Tree) (last lastEntries, err error) {
	last.of = map[string]placed{}
	err = s.bundles(tree.N).scan(tree, func(index int64, line []byte) error {
		if hasType(line, typeLost) {
			last.lostBelow = index + 1
		}
		if !hasType(line, typeKeys) {
			return nil
		}
		entry, err := parseLeaf(line)
		last.of[entry.Project] = placed{leaf{Entry: entry.Entry}, index}
		return err
	})
	return last, err
}
