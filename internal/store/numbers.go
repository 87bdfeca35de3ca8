package store

import (
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// maxNumber is the largest serial or record number that the store takes as its latest. No store gets there
// by itself, so a larger one was put in from outside, and must not block a revocation by overflowing.
const maxNumber = "9007199254740991"

// nextSerial takes the store's write lock, and returns the serial of the change. It repairs a counter
// that is gone or out of range.
func nextSerial(tx *Tx) (int64, error) {
	const next = `UPDATE changes SET serial = CAST(serial AS BIGINT) + 1 WHERE id = 1 AND serial BETWEEN 0 AND ` + maxNumber + ` RETURNING serial`
	serial, err := db.Value[int64](tx, next)
	if err != nil || serial > 0 {
		return serial, err
	}
	_, err = tx.Exec(`
		INSERT INTO changes (id, serial)
		SELECT 1, coalesce(max(changed_serial), 0) FROM (
			SELECT changed_serial FROM projects UNION ALL SELECT changed_serial FROM tokens UNION ALL SELECT changed_serial FROM endpoints
			UNION ALL SELECT changed_serial FROM suspension
		) AS stamped WHERE changed_serial BETWEEN 0 AND ` + maxNumber + `
		ON CONFLICT (id) DO UPDATE SET serial = excluded.serial WHERE changes.serial NOT BETWEEN 0 AND ` + maxNumber)
	if err != nil {
		return 0, err
	}
	return db.Value[int64](tx, next)
}

// chainEnd returns the number and MAC of the last audit record after which n numbers are free.
//
// That record is not checked: a damaged chain must not stand in the way of a revocation, and
// VerifyAudit still finds the damage.
func chainEnd(tx *Tx, n int) (seq int64, mac []byte, err error) {
	last, err := auditTable.Unverified(tx, `
		WHERE seq BETWEEN 1 AND `+maxNumber+` - CAST($1 AS BIGINT) AND seq = CAST(seq AS BIGINT)
		AND (SELECT count(*) FROM audit AS later WHERE later.seq > audit.seq AND later.seq <= audit.seq + $1) = 0
		ORDER BY seq DESC LIMIT 1`, int64(n))
	if err != nil || len(last) == 0 {
		return 0, nil, err
	}
	return last[0].Value.Seq, last[0].MAC, nil
}
