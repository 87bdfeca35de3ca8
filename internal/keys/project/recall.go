package project

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

var errChainNotWhole = errors.New("the audit chain is not whole, and a lost record may have been a revocation")

// lostSeed stands in for the private half of a key that is about to be revoked. With none, an active key would count
// as retired, and its revocation would neither take the pending key with it nor start a fresh one.
var lostSeed = []byte("lost")

// recall makes a good version of a damaged project, for the revocation of one of its keys. A key whose row passes
// authentication stays as it is. All else is as the audit chain records it, which is without private halves.
// It takes no lock, so that a long chain holds up no other revocation.
func (ps *Projects) recall(ctx context.Context, name, revoking string) (*store.Entry[Project], error) {
	ctx, cancel := db.WithLongTimeout(ctx)
	defer cancel()
	lost, _, err := ps.ledger.FindCut(ctx, 0, store.FirstLacking)
	if err != nil || lost != 0 {
		return nil, cmp.Or(err, errChainNotWhole)
	}
	return store.Get(ctx, ps.store, func(tx *store.Tx) (*store.Entry[Project], error) {
		header, err := seal.ReadHeader(tx)
		if err != nil {
			return nil, err
		}
		records, last, err := recordsOfWholeChain(tx, name)
		if err != nil {
			return nil, err
		}
		p, err := fromRecords(tx, records, name, revoking)
		p.Revision = max(p.Revision, last) // each revision has had a record, so no replica has seen a higher one
		return &store.Entry[Project]{Value: &p, WrappedBy: header.WrappedBy, AuditSeq: last}, err
	})
}

// recordsOfWholeChain returns those of a project and its keys since it was made, and the number of the chain's last.
func recordsOfWholeChain(tx *store.Tx, name string) (records []store.Record, count int64, err error) {
	broken, err := store.WalkAudit(tx, func(r store.Record) {
		count++
		if r.Project == name && r.Action == "project.created" {
			records = nil
		}
		if changesProject(r, name) {
			records = append(records, r)
		}
	})
	if err != nil {
		return nil, 0, err
	}
	last, err := store.LastAuditSeq(tx)
	if err != nil {
		return nil, 0, err
	}
	recorded, err := ledger.AuditSeq(tx)
	if err != nil {
		return nil, 0, err
	}
	if broken != nil || count != last || last < recorded || len(records) == 0 {
		return nil, 0, errChainNotWhole
	}
	return records, count, nil
}

func fromRecords(tx *store.Tx, records []store.Record, name, revoking string) (p Project, err error) {
	past, history := replay{Ring: keyring.Ring{Project: name}, imported: map[string]bool{}}, History{}
	for _, r := range records {
		history.Add(r)
		if err := past.add(r); err != nil {
			return p, fmt.Errorf("audit record %d: %w", r.Seq, err)
		}
	}
	if _, found := past.Find(revoking); !found {
		return p, fmt.Errorf("the audit chain records no key %.100q", revoking)
	}
	p = Project{CreatedAt: records[0].At.Truncate(time.Second), CreatedBy: records[0].Actor}
	own, err := projects.Select(tx, `WHERE name = $1`, name)
	if err != nil {
		return p, err
	}
	if good := seal.Good(own); len(good) > 0 {
		p = *good[0]
	}
	rows, err := keys.Select(tx, `WHERE project = $1`, name)
	if err != nil {
		return p, err
	}
	p.Ring, err = past.withRows(seal.Good(rows), revoking)
	if err != nil {
		return p, err
	}
	return p, history.vetRing(tx, &p) // which refuses a row that was put back, and a key whose exceptions are lost
}

// replay is a ring as its records have it. A key that should have a private half has lostSeed.
type replay struct {
	keyring.Ring
	imported map[string]bool // the ids of keys that came from a list, whose record does not say if they were revoked
}

func (p *replay) add(r store.Record) error {
	p.Time = r.At.UTC().Truncate(time.Second)
	if kind, ofKey := strings.CutPrefix(r.Action, "key."); ofKey {
		return p.addOfKey(keyring.Kind(kind), r)
	}
	if r.Action == actionMended {
		return nil
	}
	policy, err := PolicyIn(r.Detail)
	if err != nil {
		return err
	}
	p.Ring, err = p.SetPolicy(policy, r.At)
	return err
}

func (p *replay) addOfKey(kind keyring.Kind, r store.Record) (err error) {
	i := p.indexOf(r.Subject)
	isNew := kind == keyring.Created || kind == keyring.Adopted || kind == keyring.Imported
	if isNew != (i < 0) {
		return fmt.Errorf("key %s is made twice, or never", r.Subject)
	}
	if isNew {
		i, p.Keys = len(p.Keys), append(p.Keys, keyring.Key{ID: r.Subject, CreatedAt: p.Time})
	}
	k := &p.Keys[i]
	switch kind {
	case keyring.Created, keyring.Adopted:
		k.Wrapped = lostSeed
	case keyring.Imported:
		p.imported[k.ID] = true
	case keyring.Rescheduled: // only its window moves
	case keyring.Withdrawn:
		k.RevokedAt, k.Reason, k.Wrapped = p.Time, r.Detail["reason"], nil
	case keyring.Erased:
		k.Wrapped = nil
	case keyring.KeptChanged:
		k.Keeping = keyring.Keeping{Kept: keptIn(r.Detail), Unfinished: r.Detail["unfinished"] == "true"}
		return nil
	default:
		return nil
	}
	// The record is authentic, so these are as voidkeys wrote them.
	k.ValidFrom, _ = time.Parse(time.RFC3339, r.Detail["validFrom"])
	k.ValidUntil, _ = time.Parse(time.RFC3339, r.Detail["validUntil"])
	if isNew {
		k.Public, err = base64.RawURLEncoding.DecodeString(r.Detail["publicKeyRaw"])
	}
	return err
}

func (p *replay) indexOf(id string) int {
	return slices.IndexFunc(p.Keys, func(k keyring.Key) bool { return k.ID == id })
}

// keptIn returns the tree in the detail of an authentic key.kept record, or nil.
func keptIn(detail store.Detail) *keyring.Kept {
	if detail["root"] == "" {
		return nil
	}
	var kept keyring.Kept
	kept.Until, _ = time.Parse(time.RFC3339Nano, detail["until"])
	kept.Size, _ = strconv.ParseInt(detail["size"], 10, 64)
	root, _ := base64.StdEncoding.DecodeString(detail["root"])
	copy(kept.Root[:], root)
	return &kept
}

// withRows returns the ring with the authentic rows in place of what the records say of their keys.
func (p *replay) withRows(rows []*keyRow, revoking string) (keyring.Ring, error) {
	sound := map[string]bool{}
	for _, row := range rows {
		i := p.indexOf(row.ID)
		if i < 0 || !row.ValidFrom.Equal(p.Keys[i].ValidFrom) || !row.ValidUntil.Equal(p.Keys[i].ValidUntil) {
			return p.Ring, fmt.Errorf("the row of key %s is not the one that the audit chain records", row.ID)
		}
		p.Keys[i], sound[row.ID] = row.Key, true
	}
	for i, k := range p.Keys {
		switch {
		case sound[k.ID]:
		case p.imported[k.ID] && k.RevokedAt.IsZero():
			return p.Ring, fmt.Errorf("the row of key %s is lost, and nothing says whether it was revoked before it was adopted", k.ID)
		case k.ID != revoking:
			p.Keys[i].Wrapped = nil
		}
	}
	return p.Ring, nil
}
