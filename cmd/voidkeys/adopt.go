package main

import (
	"context"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// An unset shell variable must not turn an adoption into a fresh start.
type adoptFlags struct {
	AdoptKeys       string `notempty:"" placeholder:"FILE" help:"Take over this key list, as saved from /api/keys. Ids and windows are kept."`
	AdoptPrivateKey string `notempty:"" placeholder:"FILE" help:"The PKCS#8 private key, PEM or DER, of the list's active key; - is standard input."`
	AdoptKeyID      string `name:"adopt-key-id" placeholder:"ID" help:"The private key's id, if it is not the list's active key, or there is no list."`
	AcceptLoss      bool   `help:"Take over the list without a private key. A new key signs at once, with no notice."`

	AcceptLedgerLoss bool `help:"Take over a list whose revoked keys keep signatures that this store's ledger lacks."`
}

func (f *adoptFlags) check() error {
	switch hasKey := f.AdoptPrivateKey != ""; {
	case f.AdoptKeys == "" && (!hasKey || f.AdoptKeyID == ""):
		return usagef("give the published key list with --adopt-keys, so that no key vanishes from it; " +
			"if there has never been one, give --adopt-private-key and the id that receivers know it by, with --adopt-key-id")
	case hasKey && f.AcceptLoss:
		return usagef("--accept-loss is for a private key that is lost; leave out either it or --adopt-private-key")
	case !hasKey && (!f.AcceptLoss || f.AdoptKeyID != ""):
		return usagef("give the active key with --adopt-private-key; if it is lost, --adopt-keys with only --accept-loss starts a new key with no notice")
	}
	return nil
}

// read returns nil if nothing is to be adopted. Its errors leave out the files' names, because a key
// may have been given in place of one.
func (f *adoptFlags) read(con *console) (*project.Adoption, error) {
	if *f == (adoptFlags{}) {
		return nil, nil
	}
	if err := f.check(); err != nil {
		return nil, err
	}
	if f.AdoptKeys == "" {
		seed, err := parseFile(con, "--adopt-private-key", f.AdoptPrivateKey, project.ParsePrivateKey)
		if err != nil {
			return nil, err
		}
		return project.AdoptionOfKey(f.AdoptKeyID, seed, time.Now())
	}
	list, err := parseFile(con, "--adopt-keys", f.AdoptKeys, wire.ParseKeyList)
	if err != nil {
		return nil, err
	}
	a := &project.Adoption{List: list, KeyID: f.AdoptKeyID, AcceptLedgerLoss: f.AcceptLedgerLoss}
	if !f.AcceptLoss {
		a.Seed, err = parseFile(con, "--adopt-private-key", f.AdoptPrivateKey, project.ParsePrivateKey)
	}
	return a, err
}

// noteAdoption says where the new project differs from the list, and what the operator must see to.
func noteAdoption(con *console, a *project.Adoption, ring keyring.Ring) {
	if a == nil {
		return
	}
	now, signer := time.Now(), firstSigner(ring)
	if a.Unlisted {
		con.note("Adopted %s, valid until %s.", signer.ID, stamp(signer.ValidUntil))
		con.note("Warning: no key list was given, so it is the only key published. What older keys signed will not verify; they need --adopt-keys.")
		return
	}
	con.note("Adopted the key list: %d trusted, %d revoked.", len(a.List.Keys), len(a.List.Revoked))
	for _, listed := range slices.Concat(a.List.Keys, a.List.Revoked) {
		k, _ := ring.Find(listed.ID)
		if listed.ValidUntil.IsZero() {
			con.note("Key %s had no validUntil, and now has %s.", k.ID, stamp(k.ValidUntil))
		}
		if k.ID != signer.ID && k.RevokedAt.IsZero() && k.ValidUntil.After(now) {
			con.note("Warning: %s is valid until %s and will never sign here. Receivers trust it until you revoke it.", k.ID, stamp(k.ValidUntil))
		}
	}
	if a.Seed.Empty() {
		con.note("WARNING: no private key was adopted. %s signs with no notice, so receivers fail until they fetch the key list again.", signer.ID)
	} else if len(ring.RotateIfDue(now).Changes) > 0 {
		con.note(`Warning: %s ends at %s and is due for a successor. Start a server, or run "voidkeys rotate --if-due", before then.`, signer.ID, stamp(signer.ValidUntil))
	}
}

// firstSigner returns the one key of a new ring that has a private half.
func firstSigner(ring keyring.Ring) keyring.Key {
	return ring.Keys[slices.IndexFunc(ring.Keys, func(k keyring.Key) bool { return len(k.Wrapped) > 0 })]
}

type adoptLedgerFlags struct {
	AdoptLedger string `notempty:"" placeholder:"SOURCE" help:"Take over the entries of a lost store from its mirror or an export: a folder or s3://BUCKET/PREFIX."`
	LedgerKey   string `placeholder:"KEY" help:"Either public key of the old ledger, or a file that holds it. It must have signed the checkpoint of --adopt-ledger."`
	Checkpoint  string `notempty:"" placeholder:"FILE" help:"After a theft, a checkpoint or receipt that was saved before it. Later entries are dropped."`
}

// read returns nil if no ledger is to be adopted.
func (f *adoptLedgerFlags) read(ctx context.Context, con *console) (*ledger.Adoption, error) {
	switch vouched := f.LedgerKey != "" || f.Checkpoint != ""; {
	case f.AdoptLedger == "" && vouched:
		return nil, usagef("--ledger-key and --checkpoint vouch for a ledger to adopt; add --adopt-ledger")
	case f.AdoptLedger == "":
		return nil, nil
	case !vouched:
		return nil, usagef("nothing vouches for --adopt-ledger; add --ledger-key or, if that key may have been stolen, --checkpoint")
	}
	source, err := openSource(ctx, "--adopt-ledger", f.AdoptLedger)
	if err != nil {
		return nil, err
	}
	return readAdoption(con, source, f.LedgerKey, f.Checkpoint)
}

// readAdoption takes the values of --ledger-key and --checkpoint.
func readAdoption(con *console, source *ledger.Source, key, checkpoint string) (*ledger.Adoption, error) {
	a := &ledger.Adoption{Source: source, Progress: con.progress}
	if key != "" {
		pinned, err := readLedgerKey(key)
		if err != nil {
			return nil, err
		}
		a.Key = pinned.String()
	}
	if checkpoint != "" {
		tree, err := parseFile(con, "--checkpoint", checkpoint, parseTree)
		if err != nil {
			return nil, err
		}
		a.Saved = &tree
	}
	return a, nil
}

func noteAdoptedLedger(con *console, a *ledger.Adoption, result instance.InitResult) {
	l := result.AdoptedLedger
	if l == nil {
		return
	}
	con.note("Adopted %d entries. The ledger goes on under a new name and key: %s. Pin the key that \"voidkeys ledger show --key\" prints.", l.Size, l.Name)
	for _, earlier := range l.Previous {
		if earlier.Key != a.Key {
			con.note("Warning: only the mirror says that the ledger once had this key, which is now published: %s", earlier.Key)
		}
	}
	for _, u := range result.Unprovable {
		con.note("Warning: %s.", u)
	}
}
