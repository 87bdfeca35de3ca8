package ledger

import "context"

// LastLists returns, by project, the last key list that the ledger has recorded under its present name.
// It reads every bundle that holds more than signatures, so it is for a store that is known to be damaged.
func (l *Ledger) LastLists(ctx context.Context) (lists map[string][]byte, err error) {
	err = l.reader(ctx)(func(v *view) error {
		hashes := map[string]string{}
		w := walk{from: v.head.namedAt, to: toEnd, of: typeKeys, settle: (*summary).hasOnlySignatures, visit: each(func(entry Listed) error {
			hashes[entry.Project] = entry.SHA256
			return nil
		})}
		if err := w.run(v.itself); err != nil {
			return err
		}
		lists = map[string][]byte{}
		for project, hash := range hashes {
			held, err := heldList(v.tx, hash)
			if err != nil {
				return err
			}
			if held == nil {
				return v.tx.Key.Tampered("the last recorded key list of project %s is missing or altered", project)
			}
			lists[project] = held.list
		}
		return nil
	})
	return lists, err
}
