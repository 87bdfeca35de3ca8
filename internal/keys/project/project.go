// Package project stores projects and changes their key rings. The rules are in package keyring;
// this one adds permission, key material, the transaction and the audit records.
//
// An operation is planned twice. The first plan, outside any transaction, says whether a new key is needed,
// so that KMS wraps it while no lock is held. The second, under the write lock, is the one that is saved.
// If the two differ, another process got there first, and the operation starts again.
package project

import (
	"regexp"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/wrap"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// Default is the project behind /api/keys and /api/sign.
const Default = "void"

// Project is a key ring with a name. It is not changed in place.
type Project struct {
	Ring      keyring.Ring
	Revision  int64 // grows with each change to this project
	CreatedAt time.Time
	CreatedBy string

	keysDigest       []byte
	mode             int64 // the policy's ledger mode, as it is stored
	created, changed int64 // serials
}

// Name returns the project's name.
func (p Project) Name() string { return p.Ring.Project }

// KeyList returns the public list as it stands at now.
func (p Project) KeyList(now time.Time) wire.KeyList {
	keys := make([]wire.Key, len(p.Ring.Keys))
	for i, k := range p.Ring.Keys {
		keys[i] = PublicKey(k)
	}
	active, _ := p.Ring.Active(now)
	return wire.NewKeyList(active.ID, keys)
}

// PublicKey returns a key as the key list shows it, without its private half.
func PublicKey(k keyring.Key) wire.Key {
	return wire.Key{
		ID: k.ID, Public: k.Public, ValidFrom: k.ValidFrom, ValidUntil: k.ValidUntil,
		RevokedAt: k.RevokedAt, Reason: k.Reason, Kept: k.Kept, KeptLater: k.KeptLater(),
	}
}

// Summary is a project as lists and replies show it.
type Summary struct {
	Name         string         `json:"name"`
	Policy       keyring.Policy `json:"policy"`
	Active       *string        `json:"active"`
	NextRotation time.Time      `json:"nextRotation"`
	CreatedAt    time.Time      `json:"createdAt"`
	CreatedBy    string         `json:"createdBy"`
	Warning      string         `json:"warning,omitzero"` // about a drill policy
}

// Summary describes the project as it stands at now.
func (p Project) Summary(now time.Time) Summary {
	s := Summary{
		Name: p.Name(), Policy: p.Ring.Policy, NextRotation: p.Ring.NextRotation(now),
		CreatedAt: p.CreatedAt, CreatedBy: p.CreatedBy, Warning: p.Ring.Policy.Warning(),
	}
	if active, ok := p.Ring.Active(now); ok {
		s.Active = &active.ID
	}
	return s
}

// Projects is the projects of one store.
type Projects struct {
	store    *store.Store
	wrappers *wrap.Set
	ledger   *ledger.Ledger

	cache *store.Cache[Project]
}

// New returns the projects of a store, and has the ledger record their key lists.
func New(s *store.Store, wrappers *wrap.Set, l *ledger.Ledger) *Projects {
	ps := &Projects{store: s, wrappers: wrappers, ledger: l, cache: store.NewCache(s, source)}
	l.ListWith(ps.listForLedger)
	return ps
}

// Cache returns the projects as this process last read them.
func (ps *Projects) Cache() *store.Cache[Project] { return ps.cache }

var validName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,39}$`)

// CheckName refuses what cannot be a project's name. Names become part of URLs, key ids and headers.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return acl.Refuse(acl.InvalidRequest,
			"%.64q cannot be a project's name; use up to 40 lower-case letters, digits and hyphens, starting with a letter", name)
	}
	return nil
}

// NotFound refuses the name of a project that does not exist.
func NotFound(name string) error {
	return acl.Refuse(acl.ProjectNotFound, `there is no project %.64q; check the name, or make it with "voidkeys project create"`, name)
}
