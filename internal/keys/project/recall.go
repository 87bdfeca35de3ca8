package project

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

var errLostRecord = errors.New("a lost audit record may have been a revocation, and the ledger has no key list from after it")

// recall makes a good version of a damaged project, for the revocation of one of its keys. The audit chain says what
// became of each key. The ledger's last key list stands in for lost records, and has the exceptions, of which a record
// has only a digest. Private halves come from the rows that pass authentication.
//
// It takes no lock, so that a long chain holds up no other revocation.
func (ps *Projects) recall(ctx context.Context, name, revoking string) (*store.Entry[Project], error) {
	ctx, cancel := db.WithLongTimeout(ctx)
	defer cancel()
	replaced, _, err := ps.ledger.FindCut(ctx, 0, store.FirstReplaced)
	if err != nil && acl.CodeOf(err) != acl.IntegrityFailure { // a damaged ledger is used as far as it can be read
		return nil, err
	}
	listed := ps.lastListed(ctx, name)
	return store.Get(ctx, ps.store, func(tx *store.Tx) (*store.Entry[Project], error) {
		header, err := seal.ReadHeader(tx)
		if err != nil {
			return nil, err
		}
		c, err := readChain(tx, name, replaced != 0)
		if err != nil {
			return nil, err
		}
		past, err := replayOf(name, c, listed)
		if err != nil {
			return nil, err
		}
		p, err := past.withRows(tx, revoking)
		p.Revision = max(p.Revision, c.end, c.gap) // each revision has had a record, so no replica has seen a higher one
		return &store.Entry[Project]{Value: &p, WrappedBy: header.WrappedBy, AuditSeq: c.end}, err
	})
}

// lastListed returns no keys if the ledger cannot say. Whatever needs them is then refused.
func (ps *Projects) lastListed(ctx context.Context, name string) keyring.Ring {
	lists, _ := ps.ledger.LastLists(ctx)
	recorded, err := ParseRecorded(lists[name])
	if err != nil {
		return keyring.Ring{}
	}
	return keyring.Ring{Keys: recorded.Keys().Keys}
}

// chain is what is left of a project's past in the audit chain.
type chain struct {
	records []store.Record // of the project and its keys, since it was made
	gap     int64          // no record after this one is lost; 0 if the chain is whole
	end     int64          // the number of its last row
}

// readChain refuses a chain that has lost a record which the ledger never saw.
func readChain(tx *store.Tx, name string, replaced bool) (c chain, err error) {
	var last int64
	broken, err := store.WalkAudit(tx, func(r store.Record) {
		if r.Seq > last+1 {
			c.gap = r.Seq - 1
		}
		last = r.Seq
		if r.Project == name && r.Action == "project.created" {
			c.records = nil
		}
		if changesProject(r, name) {
			c.records = append(c.records, r)
		}
	})
	if err != nil {
		return c, err
	}
	c.end, err = store.LastAuditSeq(tx)
	if err != nil {
		return c, err
	}
	recorded, err := ledger.AuditSeq(tx)
	if err != nil {
		return c, err
	}
	cutShort, forked := last < max(c.end, recorded), replaced || broken != nil && c.gap == 0
	if cutShort || forked {
		c.gap = max(c.end, recorded)
	}
	if c.gap > recorded {
		return c, errLostRecord
	}
	return c, nil
}

// withRows returns the project, with what only its authentic rows have.
func (p *replay) withRows(tx *store.Tx, revoking string) (Project, error) {
	if _, found := p.Find(revoking); !found {
		return Project{}, fmt.Errorf("the audit chain records no key %.100q", revoking)
	}
	made, err := p.ownRow(tx)
	if err != nil {
		return Project{}, err
	}
	rows, err := keys.Select(tx, `WHERE project = $1`, p.Project)
	if err != nil {
		return Project{}, err
	}
	sound := map[string]*keyring.Key{}
	for _, row := range seal.Good(rows) {
		if k, _ := p.Find(row.ID); !k.Public.Equal(row.Public) {
			return Project{}, fmt.Errorf("the row of key %s is not one that the audit chain records", row.ID)
		}
		sound[row.ID] = &row.Key
	}
	for i := range p.Keys {
		k := &p.Keys[i]
		if err := cmp.Or(p.settleTrust(k, sound[k.ID]), p.settleKeeping(k, sound[k.ID])); err != nil {
			return Project{}, err
		}
		settlePrivateHalf(k, sound[k.ID], revoking)
	}
	made.Ring = p.Ring
	return made, nil
}

// ownRow returns the project's row, or what the records say in its place. A policy whose record may be lost is the row's.
func (p *replay) ownRow(tx *store.Tx) (Project, error) {
	rows, err := projects.Select(tx, `WHERE name = $1`, p.Project)
	good := seal.Good(rows)
	if len(good) == 0 {
		return Project{CreatedAt: cmp.Or(p.creation.At, p.Keys[0].ValidFrom).Truncate(time.Second), CreatedBy: p.creation.Actor}, err
	}
	own := *good[0]
	if p.gap > 0 && !own.Ring.Time.Before(p.Time) {
		p.Policy = own.Ring.Policy
		p.Policy.Ledger = modeOf(own.mode)
	}
	return own, nil
}

// settleTrust takes a revocation from wherever it is found. The row is nil if it is damaged or gone.
func (p *replay) settleTrust(k, row *keyring.Key) error {
	listed, isListed := p.listed.Find(k.ID)
	if !listed.RevokedAt.IsZero() {
		k.RevokedAt, k.Reason = listed.RevokedAt, listed.Reason
	}
	if row != nil && !row.RevokedAt.IsZero() {
		k.RevokedAt, k.Reason = row.RevokedAt, row.Reason
	}
	if p.imported[k.ID] && k.RevokedAt.IsZero() && row == nil && !isListed {
		return fmt.Errorf("the row of key %s is lost, and nothing says whether it was revoked before it was adopted", k.ID)
	}
	return nil
}

// settleKeeping finds in full what the key keeps by its last record, or by the list if a lost record may have been later.
func (p *replay) settleKeeping(k, row *keyring.Key) error {
	listed, _ := p.listed.Find(k.ID)
	own := cmp.Or(row, &listed).Keeping
	last := keptDetail(own)
	if record := p.kept[k.ID]; record.Seq > p.gap {
		last = record.Detail
	} else if p.gap > 0 {
		last = keptDetail(listed.Keeping)
	}
	var whole bool
	k.Keeping, whole = keepingIn(last, own, listed.Keeping)
	if !whole {
		return fmt.Errorf("neither the row of key %s nor the ledger's key list has all that was withdrawn from it", k.ID)
	}
	return nil
}

// settlePrivateHalf takes none from a row that is older than the record of its deletion.
func settlePrivateHalf(k, row *keyring.Key, revoking string) {
	held := k.Wrapped != nil && k.RevokedAt.IsZero()
	k.Wrapped = nil
	if row != nil {
		k.CreatedAt, k.Unannounced = row.CreatedAt, row.Unannounced
	}
	if held && row != nil {
		k.Wrapped = row.Wrapped
	} else if held && k.ID == revoking {
		k.Wrapped = lostSeed
	}
}
