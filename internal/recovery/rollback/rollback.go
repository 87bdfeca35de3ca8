// Package rollback notices a store that has lost some of its past.
//
// An older row passes authentication as well as it ever did, so each part of the store is held to the
// next one out:
//
//	keys and tokens   must show each key, revocation and kept tree that the audit chain records
//	the audit chain   must be unbroken, and hold the head in each of the ledger's audit entries
//	the ledger        must extend its mirror, which package mirror checks
//
// Each part is written no later than the one that it is held to, and read no earlier, so work that is
// going on meanwhile cannot look like a rollback.
//
// A server that is in doubt signs nothing and takes no change but a revocation. No command on the store waits for these
// checks or asks for their result, so a key can be revoked in a store that fails them.
package rollback

import (
	"context"
	"math"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

const watchEvery = 2 * time.Second

// Guard remembers how much of a store's past it has seen.
type Guard struct {
	store  *store.Store
	ledger *ledger.Ledger

	checked   int64             // entries of the ledger
	newest    []store.AuditHead // the last authentic record, if there has been one
	renamings int64             // of the ledger, when that was read

	// What the chain said at the check.
	keys   project.History
	tokens token.History

	damage error // why the chain is not whole, if the server starts all the same
}

func newGuard(s *store.Store, l *ledger.Ledger) *Guard {
	return &Guard{store: s, ledger: l, keys: project.History{}, tokens: token.History{}}
}

func (g *Guard) add(r store.Record) {
	g.keys.Add(r)
	g.tokens.Add(r)
}

// Check reads the whole audit chain, and returns an IntegrityFailure that names the runbook if the store fails.
// A ledger that is damaged has its own alarm, and is used as far as it can be read.
func Check(ctx context.Context, s *store.Store, l *ledger.Ledger) (*Guard, error) {
	g := newGuard(s, l)
	if err := g.checkEnd(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := db.WithLongTimeout(ctx)
	defer cancel()
	return g, s.Read(ctx, g.checkRows)
}

// Protect holds a server's caches to what the check has read. A row that was bad or absent then could
// otherwise be replaced by an older one. The store must have yet to Follow its database.
func (g *Guard) Protect(projects *project.Projects, tokens *token.Tokens) {
	projects.HoldTo(g.keys)
	tokens.HoldTo(g.tokens)
}

// checkEnd checks that the chain still has the last record that was seen, and those of the entries that are new.
func (g *Guard) checkEnd(ctx context.Context) error {
	lost, checked, err := g.ledger.FindCut(ctx, g.checked, store.FirstLacking)
	if err != nil && acl.CodeOf(err) != acl.IntegrityFailure {
		return err
	}
	g.checked = checked
	if n := g.ledger.Renamings(); n != g.renamings { // a repair has accepted what was lost
		g.renamings, g.newest = n, nil
	}
	if lost != 0 {
		return g.lostFromChain(lost)
	}
	return g.store.Read(ctx, func(tx *store.Tx) error {
		lost, err := store.FirstLacking(tx, g.newest)
		if err != nil {
			return err
		}
		if lost != 0 {
			return store.RolledBack(tx.Key, "audit record %d, which this server has seen, is gone or was replaced", lost)
		}
		newest, err := store.AuditHeads(tx, 0, math.MaxInt64, 1)
		if len(newest) > 0 {
			g.newest = newest
		}
		return err
	})
}

// Watch raises an alarm while the end of the audit chain is cut off, until ctx ends. It stops nothing: the
// server's caches refuse older keys and tokens by themselves.
func (g *Guard) Watch(ctx context.Context) {
	alarm := store.Alarm{Store: g.store, Name: "audit chain"}
	if g.damage != nil { // it stands until the server is started again
		alarm.Set(g.damage)
		return
	}
	for wait.For(ctx, watchEvery) {
		// An outage says nothing either way, and is reported by the store.
		if err := g.checkEnd(ctx); err == nil || acl.CodeOf(err) == acl.IntegrityFailure {
			alarm.Set(err)
		}
	}
}

func (g *Guard) lostFromChain(seq int64) error {
	return store.RolledBack(g.store.Key(), "audit record %d, which the ledger knows of, is gone or was replaced", seq)
}

// checkRows compares keys and tokens with the audit chain, and that with the ledger's head, in one snapshot.
func (g *Guard) checkRows(tx *store.Tx) error {
	var last int64
	broken, err := store.WalkAudit(tx, func(r store.Record) {
		last = r.Seq
		g.add(r)
	})
	if err != nil {
		return err
	}
	if broken != nil { // the record that is missing may be a revocation
		return store.WithRunbook(broken)
	}
	recorded, err := ledger.AuditSeq(tx)
	if err != nil {
		return err
	}
	if last < recorded {
		return g.lostFromChain(last + 1)
	}
	return g.checkHistories(tx)
}

func (g *Guard) checkHistories(tx *store.Tx) error {
	if err := g.keys.Check(tx); err != nil {
		return err
	}
	return g.tokens.Check(tx)
}
