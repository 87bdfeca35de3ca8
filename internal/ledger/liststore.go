package ledger

import (
	"cmp"
	"database/sql"
	"errors"
	"io/fs"
	"slices"

	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// heldList returns the key list that has a hash, or nil if the store lacks it or it is damaged.
func heldList(tx *store.Tx, hash string) (*listFile, error) {
	f, err := unpackList(hash, func(hash string) ([]byte, error) {
		var body []byte
		err := tx.Each(func(rows *sql.Rows) error { return rows.Scan(&body) }, `SELECT body FROM key_lists WHERE sha256 = $1`, hash)
		if err == nil && body == nil {
			return nil, fs.ErrNotExist
		}
		return body, err
	})
	if errors.Is(err, errNoList) {
		return nil, nil
	}
	return f, err
}

// holdList stores a key list, unless it is nil or the store has it. last is the hash of the project's last, or "".
func holdList(tx *store.Tx, list []byte, last string) error {
	if list == nil {
		return nil
	}
	if held, err := heldList(tx, wire.Digest(list)); held != nil || err != nil {
		return err
	}
	earlier, err := heldList(tx, last)
	if err != nil {
		return err
	}
	return packList(list, earlier).save(tx)
}

func (f *listFile) save(tx *store.Tx) error {
	_, err := tx.Exec(`INSERT INTO key_lists (sha256, body) VALUES ($1, $2) ON CONFLICT (sha256) DO UPDATE SET body = excluded.body`, f.sha256, f.body)
	return err
}

func (e Entry) lists() []string {
	if e.Type != typeKeys {
		return nil
	}
	return []string{e.SHA256, cmp.Or(e.Hidden, e.SHA256)}
}

// namedLists returns, once each, the hashes of the key lists and the hidden withdrawals that some entries name.
func namedLists[E interface{ lists() []string }](entries []E) (hashes []string) {
	for _, e := range entries {
		hashes = append(hashes, e.lists()...)
	}
	slices.Sort(hashes)
	return slices.Compact(hashes)
}

// listFiles returns the files of the key lists that the entries from one index up to another name. It leaves out a list
// that the store has lost, which would otherwise hold up a mirror for good.
func (v *view) listFiles(from, to int64) (files []File, err error) {
	entries, err := v.entries(typeKeys, from, to)
	if err != nil {
		return nil, err
	}
	added := map[string]bool{}
	for _, hash := range namedLists(entries) {
		held, err := heldList(v.tx, hash)
		if err != nil {
			return nil, err
		}
		for _, file := range held.files() {
			if !added[file.Path] {
				files, added[file.Path] = append(files, file), true
			}
		}
	}
	return files, nil
}

// copyLists stores the key lists that some of a source's entries name. One that the source has lost is no reason to
// lose the entries too.
func copyLists(tx *store.Tx, s *Source, leaves []leaf) error {
	for _, hash := range namedLists(leaves) {
		if err := copyList(tx, s, hash); err != nil && !errors.Is(err, errNoList) {
			return err
		}
	}
	// These entries are later than those that the listings know of, so every project is due another.
	_, err := tx.Exec(`DELETE FROM ledger_listings`)
	return err
}

func copyList(tx *store.Tx, s *Source, hash string) error {
	if held, err := heldList(tx, hash); held != nil || err != nil {
		return err
	}
	f, err := s.listFile(hash)
	if err != nil {
		return err
	}
	return f.saveWithBase(tx)
}

func (f *listFile) saveWithBase(tx *store.Tx) error {
	if f.base != nil {
		if err := f.base.save(tx); err != nil {
			return err
		}
	}
	return f.save(tx)
}

// KeyListDamage returns an error for each project whose last recorded key list the store has lost.
// The project's next entry puts that right.
func KeyListDamage(tx *store.Tx) (found []error, err error) {
	hashes, err := db.Strings(tx, `SELECT sha256 FROM ledger_listings UNION SELECT hidden FROM ledger_listings WHERE hidden <> ''`)
	if err != nil {
		return nil, err
	}
	for _, hash := range hashes {
		held, err := heldList(tx, hash)
		if err != nil {
			return nil, err
		}
		if held == nil {
			found = append(found, broken(tx.Key, "row %.64q of table key_lists is missing or altered", hash))
		}
	}
	return found, nil
}
