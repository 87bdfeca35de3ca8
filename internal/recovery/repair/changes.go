package repair

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/recovery/restore"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// changes is what a mirror has and the store has lost. It is read beforehand, so that no revocation waits for the mirror.
//
// If the store has made no change since, it takes the mirror's rows. Otherwise either side may have a revocation that
// the other lacks. The store then keeps its own rows, and takes from the mirror whatever stops or withdraws something.
type changes struct {
	saved   *mirror.Saved // nil if the mirror has no copy of the store that can be read
	rows    []db.Row      // without the audit records that the store has
	records []store.Record
	stopped map[string]bool // the tokens that were revoked with their work
	lastSeq int64           // of the store's audit log
	forked  bool
	lists   []project.Published
	flaws   []error // why changes may be absent

	merged []project.Restored // once the lists have been applied
}

// auditBatch is how many of the mirror's records are compared with the store's at once.
const auditBatch = 1000

func (ch *changes) read(ctx context.Context, s *store.Store, place mirror.Place, tree ledger.Tree) (err error) {
	ch.lastSeq, err = store.Get(ctx, s, store.LastAuditSeq)
	if err != nil {
		return err
	}
	ch.saved, err = place.Saved(ctx, s.Key())
	if _, damaged := errors.AsType[*mirror.BadFile](err); err != nil && !damaged && !errors.Is(err, mirror.ErrNotSaved) {
		return fmt.Errorf("cannot read the mirror's changes, which may hold a revocation; try again, or give another copy of it: %w", err)
	}
	if err == nil {
		if err := ch.readRows(ctx, s); err != nil {
			return err
		}
		err = ch.saved.Missing
	}
	if err != nil {
		ch.flaws = append(ch.flaws, err)
	}
	if ch.forked || err != nil {
		ch.readLists(place.Source(ctx), tree)
		ch.readRevocations(ctx, place)
	}
	return nil
}

func (ch *changes) readRows(ctx context.Context, s *store.Store) error {
	ch.stopped = map[string]bool{}
	var audit []db.Row
	for row, err := range ch.saved.Rows(ctx) {
		if err != nil {
			return err
		}
		if row.Table == "stopped_tokens" {
			ch.stopped[field[string](row, "id")] = true
		}
		if row.Table != "audit" {
			ch.rows = append(ch.rows, row)
		} else if audit = append(audit, row); len(audit) == auditBatch {
			if err := ch.takeLacking(ctx, s, audit); err != nil {
				return err
			}
			audit = nil
		}
	}
	return ch.takeLacking(ctx, s, audit)
}

func field[T any](row db.Row, column string) T {
	value, _ := row.Values[column].(T)
	return value
}

// No failover can lose a restore, which is the first change of its database.
var errReplaced = errors.New("a restore has replaced this database, and a repair would take the mirror from the servers of the restored one; " +
	`use that database, or if it is lost too, run "voidkeys restore"`)

// takeLacking keeps those of some audit records that the store lacks.
func (ch *changes) takeLacking(ctx context.Context, s *store.Store, audit []db.Row) error {
	if len(audit) == 0 {
		return nil
	}
	first, last := field[int64](audit[0], "seq"), field[int64](audit[len(audit)-1], "seq")
	own, err := store.Get(ctx, s, func(tx *store.Tx) ([]store.AuditHead, error) {
		return store.AuditHeads(tx, first-1, last, math.MaxInt32)
	})
	held := map[int64]string{}
	for _, h := range own {
		held[h.Seq] = string(h.MAC)
	}
	for _, row := range audit {
		seq := field[int64](row, "seq")
		if held[seq] == string(field[[]byte](row, "mac")) {
			continue
		}
		if isHole := held[seq] == "" && seq <= ch.lastSeq; field[string](row, "action") == store.ActionRestored && !isHole {
			return errReplaced
		}
		ch.rows, ch.forked = append(ch.rows, row), ch.forked || held[seq] != ""
		var detail store.Detail
		_ = json.Unmarshal([]byte(field[string](row, "detail")), &detail) // the mirror's rows are authentic
		ch.records = append(ch.records, store.Record{
			Detail: detail, Seq: seq, At: time.UnixMilli(field[int64](row, "at")),
			Project: field[string](row, "project"), Action: field[string](row, "action"), Subject: field[string](row, "subject"),
		})
	}
	// Records that the store has after one that it lacks are not the mirror's, or are newer than its rows.
	ch.forked = ch.forked || len(ch.records) > 0 && ch.lastSeq > ch.saved.AuditSeq
	return err
}

func (ch *changes) readLists(source *ledger.Source, tree ledger.Tree) {
	recorded, err := restore.RecordedLists(source, tree, func(string, ledger.KeyList) bool { return false })
	if err != nil {
		ch.flaws = append(ch.flaws, err)
	}
	for _, name := range slices.Sorted(maps.Keys(recorded)) {
		ch.lists = append(ch.lists, recorded[name])
	}
}

