package rebuild

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// oldStore is what the old wrapping key opens.
type oldStore struct {
	*store.Store
	firstRecord int64 // from which the trusted tree vouches for the audit log
	whole       bool  // that is all of the ledger's past

	keys      project.History
	policies  map[string]keyring.Policy
	settings  map[string]store.Record // the last record of each endpoint that was not deleted
	endpoints []*endpoint.Endpoint
	pauses    []endpoint.TenantPause // of the tenants that were not resumed
}

// ReadOldStore takes the audit log, the policies and the endpoints from a copy of the lost store, as it was at the
// trusted tree's last audit entry. The copy must stay open until Apply has returned.
func (p *Plan) ReadOldStore(ctx context.Context, s *store.Store) error {
	old := &oldStore{Store: s, keys: project.History{}, policies: map[string]keyring.Policy{}, settings: map[string]store.Record{}}
	p.old = old
	return s.Read(ctx, func(tx *store.Tx) (err error) {
		old.firstRecord, err = store.TrustedStart(tx, p.Audit)
		if err != nil {
			return err
		}
		old.whole = old.firstRecord == 1
		if err := store.EachRecords(tx, old.firstRecord, p.Audit.Seq, old.learn); err != nil {
			return err
		}
		rows, err := endpoint.Table.Select(tx, `WHERE status <> 'deleted' ORDER BY created_serial`)
		for _, e := range seal.Good(rows) {
			if r, has := old.settings[e.ID]; has && r.Project == e.Project && maps.Equal(r.Detail, e.Detail()) {
				old.endpoints = append(old.endpoints, e)
				delete(old.settings, e.ID)
			}
		}
		for _, id := range slices.Sorted(maps.Keys(old.settings)) {
			p.report.Lose("Endpoint %s of project %s, to %s, which the mirror does not have as the audit log says it was.",
				id, old.settings[id].Project, old.settings[id].Detail["host"])
		}
		return err
	})
}

func (old *oldStore) learn(records []store.Record) error {
	for _, r := range records {
		old.keys.Add(r)
		switch r.Action {
		case "project.created", "project.updated":
			policy, err := project.PolicyIn(r.Detail)
			if err != nil {
				return fmt.Errorf("audit record %d: %w", r.Seq, err)
			}
			old.policies[r.Project] = policy
		case "endpoint.created", "endpoint.updated":
			old.settings[r.Subject] = r
		case "endpoint.deleted":
			delete(old.settings, r.Subject)
		case endpoint.ActionTenantPaused, endpoint.ActionTenantResumed:
			old.learnPause(r)
		case store.ActionRebuilt:
			old.pauses = nil
			clear(old.settings) // those that it brought over have new records
		}
	}
	return nil
}

func (old *oldStore) learnPause(r store.Record) {
	pause := endpoint.TenantPause{Project: r.Project, TenantID: endpoint.TenantOfRecord(r), Reason: r.Detail["reason"], PausedAt: r.At.Truncate(time.Second)}
	old.pauses = slices.DeleteFunc(old.pauses, func(p endpoint.TenantPause) bool { return p.Project == pause.Project && p.TenantID == pause.TenantID })
	if r.Action == endpoint.ActionTenantPaused {
		old.pauses = append(old.pauses, pause)
	}
}

// DropDeleted leaves out the endpoints that a later copy of the lost store has as deleted.
func (p *Plan) DropDeleted(ctx context.Context, later *store.Store) error {
	return later.Read(ctx, func(tx *store.Tx) error {
		rows, err := endpoint.Table.Select(tx, `WHERE status = 'deleted'`)
		for _, deleted := range seal.Good(rows) {
			i := slices.IndexFunc(p.old.endpoints, func(e *endpoint.Endpoint) bool { return e.ID == deleted.ID })
			switch {
			case i < 0:
			case p.declines(deleted.ID):
				p.report.Warn("Declined: endpoint %s was deleted after the checkpoint.", deleted.ID)
				p.Decline = slices.DeleteFunc(slices.Clone(p.Decline), func(id string) bool { return id == deleted.ID })
			default:
				p.report.Lose("Endpoint %s of project %s, which was deleted after the checkpoint. --decline takes its id too.", deleted.ID, deleted.Project)
				p.old.endpoints = slices.Delete(p.old.endpoints, i, i+1)
			}
		}
		return err
	})
}

// carry brings the audit log and the endpoints into the new store.
func (p *Plan) carry(ctx context.Context, c *store.Change) error {
	old := p.old
	err := old.Read(ctx, func(tx *store.Tx) error { return store.EachRecords(tx, old.firstRecord, p.Audit.Seq, c.Carry) })
	if err != nil {
		return err
	}
	if err := queue.Restored(c.Tx, c.At); err != nil { // so that the old records are not announced again
		return err
	}
	if _, err := queue.EraseAsAudited(c); err != nil { // so that their ids stay taken
		return err
	}
	for _, e := range old.endpoints {
		if len(e.HeaderNames) > 0 {
			p.report.Lose("The headers of endpoint %s, which are secrets: %s.", e.ID, strings.Join(e.HeaderNames, ", "))
		}
		if err := cmp.Or(nextSerial(c), queue.AddLane(c.Tx, e.ID), e.Salvage(c)); err != nil {
			return err
		}
	}
	for _, pause := range old.pauses {
		if err := cmp.Or(nextSerial(c), pause.Begin(c)); err != nil {
			return err
		}
		p.report.Did("The pause of tenant %q in project %s.", pause.TenantID, pause.Project)
	}
	p.report.Did("The policies, %d audit records and %d endpoints, which are paused.", p.Audit.Seq-old.firstRecord+1, len(old.endpoints))
	if !old.whole {
		p.report.Lose("The audit records before number %d, where the chain is broken, with the policies and endpoints that only they had.", old.firstRecord)
	}
	return nil
}
