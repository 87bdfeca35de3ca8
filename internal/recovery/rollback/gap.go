package rollback

import (
	"context"
	"errors"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// CheckForStart is Check for a server, which should serve key lists although audit records are damaged or missing.
//
// A lost record may have been a revocation. The ledger's key lists show whether it was a key's. Nothing shows whether it
// was a token's, so the server signs nothing. A project that has no list in the ledger is served as the other records have it.
func CheckForStart(ctx context.Context, s *store.Store, l *ledger.Ledger) (*Guard, error) {
	g, damage := Check(ctx, s, l)
	if acl.CodeOf(damage) != acl.IntegrityFailure {
		return g, damage
	}
	ctx, cancel := db.WithLongTimeout(ctx)
	defer cancel()
	g = newGuard(s, l)
	g.damage = damage
	return g, g.checkAroundGaps(ctx)
}

// checkAroundGaps returns the guard's damage unless lost records explain it.
func (g *Guard) checkAroundGaps(ctx context.Context) error {
	replaced, _, err := g.ledger.FindCut(ctx, 0, store.FirstReplaced)
	if err != nil {
		return errors.Join(g.damage, err)
	}
	if replaced != 0 {
		return g.lostFromChain(replaced)
	}
	lists, err := g.ledger.LastLists(ctx)
	if err != nil {
		return errors.Join(g.damage, err)
	}
	return g.store.Read(ctx, func(tx *store.Tx) error {
		gap, err := g.readAroundGaps(tx)
		if err != nil {
			return err
		}
		if gap == 0 {
			return g.damage
		}
		if err := g.keys.Bridge(tx, gap, lists); err != nil {
			return err
		}
		return g.checkHistories(tx)
	})
}

// readAroundGaps takes in the records that are left, and returns the number of the last that is lost, or 0.
// A chain that ends too soon has no gap: that is what a rollback looks like.
func (g *Guard) readAroundGaps(tx *store.Tx) (gap int64, err error) {
	var last int64
	_, err = store.WalkAudit(tx, func(r store.Record) {
		if r.Seq > last+1 {
			gap = r.Seq - 1
		}
		last = r.Seq
		g.add(r)
	})
	if err != nil {
		return 0, err
	}
	recorded, err := ledger.AuditSeq(tx)
	if err != nil || recorded <= last {
		return gap, err
	}
	end, err := store.LastAuditSeq(tx)
	if err != nil || end < recorded {
		return 0, err
	}
	return recorded, nil // the last rows are there, and damaged
}
