package ledger

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// verifyStep is how many bundles are checked under one view. It bounds memory, and keeps transactions
// short, since SQLite cannot clear deleted keys out of its log while an old reader lasts.
const verifyStep = 64

// Verified describes an intact ledger.
type Verified struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
	Root string `json:"root"`
}

// Verify checks every row of the ledger, and names the first that is altered, missing or added. The index and
// the summaries it mends. It tells progress how many entries it has checked, out of how many.
func (l *Ledger) Verify(ctx context.Context, caller acl.Caller, progress func(done, total int64)) (result Verified, err error) {
	if err := caller.May(acl.Read, acl.AllProjects); err != nil {
		return result, err
	}
	ctx, cancel := db.WithLongTimeout(ctx)
	defer cancel()
	err = l.read(ctx, func(v *view) error {
		result = Verified{Name: v.head.name, Size: v.head.size, Root: v.head.tree().Hash.String()}
		return nil
	})
	end := bundleCount(result.Size)
	for from := int64(0); from < end && err == nil; from += verifyStep {
		progress(from*tileWidth, result.Size)
		err = l.verifyBundles(ctx, from, min(from+verifyStep, end))
	}
	if err != nil {
		return result, err
	}
	progress(result.Size, result.Size)
	if err := l.read(ctx, (*view).checkRest); err != nil {
		return result, err
	}
	if _, err := l.Compare(ctx, nil); err != nil {
		return result, err
	}
	return result, l.verifyIndex(ctx)
}

func (l *Ledger) verifyBundles(ctx context.Context, from, to int64) error {
	var lacking []span
	err := l.read(ctx, func(v *view) error {
		index, err := v.readIndex()
		for number := from; number < to && err == nil; number++ {
			var more []span
			more, err = v.checkBundle(number, index.size)
			lacking = append(lacking, more...)
		}
		return err
	})
	if err != nil {
		return err
	}
	return l.mendSummaries(ctx, lacking)
}

func (l *Ledger) verifyIndex(ctx context.Context) error {
	var unusable bool
	found := l.read(ctx, func(v *view) error {
		index, err := v.readIndex()
		if err != nil {
			return err
		}
		unusable = index.unusable
		return newTrie(v.tx, index.indexRoot).descend("", func(node) {})
	})
	if found == nil && !unusable {
		return nil
	}
	if err := l.mendIndex(ctx, found); err != nil {
		return err
	}
	return l.Index(ctx)
}

// Compare returns an IntegrityFailure unless the ledger has grown from what servers have seen, and from its mirror, which
// may be nil. A mirror that is not current has a name which the ledger has left behind, and shows nothing.
func (l *Ledger) Compare(ctx context.Context, mirror *Source) (current bool, err error) {
	err = l.read(ctx, func(v *view) error {
		e, err := readEvidence(v.tx)
		if err != nil {
			return err
		}
		if err := e.openMirror(v.tx.Key, mirror); err != nil {
			return err
		}
		current = e.mirrorIsCurrent()
		return e.check(v)
	})
	return current, err
}

// checkRest looks for rows that are no part of the ledger. It comes after the check of the bundles, which has
// found every row that should be there.
func (v *view) checkRest() error {
	tiles := bundleCount(v.head.size - v.head.untiled)
	for hashes := v.head.size / tileWidth; hashes > 0; hashes /= tileWidth {
		tiles += bundleCount(hashes)
	}
	for table, wanted := range map[string]int64{"ledger": 1, "ledger_tiles": tiles} {
		rows, err := db.Value[int64](v.tx, `SELECT count(*) FROM `+table)
		if err != nil {
			return err
		}
		if rows != wanted {
			return v.damaged((*view).checkRest, "a row was added to table %s, which has %d in place of %d", table, rows, wanted)
		}
	}
	return v.checkEnd()
}
