package withdrawal_test

import (
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// signing is one time that a caller was given a signature, and what has been said of it since.
type signing struct {
	wire.Signature
	text, actor string
	copyOf      string // the signature that the queue replaced with this one
	at          time.Time
	checkpoint  ledger.Tree // saved just afterwards

	unkept, byActor, byHash bool // the three ways to fall
}

func (s signing) holds() bool { return !s.unkept && !s.byActor && !s.byHash }

// holder is a token.
type holder struct {
	acl.Caller
	maker   string
	revoked bool
}

// sent is a delivery, and the signing whose signature it last carried.
type sent struct {
	id, publisher string
	signing       int
}

// model is what should stand. It knows nothing of trees, indexes or exceptions.
type model struct {
	signings []signing
	tokens   []holder // each after its maker
	sent     []sent
}

func (m model) stands(sig string) bool {
	return slices.ContainsFunc(m.signings, func(s signing) bool { return s.Sig == sig && s.holds() })
}

func (m model) count(keyID string) (kept, voided, rescued int64) {
	for _, s := range m.signings {
		switch {
		case s.KeyID != keyID:
		case s.holds():
			kept++
		case m.stands(s.Sig):
			kept++
			rescued++
		default:
			voided++
		}
	}
	return kept, voided, rescued
}

func (m model) each(change func(*signing)) {
	for i := range m.signings {
		change(&m.signings[i])
	}
}

func (m model) withdrawActor(id string, since time.Time) {
	family := map[string]bool{}
	for i, h := range m.tokens {
		if h.ID == id || family[h.maker] {
			family[h.ID], m.tokens[i].revoked = true, true
		}
	}
	m.each(func(s *signing) { s.byActor = s.byActor || family[s.actor] && !s.at.Before(since) })
}

func (m model) withdrawText(text string) {
	m.each(func(s *signing) { s.byHash = s.byHash || s.text == text })
}

func (m model) keep(keyID string, until time.Time) {
	m.each(func(s *signing) {
		if s.KeyID == keyID {
			s.unkept = s.at.After(until)
		}
	})
}

// dropCopies withdraws each copy of a void signature, unless a caller has had the same signed anew.
func (m model) dropCopies() (dropped bool) {
	for i := range m.signings { // a copy comes after its original
		c := m.signings[i]
		anew := slices.ContainsFunc(m.signings, func(s signing) bool { return s.Sig == c.Sig && s.copyOf == "" && s.holds() })
		if c.copyOf != "" && c.holds() && !m.stands(c.copyOf) && !anew {
			m.each(func(s *signing) { s.byHash = s.byHash || s.Sig == c.Sig })
			dropped = true
		}
	}
	return dropped
}
