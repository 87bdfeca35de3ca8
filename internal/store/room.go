package store

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

const (
	// maxReserve is the part of a SQLite volume that is kept from events and signatures. On a small
	// volume it is a quarter.
	maxReserve = 256 << 20
	// floodRate, in bytes a second, is faster than any store fills. It decides how soon to measure again.
	floodRate = 200 << 20

	measureSoonest = 50 * time.Millisecond
	measureLatest  = 5 * time.Second

	// zoneParts makes the last fifth of what a store can grow to the zone in which tokens have allowances.
	zoneParts = 5
	// remeasureParts has a replica measure again once it has admitted a sixteenth of the zone, or of what is
	// left of it. It cannot otherwise see what the other replicas admit.
	remeasureParts = 16
)

// room is what a replica knows of the space that the store has left.
type room struct {
	measured  atomic.Pointer[measurement] // nil until there is one
	admitted  atomic.Int64                // bytes, since the store was opened
	remeasure chan struct{}               // set before the first measurement

	mu    sync.Mutex        // makes checking and taking room one step, and guards usage
	usage map[string]*usage // by token id
}

type measurement struct {
	room     int64
	zone     int64 // with less room than this, the store is near its limit
	admitted int64 // what room.admitted was when the measurement began
}

// ErrStorageLow is the refusal of a store that has no room.
var ErrStorageLow = acl.Refuse(acl.StorageLow, "the store is nearly full, so it takes no new events and gives no signature that it would have to record; "+
	"the operator must enlarge its volume, raise --max-store-size or shorten --retention")

// CheckRoom refuses what would add to a store that is nearly full. The room that is left is for
// revocations, other changes, and delivering what was accepted. It reads only memory.
func (s *Store) CheckRoom() error {
	if room, known := s.Room(); known && room <= 0 {
		return ErrStorageLow
	}
	return nil
}

// TakeRoom is CheckRoom for a caller who is about to add some bytes. While the store is near its limit, it also
// refuses a token that is past its allowance, with acl.RateLimited. It reads only memory.
func (s *Store) TakeRoom(caller acl.Caller, bytes int64) error {
	s.room.mu.Lock()
	defer s.room.mu.Unlock()
	last := s.room.measured.Load()
	if last == nil {
		return nil
	}
	since := s.room.admitted.Load() - last.admitted + bytes
	left := last.room - since
	if last.room <= 0 || left < 0 {
		return ErrStorageLow
	}
	if left < last.zone && caller.IsToken() {
		if err := s.takeAllowance(caller, bytes, left); err != nil {
			return err
		}
	}
	s.room.admitted.Add(bytes)
	if since > min(last.room, last.zone)/remeasureParts {
		select {
		case s.room.remeasure <- struct{}{}:
		default:
		}
	}
	return nil
}

// Room returns how many bytes may be added before CheckRoom refuses, as WatchRoom last found it.
func (s *Store) Room() (bytes int64, known bool) {
	if last := s.room.measured.Load(); last != nil {
		return last.room, true
	}
	return 0, false
}

// WatchRoom measures the store now, and again until stop is called. A maxSize of 0 sets no limit but
// the disk's, and only SQLite's disk can be seen.
func (s *Store) WatchRoom(ctx context.Context, maxSize int64) (stop func()) {
	if maxSize == 0 && !s.db.HasVolume() {
		return func() {}
	}
	s.room.remeasure = make(chan struct{}, 1)
	delay := s.measure(ctx, maxSize)
	return wait.Start(ctx, func(ctx context.Context) {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(delay):
			case <-s.room.remeasure:
			}
			delay = s.measure(ctx, maxSize)
		}
	})
}

// measure returns how long its result is good for. If it fails, the last result stands.
func (s *Store) measure(ctx context.Context, maxSize int64) time.Duration {
	admitted := s.room.admitted.Load()
	space, err := s.db.Space(ctx)
	room, known := RoomIn(space, maxSize)
	if err != nil || !known {
		return measureLatest
	}
	wasLow := s.CheckRoom() != nil
	s.room.measured.Store(&measurement{room: room, zone: (space.Used + room) / zoneParts, admitted: admitted})
	switch {
	case room <= 0 && !wasLow:
		s.log.Error("the store is nearly full; refusing events and recording no signatures", "used", space.Used, "free", space.Free)
	case room > 0 && wasLow:
		s.log.Info("the store has room again")
	}
	if room > 0 && space.Free > reserveOf(space) {
		if err := s.db.KeepSpare(); err != nil {
			s.log.Debug("cannot keep room for revocations", "error", err)
		}
	}
	if room <= 0 || !s.db.HasVolume() { // PostgreSQL looks at each of its files
		return time.Second
	}
	return min(max(time.Duration(room/(floodRate/1000))*time.Millisecond, measureSoonest), measureLatest)
}

func reserveOf(space db.Space) int64 { return min(space.Volume/4, maxReserve) }

// RoomIn returns how many bytes a store may still add, if that can be known.
func RoomIn(space db.Space, maxSize int64) (room int64, known bool) {
	if space.Volume == 0 {
		return maxSize - space.Used, maxSize > 0
	}
	reserve := reserveOf(space)
	room = space.Free + space.Reusable - reserve
	if space.Free < reserve/4 { // each write goes first to the write-ahead log, which cannot reuse the file's pages
		room = min(room, 0)
	}
	if maxSize > 0 {
		room = min(room, maxSize-space.Used)
	}
	return room, true
}
