package keyring

import (
	"fmt"
	"time"
)

const (
	// leadMargin covers the 2 s in which replicas see a change, and rounding to whole seconds.
	leadMargin = Duration(5 * time.Second)
	// longest keeps every sum of policy durations far from overflow.
	longest = Duration(36500 * day)
)

// Policy is a project's rotation schedule, in whole seconds, and how its signatures are recorded.
type Policy struct {
	KeyLifetime Duration `json:"keyLifetime"` // a new key's window
	RenewBefore Duration `json:"renewBefore"` // how long before a key ends its successor is published
	PublishLead Duration `json:"publishLead"` // the least notice before a new key signs
	KeysMaxAge  Duration `json:"keysMaxAge"`  // how long receivers may cache the key list

	Ledger LedgerMode `json:"ledger"`
}

// DefaultPolicy rotates once a year, for receivers that cache the key list for an hour.
func DefaultPolicy() Policy {
	return Policy{
		KeyLifetime: Duration(365 * day),
		RenewBefore: Duration(30 * day),
		PublishLead: Duration(3 * time.Hour),
		KeysMaxAge:  Duration(time.Hour),
	}
}

// Validate refuses a policy unless lifetime > renew-before > lead ≥ 2 × max-age + 5 s.
// Max-age counts twice because a receiver may cache a list that a shared cache has already held.
func (p Policy) Validate() error {
	for _, field := range []struct {
		name  string
		value Duration
	}{
		{"key lifetime", p.KeyLifetime}, {"renew-before", p.RenewBefore},
		{"publish lead", p.PublishLead}, {"keys max-age", p.KeysMaxAge},
	} {
		if field.value < 0 || field.value > longest || field.value%Duration(time.Second) != 0 {
			return fmt.Errorf("%s is %s; give whole seconds between 0s and %s", field.name, field.value, longest)
		}
	}
	switch least := 2*p.KeysMaxAge + leadMargin; {
	case p.KeyLifetime <= p.RenewBefore:
		return fmt.Errorf("key lifetime (%s) must be longer than renew-before (%s), or a new key is due at once; lengthen the lifetime or shorten renew-before",
			p.KeyLifetime, p.RenewBefore)
	case p.RenewBefore <= p.PublishLead:
		return fmt.Errorf("renew-before (%s) must be longer than the publish lead (%s), or every renewal is late; lengthen renew-before or shorten the lead",
			p.RenewBefore, p.PublishLead)
	case p.PublishLead < least:
		return fmt.Errorf("publish lead (%s) must be at least twice keys max-age (%s) plus %s, or a key signs before receivers know it; lengthen the lead to %s or shorten max-age",
			p.PublishLead, p.KeysMaxAge, leadMargin, least)
	}
	return nil
}

// Warning says why a valid policy suits only a drill, or is empty.
func (p Policy) Warning() string {
	switch {
	case p.PublishLead <= Duration(time.Hour):
		return fmt.Sprintf("a publish lead of %s suits only a drill: a receiver that caches the key list for an hour will meet keys it does not know", p.PublishLead)
	case p.KeysMaxAge < Duration(time.Minute):
		return fmt.Sprintf("a keys max-age of %s suits only a drill: every receiver will fetch the key list that often", p.KeysMaxAge)
	}
	return ""
}

// PolicyChange is part of a policy. A nil field keeps its value.
type PolicyChange struct {
	KeyLifetime *Duration   `json:"keyLifetime,omitzero"`
	RenewBefore *Duration   `json:"renewBefore,omitzero"`
	PublishLead *Duration   `json:"publishLead,omitzero"`
	KeysMaxAge  *Duration   `json:"keysMaxAge,omitzero"`
	Ledger      *LedgerMode `json:"ledger,omitzero"`
}

// Apply returns p with the change made. The result still has to be validated.
func (c PolicyChange) Apply(p Policy) Policy {
	return Policy{
		KeyLifetime: pick(c.KeyLifetime, p.KeyLifetime),
		RenewBefore: pick(c.RenewBefore, p.RenewBefore),
		PublishLead: pick(c.PublishLead, p.PublishLead),
		KeysMaxAge:  pick(c.KeysMaxAge, p.KeysMaxAge),
		Ledger:      pick(c.Ledger, p.Ledger),
	}
}

func pick[T any](changed *T, present T) T {
	if changed != nil {
		return *changed
	}
	return present
}

// SetPolicy returns the ring under a new policy. No window moves. Receivers may still hold a list
// fetched under the old max-age, so a shortened lead waits until the old one has passed once.
func (r Ring) SetPolicy(p Policy, now time.Time) (Ring, error) {
	if err := p.Validate(); err != nil {
		return Ring{}, err
	}
	r.Time = r.timeAt(now)
	if p.PublishLead < r.Policy.PublishLead {
		r.NoticeUntil = r.afterNotice(r.Time)
	}
	r.Policy = p
	return r, nil
}
