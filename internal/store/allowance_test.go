package store_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/store"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

const (
	entryBytes = 400
	storeLimit = 5 << 20
	nearLimit  = storeLimit / 5
)

func producer(name string) acl.Caller {
	return acl.Caller{ID: "tok_" + name, Name: name, Project: "void"}
}

// limitedStore is a store that may grow to storeLimit. It is measured only when the test says so.
type limitedStore struct {
	*Fixture
	t *testing.T
}

// newLimitedStore returns one with about this much room, and a clock that stands still.
func newLimitedStore(t *testing.T, room int64) limitedStore {
	t.Parallel()
	s := limitedStore{New(t, instance.Config{DataDir: t.TempDir()}), t}
	s.Freeze()
	s.SQL(`CREATE TABLE filler (bytes BLOB)`)
	s.grow(s.measure(s.Store) - room)
	s.measure(s.Store)
	return s
}

func (s limitedStore) grow(bytes int64) {
	s.SQL(fmt.Sprintf(`INSERT INTO filler VALUES (zeroblob(%d))`, bytes))
}

func (s limitedStore) measure(replica *store.Store) (room int64) {
	stop := replica.WatchRoom(s.t.Context(), storeLimit)
	stop()
	room, _ = replica.Room()
	return room
}

// takeUntilRefused returns how much the caller got, and the refusal.
func takeUntilRefused(replica *store.Store, caller acl.Caller) (taken int64, err error) {
	for {
		if err := replica.TakeRoom(caller, entryBytes); err != nil {
			return taken, err
		}
		taken += entryBytes
	}
}

func TestRunawayOnThreeReplicasDoesNotStopAModestProducerForADay(t *testing.T) {
	s := newLimitedStore(t, nearLimit)
	replicas := []*store.Store{s.Store, s.Open().Store, s.Open().Store}
	for hour := range 24 {
		for _, replica := range replicas {
			s.measure(replica)
			taken, err := takeUntilRefused(replica, producer("runaway"))
			Refused(t, err, acl.RateLimited, "near its limit", "send less", "--max-store-size")
			if err := replica.TakeRoom(producer("modest"), entryBytes); err != nil {
				t.Fatalf("in hour %d: %v", hour, err)
			}
			s.grow(taken + entryBytes)
		}
		s.Advance(time.Hour)
	}
	if room := s.measure(s.Store); room < nearLimit/5 {
		t.Errorf("%d bytes are left of %d", room, nearLimit)
	}
}

func TestFloodIsSlowedAtTheLastFifthWithoutANewMeasurement(t *testing.T) {
	s := newLimitedStore(t, 4*nearLimit)
	room, _ := s.Store.Room()
	var taken atomic.Int64
	var flood sync.WaitGroup
	for range 8 {
		flood.Go(func() {
			bytes, err := takeUntilRefused(s.Store, producer("runaway"))
			if acl.CodeOf(err) != acl.RateLimited {
				t.Errorf("the flood ended with %v", err)
			}
			taken.Add(bytes)
		})
	}
	flood.Wait()
	if left := room - taken.Load(); left >= nearLimit || left < nearLimit*7/8 {
		t.Errorf("the flood left %d bytes, and the last fifth is %d", left, nearLimit)
	}
	Must(0, s.Store.TakeRoom(producer("modest"), entryBytes))
}

func TestOneLargeRequestCannotTakeTheLastFifth(t *testing.T) {
	s := newLimitedStore(t, 2*nearLimit)
	Refused(t, s.Store.TakeRoom(producer("large"), 3*nearLimit), acl.StorageLow)
	Refused(t, s.Store.TakeRoom(producer("large"), 3*nearLimit/2), acl.RateLimited)
	Must(0, s.Store.TakeRoom(producer("large"), nearLimit/2))
}

func TestReplicaMeasuresAgainAsSoonAsItHasAdmittedMuch(t *testing.T) {
	s := newLimitedStore(t, 4*nearLimit)
	synctest.Test(t, func(t *testing.T) { // in which no timer fires
		defer s.Store.WatchRoom(t.Context(), storeLimit)()
		s.grow(2 * nearLimit) // as other replicas would
		Must(0, s.Store.TakeRoom(producer("busy"), nearLimit/8))
		synctest.Wait()
		if room, _ := s.Store.Room(); room > 2*nearLimit {
			t.Errorf("the replica still counts on %d bytes", room)
		}
	})
}

