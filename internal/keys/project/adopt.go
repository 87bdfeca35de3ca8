package project

import (
	"cmp"
	"crypto/ed25519"
	"fmt"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// Adoption is the keys of another service, for a new project to take over.
type Adoption struct {
	List wire.KeyList
	// Seed is the private half of the key that signs, from ParsePrivateKey. Without it the list is
	// kept, and a new key starts with no notice.
	Seed secret.Value
	// KeyID names the key that signs, in place of the list's active one.
	KeyID string
	// AcceptLedgerLoss takes over a list that keeps trees which the store's ledger lacks.
	AcceptLedgerLoss bool
	// Unlisted says that List was never published, and was made by AdoptionOfKey.
	Unlisted bool
}

// inFlight is how long before its adoption a key without a list counts as valid, so that the webhooks
// which it has just signed still verify.
const inFlight = time.Hour

// AdoptionOfKey returns the adoption of one private key for which there is no published list.
func AdoptionOfKey(id string, seed secret.Value, now time.Time) (*Adoption, error) {
	if !wire.ValidKeyID(id) { // it is not quoted, since it may be the key itself
		return nil, acl.Refuse(acl.InvalidRequest, "--adopt-key-id takes up to 200 letters, digits, dots, underscores and hyphens; give the keyId of the key's signatures")
	}
	a := &Adoption{Seed: seed, KeyID: id, Unlisted: true}
	key := wire.Key{ID: id, Public: a.private().Public().(ed25519.PublicKey), ValidFrom: now.Add(-inFlight).UTC().Truncate(time.Second)}
	a.List = wire.NewKeyList(id, []wire.Key{key})
	return a, nil
}

func (a *Adoption) private() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(a.Seed.Reveal()) }

func (a *Adoption) plan(name string, policy keyring.Policy, now time.Time) (keyring.Outcome, error) {
	published := listedKeys(a.List)
	if a.Seed.Empty() {
		return keyring.Adopt(name, policy, published, "", now)
	}
	signer, err := a.signer(published, now)
	if err != nil {
		return keyring.Outcome{}, err
	}
	outcome, err := keyring.Adopt(name, policy, published, signer, now)
	if err != nil {
		err = fmt.Errorf("%w; give the latest list and the key that signs now, or replace --adopt-private-key with --accept-loss to start a new key", err)
	}
	return outcome, err
}

// signer returns the id of the private key. KeyID is quoted only once it is found in the list, since
// a slip of the hand could have put the key itself there.
func (a *Adoption) signer(published []keyring.Key, now time.Time) (string, error) {
	own := wire.Key{Public: a.private().Public().(ed25519.PublicKey)}
	match := slices.IndexFunc(published, func(k keyring.Key) bool { return own.Public.Equal(k.Public) })
	if match < 0 {
		return "", fmt.Errorf("the private key matches no key of the list (its public key is %s); give the key that signs now, and the list of the same service", own.SPKI())
	}
	id := published[match].ID
	wanted, ok := keyring.Ring{Keys: published}.Find(cmp.Or(a.KeyID, a.List.Active, a.newestInWindow(now), id))
	switch {
	case !ok:
		return "", fmt.Errorf("--adopt-key-id names no key of the list; the private key is that of %s", id)
	case own.Public.Equal(wanted.Public):
		return wanted.ID, nil
	case a.KeyID != "":
		return "", fmt.Errorf("the private key is that of %s, not of %s; correct --adopt-private-key or --adopt-key-id", id, wanted.ID)
	}
	return "", fmt.Errorf("the private key is that of %s, but by the list %s signs now; give that key, or --adopt-key-id %[1]s if it may still sign", id, wanted.ID)
}

// newestInWindow stands in for the active key of a list that names none.
func (a *Adoption) newestInWindow(now time.Time) string {
	for _, k := range a.List.Keys {
		if !k.ValidFrom.After(now) && (k.ValidUntil.IsZero() || k.ValidUntil.After(now)) {
			return k.ID
		}
	}
	return ""
}

// requireOwnKeys keeps a key from belonging to two projects, where revoking it in one would leave it
// trusted in the other.
func requireOwnKeys(tx *store.Tx, ring keyring.Ring) error {
	for _, k := range ring.Keys {
		owner, err := db.Value[string](tx, `SELECT project FROM keys WHERE public_key = $1 LIMIT 1`, []byte(k.Public))
		if owner != "" {
			err = acl.Refuse(acl.ProjectExists, "key %s belongs to project %.64q already; use that project", k.ID, owner)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
