package store

import (
	"bytes"
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// chainWalk goes through the audit chain from its start.
type chainWalk struct {
	seq  int64 // of the record that was passed last
	head []byte
}

// pass moves on to a record, and returns an error if the chain is broken there.
func (w *chainWalk) pass(key *seal.Key, r seal.Row[auditRow]) error {
	wanted, previous := w.seq+1, w.head
	w.seq, w.head = r.Value.Seq, r.MAC
	switch {
	case r.Value.Seq > wanted:
		return key.Tampered("audit record %d is missing", wanted)
	case r.Err != nil:
		return key.Tampered("audit record %d was altered", r.Value.Seq)
	case !bytes.Equal(r.Value.previous, previous):
		return key.Tampered("audit record %d does not follow the one before it", wanted)
	}
	return nil
}

// ActionRestored is the record of a restore. It says whether the backup's chain was intact, and how many
// authentic records it had.
const ActionRestored = "store.restored"

// ActionUpgraded is the record of a store that has been brought to a newer format.
const ActionUpgraded = "store.upgraded"

const (
	detailAuditIntact  = "auditIntact"
	detailAuditRecords = "auditRecords"
)

// authentic returns a row's record with its detail and its MAC.
func authentic(r seal.Row[auditRow]) (record Record, ok bool) {
	record = r.Value.Record
	record.MAC = r.MAC
	ok = r.Err == nil && json.Unmarshal([]byte(r.Value.detail), &record.Detail) == nil
	return record, ok
}

// WalkAudit calls fn for each authentic record, oldest first, and returns the first break in the chain.
// A row that fails authentication counts as absent. A break that a restore has found and accepted does
// not count, since nothing could ever mend it, unless more records have been lost since.
func WalkAudit(tx *Tx, fn func(Record)) (broken, err error) {
	var w chainWalk
	var passed int64
	err = eachAuditRow(tx, `seq <= $2`, int64(math.MaxInt64), func(r seal.Row[auditRow]) error {
		record, ok := authentic(r)
		if !ok {
			return nil
		}
		broken = cmp.Or(broken, w.pass(tx.Key, r))
		if record.Action == ActionRestored && record.Detail[detailAuditIntact] != "true" {
			found, _ := strconv.ParseInt(record.Detail[detailAuditRecords], 10, 64) // format 1 has no count
			if passed >= found {
				broken = nil
			}
		}
		passed++
		fn(record)
		return nil
	})
	return broken, err
}

// auditStep is how many records are read at once.
const auditStep = 1000

// eachAuditRow calls fn for the rows that meet a condition with the parameter $2, in order. fn may use the transaction.
// It passes over a row whose number is not a whole one, which SQLite allows and from which it could not go on.
func eachAuditRow(tx *Tx, condition string, arg any, fn func(seal.Row[auditRow]) error) error {
	for after := int64(0); ; {
		rows, err := auditTable.Select(tx, `WHERE seq > $1 AND seq = CAST(seq AS BIGINT) AND `+condition+` ORDER BY seq LIMIT $3`, after, arg, auditStep)
		for i := 0; i < len(rows) && err == nil; i++ {
			after, err = rows[i].Value.Seq, fn(rows[i])
		}
		if err != nil || len(rows) < auditStep {
			return err
		}
	}
}

// AcceptChain readies the chain of a backup for the record of its restore, and adds to that record's detail.
// It drops the rows after the last authentic one, which would otherwise stand in the chain's way for good.
func AcceptChain(tx *Tx, detail Detail) (broken, err error) {
	var count, last int64
	broken, err = WalkAudit(tx, func(r Record) { count, last = count+1, r.Seq })
	if err != nil {
		return nil, err
	}
	rows, err := db.Value[int64](tx, `SELECT count(*) FROM audit`)
	if err != nil {
		return nil, err
	}
	if broken == nil && (rows != count || last != count) {
		broken = tx.Key.Tampered("the audit chain has records that are altered or missing")
	}
	detail[detailAuditIntact], detail[detailAuditRecords] = strconv.FormatBool(broken == nil), strconv.FormatInt(count, 10)
	_, err = tx.Exec(`DELETE FROM audit WHERE seq > $1`, last)
	return broken, err
}

// lastAccepted returns a walk that stands at the last restore that accepted a broken chain, if there was one.
func lastAccepted(tx *Tx) (w chainWalk, err error) {
	restores, err := RecordsOf(tx, 0, ActionRestored)
	for _, r := range restores {
		if r.Detail[detailAuditIntact] == "false" {
			w = chainWalk{r.Seq, r.MAC}
		}
	}
	return w, err
}

// RecordsOf returns the authentic records of some rare actions that come after a number, oldest first.
func RecordsOf(tx *Tx, after int64, actions ...string) (records []Record, err error) {
	return authenticRecords(tx, `WHERE seq > $1 AND action IN ('`+strings.Join(actions, "', '")+`') ORDER BY seq`, after)
}

// RecordsSince is RecordsOf for the records that are dated at a time or later.
func RecordsSince(tx *Tx, after int64, since time.Time, actions ...string) ([]Record, error) {
	return authenticRecords(tx, `WHERE seq > $1 AND at >= $2 AND action IN ('`+strings.Join(actions, "', '")+`') ORDER BY seq`, after, db.Millis(since))
}

// RecordsAbout returns the authentic records of some actions on one subject, oldest first.
func RecordsAbout(tx *Tx, subject string, actions ...string) ([]Record, error) {
	return authenticRecords(tx, `WHERE subject = $1 AND action IN ('`+strings.Join(actions, "', '")+`') ORDER BY seq`, subject)
}

// Every is a limit that leaves nothing out.
const Every = math.MaxInt32

// LatestBy returns the authentic ones among an actor's latest records of an action, newest first.
func LatestBy(tx *Tx, actor, action string, limit int) ([]Record, error) {
	return authenticRecords(tx, `WHERE actor = $1 AND action = '`+action+`' ORDER BY seq DESC LIMIT $2`, actor, limit)
}

// RecordsByName returns the authentic records of an action by actors of a name, oldest first.
func RecordsByName(tx *Tx, name, action string) ([]Record, error) {
	return authenticRecords(tx, `WHERE actor_name = $1 AND action = '`+action+`' ORDER BY seq`, name)
}

// RecordsIn returns the authentic records of a project and of the whole store, after one number and up to another.
func RecordsIn(tx *Tx, project string, after, last int64) ([]Record, error) {
	return authenticRecords(tx, `WHERE project IN ($1, '*') AND seq > $2 AND seq <= $3 ORDER BY seq`, project, after, last)
}

func authenticRecords(tx *Tx, clause string, args ...any) (records []Record, err error) {
	rows, err := auditTable.Select(tx, clause, args...)
	for _, r := range rows {
		if record, ok := authentic(r); ok {
			records = append(records, record)
		}
	}
	return records, err
}

// LastAuditSeq returns the number of the chain's last record.
func LastAuditSeq(tx *Tx) (int64, error) {
	position, err := ReadPosition(tx)
	return position.seq, err
}

// FirstLacking returns the number of the first head that the chain does not have, or 0. The heads are in order.
func FirstLacking(tx *Tx, heads []AuditHead) (int64, error) {
	return firstWrong(tx, heads, func(held, wanted []byte) bool { return !bytes.Equal(held, wanted) })
}

// FirstReplaced is FirstLacking for the heads in whose place the chain has another authentic record.
func FirstReplaced(tx *Tx, heads []AuditHead) (int64, error) {
	return firstWrong(tx, heads, func(held, wanted []byte) bool { return held != nil && !bytes.Equal(held, wanted) })
}

func firstWrong(tx *Tx, heads []AuditHead, wrong func(held, wanted []byte) bool) (int64, error) {
	if len(heads) == 0 {
		return 0, nil
	}
	rows, err := auditTable.Select(tx, `WHERE seq >= $1 AND seq <= $2`, heads[0].Seq, heads[len(heads)-1].Seq)
	if err != nil {
		return 0, err
	}
	held := make(map[int64][]byte, len(rows))
	for _, r := range rows {
		if r.Err == nil {
			held[r.Value.Seq] = r.MAC
		}
	}
	for _, head := range heads {
		if wrong(held[head.Seq], head.MAC) {
			return head.Seq, nil
		}
	}
	return 0, nil
}
