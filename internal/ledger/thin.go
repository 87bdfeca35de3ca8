package ledger

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/ledger/proof"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

const (
	// thinAfter is how long every cosignature is kept. After that, the last of each hour stands for the others:
	// its tree holds theirs, so each entry keeps a witnessed time in the same hour.
	thinAfter = 30 * 24 * time.Hour
	thinStep  = 256
)

// Landmarks are the places where it matters on which side an entry was witnessed. Thinning changes no date there.
type Landmarks struct {
	Sizes []int64     // of the trees that revoked keys keep
	Times []time.Time // when keys ended, or ceased to be trusted
}

// ThinCosigned looks at a witness's next few old cosignatures above a size, and deletes those that a later one
// can stand for. It returns the size to go on from.
func (l *Ledger) ThinCosigned(ctx context.Context, witness string, from int64, landmarks Landmarks) (reached int64, err error) {
	var rows []seal.Row[Cosigned]
	err = l.store.Read(ctx, func(tx *store.Tx) (err error) {
		rows, err = cosignatures.Select(tx, `WHERE witness = $1 AND size > $2 ORDER BY size LIMIT $3`, witness, from, thinStep)
		return err
	})
	if err != nil {
		return from, err
	}
	good, old := seal.Good(rows), l.store.Now().Add(-thinAfter)
	var spare [][]any
	reached = from
	for i := 0; i+1 < len(good) && good[i+1].ReceivedAt.Before(old); i++ {
		c := good[i]
		if landmarks.allowLosing(reached, c, good[i+1]) {
			spare = append(spare, []any{witness, c.Size})
		}
		reached = c.Size
	}
	if len(spare) == 0 {
		return reached, nil
	}
	return reached, l.store.Write(ctx, func(tx *store.Tx) error {
		return tx.Queue(`DELETE FROM cosignatures WHERE witness = $1 AND size = $2`, spare)
	})
}

// allowLosing reports whether the next cosignature can stand for c. It goes by the witness's clock, as verifiers do.
func (m Landmarks) allowLosing(sizeBefore int64, c, next *Cosigned) bool {
	at, err := proof.StatedTime(c.Checkpoint)
	nextAt, nextErr := proof.StatedTime(next.Checkpoint)
	if err != nil || nextErr != nil {
		return false
	}
	name, _, _ := strings.Cut(c.Checkpoint, "\n")
	sameLedgerKey := strings.HasPrefix(next.Checkpoint, name+"\n")
	sameHour := at.Truncate(time.Hour).Equal(nextAt.Truncate(time.Hour))
	firstWithKeptTree := slices.ContainsFunc(m.Sizes, func(size int64) bool { return sizeBefore < size && size <= c.Size })
	lastBeforeLandmark := slices.ContainsFunc(m.Times, func(t time.Time) bool { return !t.Before(at) && !t.After(nextAt) })
	return sameLedgerKey && sameHour && !firstWithKeptTree && !lastBeforeLandmark
}
