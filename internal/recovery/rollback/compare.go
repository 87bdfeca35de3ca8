package rollback

import (
	"context"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/signer/live"
	"github.com/voidkeys/voidkeys/internal/store"
)

// The pause between comparisons doubles from the first to the longest.
const (
	firstPause   = 100 * time.Millisecond
	longestPause = 2 * time.Second
)

var errWaiting = acl.Refuse(acl.NotReady, "this server cannot yet compare the store with its mirror, so it signs nothing and changes nothing "+
	`but to revoke; its log has the cause, and the operator can mend the mirror or run "voidkeys resume --without-mirror"`)

// Comparison sets a server's footing, and goes on until the store has been compared with its mirror.
type Comparison struct {
	guard *Guard
	view  *live.View
	place *mirror.Place // nil for none

	had      mirrors
	startSeq int64 // of the last audit record when the server started
	startAt  time.Time
	waived   bool
	isNew    bool
	trusted  chan struct{}
}

// Compare sets the footing on which a server starts. unusable is why the mirror showed nothing at the start, if it did not.
func (g *Guard) Compare(ctx context.Context, view *live.View, place *mirror.Place, unusable error) (*Comparison, error) {
	c := &Comparison{guard: g, view: view, place: place, startAt: g.store.Now(), trusted: make(chan struct{})}
	err := g.store.Read(ctx, func(tx *store.Tx) (err error) {
		if place == nil {
			return nil
		}
		c.had, err = readMirrors(tx)
		if err != nil {
			return err
		}
		c.startSeq, err = store.LastAuditSeq(tx)
		return err
	})
	if err != nil {
		return nil, err
	}
	c.settle(unusable, nil)
	return c, nil
}

// AwaitTrust returns true once the server may sign, and false if ctx ends first. Until then nothing may be written to
// the mirror, since a store would pass the comparison with a checkpoint of its own making.
func (c *Comparison) AwaitTrust(ctx context.Context) bool {
	select {
	case <-c.trusted:
	case <-ctx.Done():
	}
	return c.wasTrusted()
}

func (c *Comparison) wasTrusted() bool {
	select {
	case <-c.trusted:
		return true
	default:
		return false
	}
}

// Run compares until that has passed and the store has a record of the mirror, or ctx ends.
func (c *Comparison) Run(ctx context.Context) {
	if c.place == nil {
		return
	}
	for pause := firstPause; !c.finish(ctx) && wait.For(ctx, pause); pause = min(2*pause, longestPause) {
		unusable, err := c.place.Check(ctx, c.guard.ledger)
		if ctx.Err() != nil {
			return
		}
		if err != nil && acl.CodeOf(err) != acl.IntegrityFailure {
			continue // the database is away, which says nothing either way
		}
		if unusable != nil && !c.waived {
			c.waived, _ = store.Get(ctx, c.guard.store, func(tx *store.Tx) (bool, error) { return waivedSince(tx, c.startSeq, c.startAt) })
		}
		c.settle(unusable, err)
	}
}

// finish reports whether nothing is left to do.
func (c *Comparison) finish(ctx context.Context) bool {
	if c.view.Footing() != live.Sound {
		return false
	}
	return slices.Contains(c.had.names, c.place.Name()) || remember(ctx, c.guard.store, c.place.Name()) == nil
}

// settle takes the result of a comparison.
func (c *Comparison) settle(unusable, rolledBack error) {
	c.isNew = c.isNew || unusable != nil && c.had.neverHad(c.place.Name(), unusable)
	switch {
	case rolledBack != nil:
		c.stand(live.RolledBack, rolledBack, rolledBack)
	case unusable != nil && c.view.Footing() == live.RolledBack:
		// Losing the mirror does not undo what it showed.
	case c.guard.damage != nil:
		c.stand(live.AuditDamaged, c.guard.damage, c.guard.damage)
	case unusable == nil:
		c.stand(live.Sound, nil, nil)
	case c.isNew:
		c.stand(live.NewMirror, nil, unusable)
	case c.waived:
		c.stand(live.WithoutMirror, nil, unusable)
	default:
		c.stand(live.WaitingForMirror, errWaiting, unusable)
	}
}

func (c *Comparison) stand(footing live.Footing, refusal, cause error) {
	was := c.view.Footing()
	c.view.SetFooting(footing, refusal)
	c.guard.ledger.WithholdLists(refusal != nil)
	if refusal == nil && !c.wasTrusted() {
		close(c.trusted)
	}
	if footing == was {
		return
	}
	switch log := c.guard.store.Log().With("footing", footing); footing {
	case live.Sound:
		log.Info("the store agrees with its mirror")
	case live.NewMirror:
		log.Info("the store has never had this mirror, and signs without waiting for it", "cause", cause)
	case live.WithoutMirror:
		log.Warn("signing on an operator's word, until the store can be compared with its mirror", "cause", cause)
	case live.WaitingForMirror:
		log.Error("not signing until the store can be compared with its mirror", "error", cause)
	case live.AuditDamaged:
		log.Error("not signing, because the audit chain is damaged; key lists are served", "error", cause)
	case live.RolledBack:
		log.Error("the store was rolled back; not signing, and not serving key lists", "error", cause)
	}
}
