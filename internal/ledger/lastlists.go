package ledger

import "context"

// LastLists returns, by project, the last key list that the ledger has recorded under its present name.
// It reads every bundle that holds more than signatures, so it is for a store that is known to be damaged.
func (l *Ledger) LastLists(ctx context.Context) (lists map[string][]byte, err error) {
	err = l.read(ctx, func(v *view, _ *checkpointKey) error {
		hashes, err := v.lastListHashes()
		if err != nil {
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

func (v *view) lastListHashes() (map[string]string, error) {
	from, to := v.head.namedAt, v.head.size
	if from >= to {
		return nil, nil
	}
	bundles, err := v.summaries(ofSigners, from/tileWidth, bundleCount(to))
	if err != nil {
		return nil, err
	}
	hashes, anySignature := map[string]string{}, selector{}.term()
	for _, s := range bundles {
		if s.count(anySignature) == tileWidth {
			continue
		}
		entries, err := v.keysEntries(max(from, s.number*tileWidth), min(to, (s.number+1)*tileWidth))
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			hashes[entry.Project] = entry.SHA256
		}
	}
	return hashes, nil
}