// readRevocations adds the revocations that the lost records have and no recorded list does, as while a store is suspended.
func (ch *changes) readRevocations(ctx context.Context, place mirror.Place) {
	for _, r := range ch.records {
		isSubject := func(keyID string) bool { return keyID == r.Subject }
		revokes := func(list project.Published) bool {
			return list.Project == r.Project && len(list.Revoking(isSubject).List.Revoked) > 0
		}
		if r.Action != "key."+string(keyring.Withdrawn) || slices.ContainsFunc(ch.lists, revokes) {
			continue
		}
		list, err := place.PublishedList(ctx, r.Project)
		published := project.Published{Source: "the mirror's keys/" + r.Project + ".json", List: list, Project: r.Project}
		if err != nil || !revokes(published) {
			ch.flaws = append(ch.flaws, fmt.Errorf("no list shows that key %s of project %s was revoked, so revoke it again", r.Subject, r.Project))
			continue
		}
		ch.lists = append(ch.lists, published.Revoking(isSubject))
	}
}

// revokeTokens makes changes of its own, which do no harm if the repair is then killed.
func (ch *changes) revokeTokens(ctx context.Context, tokens *token.Tokens) error {
	for _, r := range ch.records {
		if !ch.forked || r.Action != "token.revoked" && !ch.stopped[r.Subject] {
			continue
		}
		_, err := tokens.Revoke(ctx, acl.Operator, r.Subject, ch.stopped[r.Subject])
		if err != nil && acl.CodeOf(err) != acl.TokenNotFound {
			return fmt.Errorf("cannot revoke %s, as the mirror has: %w", r.Subject, err)
		}
	}
	return nil
}

var errChanged = errors.New("the store was changed during the repair; run it again")

func (ch *changes) apply(ctx context.Context, c *store.Change, t Target) error {
	if err := ch.applyRows(c, t.Store.DB()); err != nil {
		return err
	}
	if err := ch.eraseEvents(c); err != nil || len(ch.lists) == 0 {
		return err
	}
	merged, damage, err := t.Projects.CatchUp(ctx, c, ch.lists, math.MaxInt64)
	ch.merged, ch.flaws = merged, append(ch.flaws, damage...)
	return err
}

func (ch *changes) applyRows(c *store.Change, d *db.DB) error {
	if ch.forked {
		if err := ch.pauseTenants(c); err != nil {
			return err
		}
		return ch.stopEndpoints(c)
	}
	if len(ch.records) == 0 {
		return nil
	}
	lastSeq, err := store.LastAuditSeq(c.Tx)
	if err != nil {
		return err
	}
	if lastSeq != ch.lastSeq {
		return errChanged
	}
	return restore.ApplyRows(c, d, ch.saved, ch.rows)
}

// eraseEvents repeats the erasures that the store has lost.
func (ch *changes) eraseEvents(c *store.Change) error {
	for _, r := range ch.records {
		if r.Action != queue.ActionErased {
			continue
		}
		if err := queue.EraseAgain(c, r); err != nil {
			return err
		}
		if ch.forked { // the store does not take the mirror's record
			c.Record(r.Project, r.Action, r.Subject, r.Detail)
		}
	}
	return nil
}

// stopEndpoints deletes those that the mirror has deleted. It pauses those that the mirror has changed, since their URL
// or their secret may be one that was replaced.
func (ch *changes) stopEndpoints(c *store.Change) error {
	for _, r := range ch.records {
		if !strings.HasPrefix(r.Action, "endpoint.") {
			continue
		}
		e, err := endpoint.Load(c.Tx, c.Caller, r.Project, r.Subject)
		switch {
		case acl.CodeOf(err) == acl.EndpointNotFound:
			continue
		case err == nil && r.Action == "endpoint.deleted":
			err = e.Delete(c)
		case err == nil && e.Status == endpoint.Active:
			err = e.Pause(c, endpoint.PausedByHand)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pauseTenants pauses those that the mirror has paused in a change that the store lacks, and has not resumed since.
func (ch *changes) pauseTenants(c *store.Change) error {
	for _, row := range ch.rows {
		if row.Table != "tenant_pauses" {
			continue
		}
		pause := endpoint.TenantPause{Project: field[string](row, "project"), TenantID: field[string](row, "tenant_id"), Reason: field[string](row, "reason")}
		lost := slices.ContainsFunc(ch.records, func(r store.Record) bool {
			return r.Action == endpoint.ActionTenantPaused && r.Project == pause.Project && endpoint.TenantOfRecord(r) == pause.TenantID
		})
		if !lost || pause.Reason == "" {
			continue
		}
		if err := pause.Begin(c); err != nil {
			return err
		}
	}
	return nil
}