func TestAllowanceComesBackOverHours(t *testing.T) {
	s := newLimitedStore(t, nearLimit/2)
	first, _ := takeUntilRefused(s.Store, producer("runaway"))
	for _, step := range []struct {
		wait        time.Duration
		least, most int64
	}{
		{-time.Hour, 0, 0},
		{time.Hour + time.Minute, 0, first / 100},
		{4 * time.Hour, first / 3, first / 2},
	} {
		s.Advance(step.wait)
		if taken, _ := takeUntilRefused(s.Store, producer("runaway")); taken < step.least || taken > step.most {
			t.Errorf("after %v it took %d bytes, want %d to %d", step.wait, taken, step.least, step.most)
		}
	}
}

func TestSlowedTokenGoesOnAsSoonAsTheLimitIsRaised(t *testing.T) {
	s := newLimitedStore(t, nearLimit/2)
	_, err := takeUntilRefused(s.Store, producer("runaway"))
	Refused(t, err, acl.RateLimited)
	s.Store.WatchRoom(t.Context(), 2*storeLimit)()
	Must(0, s.Store.TakeRoom(producer("runaway"), storeLimit/2))
}

func TestBuiltInCallersAreRefusedOnlyWhenNoRoomIsLeft(t *testing.T) {
	s := newLimitedStore(t, nearLimit/2)
	room, _ := s.Store.Room()
	taken, err := takeUntilRefused(s.Store, acl.Operator)
	Refused(t, err, acl.StorageLow)
	if room-taken >= entryBytes {
		t.Errorf("the operator got %d bytes of %d", taken, room)
	}
	Refused(t, s.Store.TakeRoom(producer("modest"), entryBytes), acl.StorageLow)
	if slowed := s.Store.SlowedTokens(); len(slowed) > 0 {
		t.Errorf("%v are blamed", slowed)
	}
}

func TestStoreWithNoKnownLimitSlowsNobody(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		Must(0, s.Store.TakeRoom(producer("runaway"), 1<<50))
		s.Store.WatchRoom(t.Context(), 1)()
		Refused(t, s.Store.TakeRoom(producer("runaway"), 0), acl.StorageLow)
	})
}

func TestSlowedTokenIsNamedWhileItIsRefusedAndLoggedOnceAMinute(t *testing.T) {
	s := newLimitedStore(t, nearLimit/2)
	Must(0, s.Store.TakeRoom(producer("modest"), entryBytes))
	for range 4 {
		_, err := takeUntilRefused(s.Store, producer("runaway"))
		Refused(t, err, acl.RateLimited)
		s.Advance(30 * time.Second)
	}
	line := `"msg":"the store is near its limit; slowing a token that is filling it","token":"tok_runaway","name":"runaway","project":"void"`
	if n := strings.Count(s.Log(), line); n != 2 {
		t.Errorf("%d lines in two minutes:\n%s", n, s.Log())
	}
	if slowed := s.Store.SlowedTokens(); len(slowed) != 1 || slowed[0].ID != "tok_runaway" || slowed[0].Project != "void" {
		t.Errorf("the slowed tokens are %v", slowed)
	}
	s.Advance(5 * time.Minute)
	if slowed := s.Store.SlowedTokens(); len(slowed) > 0 {
		t.Errorf("%v are still named", slowed)
	}
}

func TestCrowdOfTokensNeitherFreesNorHidesARunaway(t *testing.T) {
	s := newLimitedStore(t, nearLimit/2)
	_, err := takeUntilRefused(s.Store, producer("runaway"))
	Refused(t, err, acl.RateLimited)
	for i := range 1500 {
		member := producer(fmt.Sprint(i))
		Must(0, s.Store.TakeRoom(member, 1))
		Refused(t, s.Store.TakeRoom(member, nearLimit/4), acl.RateLimited)
	}
	Refused(t, s.Store.TakeRoom(producer("runaway"), entryBytes), acl.RateLimited)
	slowed := s.Store.SlowedTokens()
	if len(slowed) != 10 || slices.IndexFunc(slowed, func(token store.SlowedToken) bool { return token.ID == "tok_runaway" }) != 0 {
		t.Errorf("the slowed tokens are %v", slowed)
	}
	if tracked := s.Store.TrackedTokens(); tracked > 1024 {
		t.Errorf("%d tokens are held in memory", tracked)
	}
}

func BenchmarkTakeRoom(b *testing.B) {
	s := New(b, instance.Config{DataDir: b.TempDir()})
	used := Must(s.Store.DB().Space(b.Context())).Used
	for name, limit := range map[string]int64{"far": 10 * used, "near": used + used/10} {
		b.Run(name, func(b *testing.B) {
			s.Store.WatchRoom(b.Context(), limit)()
			caller := producer("busy")
			for b.Loop() {
				Must(0, s.Store.TakeRoom(caller, 0))
			}
		})
	}
}
