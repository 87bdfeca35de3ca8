package store

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
)

// Near the store's limit, what a token has added lately may not pass a part of the room that is left. That
// allowance shrinks with the room, so one token never takes the last of it, and the busiest meet it first.
const (
	allowanceParts = 8
	// usageHalfLife is how long it takes for half of what a token added to stop counting.
	usageHalfLife = 4 * time.Hour

	maxTrackedTokens = 1024
	maxSlowedTokens  = 10
	// slowedFor is how long after a refusal a token is still listed as slowed.
	slowedFor      = 5 * time.Minute
	logSlowedEvery = time.Minute
)

var errSlowed = acl.Refuse(acl.RateLimited, "the store is near its limit, and this token has used its share of the room that is left; "+
	"send less, or ask the operator to enlarge the store's volume, raise --max-store-size or shorten --retention")

// usage is what one token has added through this replica while the store was near its limit.
type usage struct {
	project string
	bytes   float64 // as of updated
	updated time.Time
	refused time.Time
	logged  time.Time
}

func (u *usage) at(now time.Time) float64 {
	age := max(now.Sub(u.updated), 0) // a clock may be set back
	return u.bytes * math.Exp2(-float64(age)/float64(usageHalfLife))
}

// takeAllowance charges a token for some bytes, after which the store has the room left. The caller holds room.mu.
func (s *Store) takeAllowance(caller acl.Caller, bytes, left int64) error {
	now := s.Now()
	u := s.room.usageOf(caller, now)
	total := u.at(now) + float64(bytes)
	if total <= float64(left/allowanceParts) {
		u.bytes, u.updated = total, now
		return nil
	}
	u.refused = now
	if now.Sub(u.logged).Abs() >= logSlowedEvery {
		u.logged = now
		s.log.Warn("the store is near its limit; slowing a token that is filling it",
			"token", caller.ID, "name", caller.Name, "project", u.project, "room", left+bytes)
	}
	return errSlowed
}

func (r *room) usageOf(caller acl.Caller, now time.Time) *usage {
	if u, found := r.usage[caller.ID]; found {
		return u
	}
	if r.usage == nil {
		r.usage = map[string]*usage{}
	}
	if len(r.usage) >= maxTrackedTokens {
		r.forgetLightest(now)
	}
	u := &usage{project: cmp.Or(caller.Project, acl.Enclosing(acl.ProjectsOf(caller.Roles)))}
	r.usage[caller.ID] = u
	return u
}

// forgetLightest drops the token that has added least, so a crowd of new tokens does not free a runaway.
func (r *room) forgetLightest(now time.Time) {
	lightest, least := "", math.Inf(1)
	for id, u := range r.usage {
		if bytes := u.at(now); bytes < least {
			lightest, least = id, bytes
		}
	}
	delete(r.usage, lightest)
}

// SlowedToken is a token that TakeRoom has refused for being past its allowance.
type SlowedToken struct {
	ID      string
	Project string // a project's name, or acl.AllProjects
	Bytes   int64  // what counts against its allowance
}

// SlowedTokens returns the tokens that this replica slowed in the last five minutes: the ten that added most, in that order.
func (s *Store) SlowedTokens() []SlowedToken {
	s.room.mu.Lock()
	defer s.room.mu.Unlock()
	now := s.Now()
	var slowed []SlowedToken
	for id, u := range s.room.usage {
		if now.Sub(u.refused) < slowedFor {
			slowed = append(slowed, SlowedToken{ID: id, Project: u.project, Bytes: int64(u.at(now))})
		}
	}
	slices.SortFunc(slowed, func(a, b SlowedToken) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.ID, b.ID))
	})
	return slowed[:min(len(slowed), maxSlowedTokens)]
}
