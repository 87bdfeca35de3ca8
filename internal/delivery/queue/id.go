package queue

import (
	"crypto/rand"
	"encoding/binary"
	"sync"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
)

var entropy = &ulid.LockedMonotonicReader{MonotonicReader: ulid.Monotonic(rand.Reader, 0)}

// newID returns a ULID. Those of one process sort in the order in which they were made.
func newID(now time.Time) string { return ulid.MustNew(ulid.Timestamp(now), entropy).String() }

// firstID returns what sorts before every id made at or after a time.
func firstID(at time.Time) string {
	var id ulid.ULID
	_ = id.SetTime(uint64(max(at.UnixMilli(), 0))) // fails only after the year 10000
	return id.String()
}

// timeOf returns when an id was made.
func timeOf(id string) time.Time {
	parsed, _ := ulid.Parse(id) // the ids of authentic rows are our own
	return parsed.Timestamp().UTC()
}

// newDeliveryID is newID with a sequence for each tenant. In a shared one, the gap between two ids of the
// same millisecond would tell a tenant how many deliveries went to others.
func newDeliveryID(now time.Time, to *endpoint.Endpoint) string {
	if to.Tenant() == "" {
		return newID(now)
	}
	return tenantIDs.next(ulid.Timestamp(now), to.Project+"/"+to.Tenant()).String()
}

var tenantIDs = sequences{last: map[string]ulid.ULID{}}

// sequences makes ULIDs that rise under each name, and have nothing but the time in common between names.
type sequences struct {
	mu          sync.Mutex
	millisecond uint64
	last        map[string]ulid.ULID // in that millisecond
}

func (s *sequences) next(millisecond uint64, name string) ulid.ULID {
	s.mu.Lock()
	defer s.mu.Unlock()
	if millisecond != s.millisecond {
		s.millisecond = millisecond
		clear(s.last)
	}
	id, found := s.last[name]
	if found {
		binary.BigEndian.PutUint64(id[8:], binary.BigEndian.Uint64(id[8:])+1)
	} else {
		id = ulid.MustNew(millisecond, rand.Reader)
	}
	s.last[name] = id
	return id
}
