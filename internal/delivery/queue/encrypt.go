package queue

import (
	"context"
	"database/sql"

	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// Formats 1 and 2 held events and replies in plain. Such rows can be read and sent as they are, so they are
// encrypted a few at a time while the store is in use. The table encryption_due says how far that has come.

// encryptors each encrypt some of a table's rows after an id, and return the last that they looked at, or "" at the end.
var encryptors = map[string]func(tx *store.Tx, after string) (last string, err error){
	"events":     encryptEvents,
	"deliveries": encryptReplies,
}

// RequireEncryption has EncryptOlder go through every row again. It is for a store that a backup was loaded into.
func RequireEncryption(tx *store.Tx) error {
	for table := range encryptors {
		_, err := tx.Exec(`INSERT INTO encryption_due (name, done_to) VALUES ($1, '') ON CONFLICT (name) DO UPDATE SET done_to = ''`, table)
		if err != nil {
			return err
		}
	}
	return nil
}

// EncryptOlder encrypts what is still in plain, but for damaged rows. If it is interrupted, the next call goes on from there.
func EncryptOlder(ctx context.Context, s *store.Store) error {
	for {
		table, err := db.Value[string](s.DB().Direct(ctx), `SELECT name FROM encryption_due WHERE name IN ('events', 'deliveries') LIMIT 1`)
		if table == "" || err != nil {
			return err
		}
		if err := s.Write(ctx, func(tx *store.Tx) error { return encryptNext(tx, table) }); err != nil {
			return err
		}
	}
}

func encryptNext(tx *store.Tx, table string) error {
	due, err := db.Strings(tx, `SELECT done_to FROM encryption_due WHERE name = $1`+tx.ForUpdate(), table)
	if len(due) == 0 || err != nil { // another replica has finished
		return err
	}
	last, err := encryptors[table](tx, due[0])
	switch {
	case err != nil:
	case last == "" || last == due[0]:
		_, err = tx.Exec(`DELETE FROM encryption_due WHERE name = $1`, table)
	default:
		_, err = tx.Exec(`UPDATE encryption_due SET done_to = $2 WHERE name = $1`, table, db.Stored(last))
	}
	return err
}

func encryptEvents(tx *store.Tx, after string) (last string, err error) {
	var size int64
	err = tx.Each(func(rows *sql.Rows) error {
		if size >= maxBatchBytes {
			return nil
		}
		var ref sql.NullString
		var bytes int64
		err := rows.Scan(&ref, &bytes)
		last, size = ref.String, size+bytes
		return err
	}, `SELECT ref, coalesce(length(members), 0) + coalesce(length(document), 0) + coalesce(length(snapshot), 0)
		FROM events WHERE ref > $1 ORDER BY ref LIMIT $2`, db.Stored(after), chunk)
	if last == "" || err != nil {
		return "", err
	}
	rows, err := eventRows.Select(tx, `WHERE ref > $1 AND ref <= $2 AND length(plain_digest) > 0 ORDER BY ref`+tx.ForUpdate(), db.Stored(after), db.Stored(last))
	if err != nil {
		return "", err
	}
	for _, row := range seal.Good(rows) {
		if err := events.Save(tx, &row.Stored); err != nil {
			return "", err
		}
	}
	return last, nil
}

func encryptReplies(tx *store.Tx, after string) (last string, err error) {
	ids, err := db.Strings(tx, `SELECT id FROM deliveries WHERE id > $1 ORDER BY id LIMIT $2`, db.Stored(after), chunk)
	if len(ids) == 0 || err != nil {
		return "", err
	}
	last = ids[len(ids)-1]
	rows, err := selectWithLanes(tx, `id > $1 AND id <= $2 AND (attempts LIKE '%"excerpt":%' OR attempts LIKE '%"error":%')`, db.Stored(after), db.Stored(last))
	if err != nil {
		return "", err
	}
	var u updates
	for _, d := range seal.Good(rows) {
		if d.readWithReplies(tx.Key) == nil && d.writeAttempts(tx.Key) == nil {
			u.save(d)
		}
	}
	return last, u.write(tx)
}
