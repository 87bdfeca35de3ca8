package queue

import (
	"fmt"
	"testing"
)

// hang gives each of n endpoints of a project all the attempts that it is allowed, and ends none of them.
func (r room) hang(project string, n int, like lane, bytes int64) (attempts int64) {
	for range n {
		for p := (place{project, fmt.Sprint(len(r.loads)), like.slow, bytes}); r.admits(p, like.width); attempts++ {
			r.take(p)
		}
	}
	return attempts
}

func TestHangingEndpointsCannotTakeAllTheRoom(t *testing.T) {
	slow, quick := lane{width: slowWidth, slow: true}, lane{width: maxWidth}
	for _, c := range []struct {
		name      string
		endpoints int
		like      lane
		bytes     int64
		project   string // of a healthy endpoint
		left      int64  // attempts for it
	}{
		{"known to be slow", 10000, slow, 0, "same", maxWidth},
		{"known to be slow, with large bodies", 10000, slow, 11 << 20, "same", 1},
		{"quick until now", 200, quick, 0, "same", 1},
		{"new", 400, *newLane(""), 0, "same", 1},
		{"quick until now", 10000, quick, 0, "other", maxWidth},
		{"quick until now, with large bodies", 10000, quick, 2 << 20, "other", 1},
	} {
		r := newRoom(maxInFlight)
		taken := r.hang("same", c.endpoints, c.like, c.bytes)
		if got := r.hang(c.project, 1, quick, c.bytes); taken == 0 || got != c.left {
			t.Errorf("%d endpoints that are %s took %d attempts and left a healthy one %d, want %d", c.endpoints, c.name, taken, got, c.left)
		}
	}
}
