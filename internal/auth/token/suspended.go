package token

import (
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// ErrSuspended refuses a token that is older than a restore or a repair, and whatever was made with it.
var ErrSuspended = acl.Refuse(acl.InvalidToken,
	`this token is suspended, because the store was recovered and may have lost a revocation; ask the operator to run "voidkeys resume"`)

// under returns the token as a suspension leaves it. One that has ended is not suspended, since it will not come back.
func (t Token) under(s store.Suspension, now time.Time) Token {
	if s.Covers(t.created) {
		_, ended := t.Caller(now)
		t.Suspended = ended == nil
	}
	return t
}

// Suspended returns the tokens that would work again if a suspension ended, oldest first.
func Suspended(tx *store.Tx, s store.Suspension, now time.Time) (found []Token, err error) {
	rows, err := table.Select(tx, `ORDER BY created_serial`)
	for _, row := range seal.Good(rows) {
		if t := row.under(s, now); t.Suspended {
			found = append(found, t)
		}
	}
	return found, err
}
