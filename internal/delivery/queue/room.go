package queue

import (
	"maps"

	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
)

// What one replica may have in flight. Slow endpoints get a part, so there is always room for the
// others. Only large bodies count as bytes, and each bound may be passed by one of them.
const (
	maxInFlight = 1024 // fewer if the process may open few files
	maxIdle     = 256  // connections, for each of the two clients
	slowShare   = 4    // slow endpoints get one part in this many
	// A project may hold this many times what it leaves free, so however many of its endpoints hang,
	// the next project finds room.
	projectShare = 3

	smallBody = 16 << 10
	maxBytes  = 16 << 20
	slowBytes = 4 << 20
	laneBytes = 2 << 20
)

type load struct{ attempts, bytes int64 }

func (l load) fits(bytes int64, limit load) bool {
	return l.attempts < limit.attempts && (bytes == 0 || l.bytes < limit.bytes)
}

// pool is a set of attempts that has a bound. The zero pool is all of them.
type pool struct {
	project, endpointID string
	slow                bool
}

// room is the load of each pool that has any.
type room struct {
	capacity int64
	loads    map[pool]load
}

func newRoom(capacity int64) room { return room{capacity, map[pool]load{}} }

// place is what one attempt takes of the room.
type place struct {
	project, endpointID string
	slow                bool
	bytes               int64
}

func placeFor(e *endpoint.Endpoint, l *lane, bodySize int64) place {
	if bodySize <= smallBody {
		bodySize = 0
	}
	return place{e.Project, e.ID, l.slow, bodySize}
}

// admits reports whether there is a place for one more attempt, in a lane of the given width.
func (r room) admits(p place, width int64) bool {
	all, project := r.loads[pool{}], r.loads[pool{project: p.project}]
	if project.attempts >= r.capacity/2 {
		width = 1 // a busy project's quick endpoints might all start to hang, and take the rest
	}
	return all.fits(p.bytes, load{r.capacity, maxBytes}) &&
		project.fits(p.bytes, load{projectShare * (r.capacity - all.attempts), projectShare * (maxBytes - all.bytes)}) &&
		r.loads[pool{endpointID: p.endpointID}].fits(p.bytes, load{width, laneBytes}) &&
		(!p.slow || r.loads[pool{slow: true}].fits(p.bytes, load{max(r.capacity/slowShare, 1), slowBytes}))
}

func (r room) take(p place)    { r.add(p, 1) }
func (r room) release(p place) { r.add(p, -1) }
func (r room) clone() room     { return room{r.capacity, maps.Clone(r.loads)} }

func (r room) add(p place, n int64) {
	pools := []pool{{}, {project: p.project}, {endpointID: p.endpointID}}
	if p.slow {
		pools = append(pools, pool{slow: true})
	}
	for _, key := range pools {
		r.loads[key] = load{r.loads[key].attempts + n, r.loads[key].bytes + n*p.bytes}
		if r.loads[key].attempts == 0 {
			delete(r.loads, key)
		}
	}
}
