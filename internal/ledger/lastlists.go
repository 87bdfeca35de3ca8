package ledger

import "context"

// LastLists returns, by project, the last key list that the ledger has recorded under its present name.
// It reads every bundle that holds more than signatures, so it is for a store that is known to be damaged.
func (l *Ledger) LastLists(ctx context.Context) (lists map[string]KeyList, err error) {
	err = l.reader(ctx)(func(v *view) error {
		last := map[string]Listed{}
		w := walk{from: v.head.namedAt, to: toEnd, of: typeKeys, settle: (*summary).hasOnlySignatures, visit: each(func(entry Listed) error {
			last[entry.Project] = entry
			return nil
		})}
		if err := w.run(v.itself); err != nil {
			return err
		}
		lists = map[string]KeyList{}
		for project, entry := range last {
			list := KeyList{Index: entry.Index, At: entry.Time()}
			var err error
			list.JSON, err = v.namedList(project, entry.SHA256)
			if err == nil && entry.Hidden != "" {
				list.Hidden, err = v.namedList(project, entry.Hidden)
			}
			if err != nil {
				return err
			}
			lists[project] = list
		}
		return nil
	})
	return lists, err
}

func (v *view) namedList(project, hash string) ([]byte, error) {
	held, err := heldList(v.tx, hash)
	if err != nil {
		return nil, err
	}
	if held == nil {
		return nil, v.tx.Key.Tampered("the last recorded key list of project %s is missing or altered", project)
	}
	return held.list, nil
}
