package project

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/store"
)

// lostSeed stands in for the private half of a key that is about to be revoked. With none, an active key would count
// as retired, and its revocation would neither take the pending key with it nor start a fresh one.
var lostSeed = []byte("lost")

// replay is a ring as its records have it. A key that may have a private half has lostSeed.
type replay struct {
	keyring.Ring
	gap    int64        // as in chain
	listed keyring.Ring // the ledger's last key list

	creation store.Record            // of the project
	imported map[string]bool         // the ids of keys that came from a list, whose record does not say if they were revoked
	kept     map[string]store.Record // the last of what each key keeps
}

func replayOf(name string, c chain, listed keyring.Ring) (*replay, error) {
	p := &replay{
		Ring: keyring.Ring{Project: name, Policy: keyring.DefaultPolicy()}, gap: c.gap, listed: listed,
		imported: map[string]bool{}, kept: map[string]store.Record{},
	}
	if c.gap > 0 {
		p.addUnrecorded(c.records)
	}
	for _, r := range c.records {
		if err := p.add(r); err != nil {
			return nil, fmt.Errorf("audit record %d: %w", r.Seq, err)
		}
	}
	if c.gap == 0 {
		return p, nil
	}
	if len(listed.Keys) == 0 || listed.Follows(p.Ring) != nil {
		return nil, errLostRecord
	}
	for i := range p.Keys {
		k := &p.Keys[i]
		latest, _ := listed.Find(k.ID)
		k.ValidFrom, k.ValidUntil = latest.ValidFrom, cmp.Or(latest.ValidUntil, k.ValidUntil)
	}
	return p, nil
}

// addUnrecorded adds the listed keys whose first record is lost.
func (p *replay) addUnrecorded(records []store.Record) {
	recorded := map[string]bool{}
	for _, r := range records {
		if r.Detail["publicKeyRaw"] != "" {
			recorded[r.Subject] = true
		}
	}
	for _, k := range slices.Backward(p.listed.Keys) {
		if !recorded[k.ID] {
			k.Wrapped, k.CreatedAt = lostSeed, k.ValidFrom
			p.Keys = append(p.Keys, k)
		}
	}
}

func (p *replay) add(r store.Record) error {
	p.Time = r.At.UTC().Truncate(time.Second)
	if kind, ofKey := strings.CutPrefix(r.Action, "key."); ofKey {
		return p.addOfKey(keyring.Kind(kind), r)
	}
	if r.Action == actionMended {
		return nil
	}
	if r.Action == "project.created" {
		p.creation, p.Policy = r, keyring.Policy{} // which has no lead to wait out
	}
	policy, err := PolicyIn(r.Detail)
	if err != nil {
		return err
	}
	p.Ring, err = p.SetPolicy(policy, r.At)
	return err
}

func (p *replay) addOfKey(kind keyring.Kind, r store.Record) (err error) {
	i := slices.IndexFunc(p.Keys, func(k keyring.Key) bool { return k.ID == r.Subject })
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
		k.RevokedAt, k.Reason = p.Time, r.Detail["reason"]
	case keyring.Erased:
		k.Wrapped = nil
	case keyring.KeptChanged:
		p.kept[k.ID] = r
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
