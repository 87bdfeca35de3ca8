package rebuild

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/times"
)

// The reasons that the key list gives. None is the mirror's text, which may be the thief's.
const (
	stolenReason    = "a server or the store key was stolen"
	laterKeyReason  = "made after the checkpoint from which the store was rebuilt"
	laterRevocation = "revoked after the checkpoint from which the store was rebuilt"
)

// erasureDelay is how much later than planned a private half may have been erased, if the due check ran only daily.
const erasureDelay = 3 * 24 * time.Hour

// DeclineAll, in place of a key's id, declines every later change.
const DeclineAll = "all"

// Later is a revocation or a withdrawal that the mirror claims was made after the trusted tree.
type Later struct {
	Project, KeyID string
	Reason         string // the mirror's
	Size           int64  // how many entries the key keeps with it
	Except         []wire.Exception
	Declined       bool
}

func (l Later) String() string {
	text := fmt.Sprintf("key %s of project %s is revoked (%.200q), and keeps ", l.KeyID, l.Project, l.Reason)
	switch {
	case l.Size == 0:
		return text + "NOTHING"
	case len(l.Except) == 0:
		return text + fmt.Sprintf("its signatures among the first %d entries", l.Size)
	}
	return text + fmt.Sprintf("its signatures among the first %d entries, less %s", l.Size, project.DescribeExceptions(l.Except))
}

// revokeReached revokes the keys whose private halves the store may still have had when the checkpoint was saved.
func (p *Plan) revokeReached(s *project.Salvage) {
	for i := range s.Keys {
		key := &s.Keys[i]
		reached := slices.ContainsFunc(s.Keys, func(twin project.SalvagedKey) bool {
			return twin.Was.Public.Equal(key.Was.Public) && p.mayHaveHeld(s, twin.Was)
		})
		if reached && !key.Revoked() {
			key.Reason, key.Size = stolenReason, p.Tree.N
		}
	}
}

// mayHaveHeld takes the start of the next key for the time at which a key was seen to have ended.
func (p *Plan) mayHaveHeld(s *project.Salvage, key keyring.Key) bool {
	var seen time.Time
	for _, next := range s.Keys {
		if start := next.Was.ValidFrom; !start.Before(key.ValidUntil) {
			seen = times.Earlier(seen, start)
		}
	}
	erased := s.Policy.ErasureTime(key.ValidUntil, cmp.Or(seen, key.ValidUntil))
	return key.ValidUntil.IsZero() || p.LastAt.Before(erased.Add(erasureDelay))
}

// revoke is for a key that nothing vouches for. It keeps the trusted tree only if it signed there. That can make
// nothing else stand, since each entry has its snapshot's hash and its signature.
func (p *Plan) revoke(key *project.SalvagedKey, name, reason string) {
	key.Reason, key.Size = reason, 0
	if p.Signers[name][key.Was.ID] {
		key.Size = p.Tree.N
	}
}

// addLaterKeys lists as revoked the keys that only a claim has. owned has the public keys of every project so far.
func (p *Plan) addLaterKeys(s *project.Salvage, claimed []project.SalvagedKey, owned map[string]bool) {
	for _, c := range claimed {
		was := c.Was
		i := slices.IndexFunc(s.Keys, func(k project.SalvagedKey) bool { return k.Was.ID == was.ID })
		switch {
		case i >= 0 && s.Keys[i].Was.Public.Equal(was.Public):
		case i >= 0 || owned[string(was.Public)]:
			p.Warn("A later list of project %s has key %s with an id or a public key that is another's. It is left out.", s.Name, was.ID)
		default:
			key := project.SalvagedKey{Was: keyring.Key{ID: was.ID, Public: was.Public, ValidFrom: was.ValidFrom, ValidUntil: was.ValidUntil}}
			p.revoke(&key, s.Name, laterKeyReason)
			s.Keys, owned[string(was.Public)] = append(s.Keys, key), true
		}
	}
}

// applyAudited applies the revocations and withdrawals in the trusted audit log. The trusted list lacks those that
// were made while the store was suspended, and a thief can take them out of the mirror's.
func (p *Plan) applyAudited(s *project.Salvage, versions []project.SalvagedKey) {
	for i, key := range s.Keys {
		audited, found, whole := p.old.keys.Revocation(s.Name, key.Was, versions)
		if !found {
			continue
		}
		s.Keys[i] = p.narrowed(key, audited)
		if key.Was.RevokedAt.IsZero() {
			s.Keys[i].Reason = cmp.Or(audited.Was.Reason, s.Keys[i].Reason)
		}
		if !whole {
			p.Warn("No list has all that was withdrawn from key %s, so it keeps only what came before. Withdraw again before you keep more.", key.Was.ID)
		}
	}
}

// narrow applies the revocations and withdrawals in a claim, as far as they take something away.
func (p *Plan) narrow(s *project.Salvage, claimed []project.SalvagedKey) {
	for _, c := range claimed {
		if c.Was.RevokedAt.IsZero() {
			continue
		}
		for i, key := range s.Keys {
			if !key.Was.Public.Equal(c.Was.Public) {
				continue
			}
			next := p.narrowed(key, c)
			takesNothing := key.Revoked() && next.Size == key.Size && (key.Size == 0 || slices.Equal(next.Except, key.Except))
			later := Later{s.Name, c.Was.ID, c.Was.Reason, next.Size, next.Except, p.declines(c.Was.ID)}
			if !takesNothing {
				p.noteLater(later)
			}
			if !later.Declined {
				s.Keys[i] = next
			}
		}
	}
}

func (p *Plan) narrowed(key, claim project.SalvagedKey) project.SalvagedKey {
	if !key.Revoked() {
		key.Reason, key.Size = laterRevocation, p.Tree.N
	}
	beyondTree := func(e wire.Exception) bool { return e.From >= p.Tree.N }
	key.Size = min(key.Size, claim.Size)
	key.Except = keyring.Union(key.Except, slices.DeleteFunc(slices.Clone(claim.Except), beyondTree))
	return key
}

func (p *Plan) declines(id string) bool {
	return slices.Contains(p.Decline, id) || slices.Contains(p.Decline, DeclineAll)
}

// noteLater keeps one note for each key.
func (p *Plan) noteLater(l Later) {
	p.later = slices.DeleteFunc(p.later, func(earlier Later) bool { return earlier.Project == l.Project && earlier.KeyID == l.KeyID })
	p.later = append(p.later, l)
}

// checkDeclined refuses an id that declines nothing, since a slip would let the change that was meant apply.
func (p *Plan) checkDeclined() error {
	for _, id := range p.Decline {
		if id != DeclineAll && !slices.ContainsFunc(p.later, func(l Later) bool { return l.KeyID == id }) {
			return fmt.Errorf("--decline %.80q names no key with a later revocation or withdrawal; --dry-run lists them", id)
		}
	}
	return nil
}
