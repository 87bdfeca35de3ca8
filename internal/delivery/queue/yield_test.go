package queue

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

// yielding starts a yield, and returns what reports whether it is over.
func yielding(ctx context.Context, q *Queue) (over func() bool) {
	ended, end := context.WithCancel(context.Background())
	go func() {
		defer end()
		q.yield(ctx)
	}()
	synctest.Wait()
	return func() bool {
		synctest.Wait()
		return ended.Err() != nil
	}
}

func idleDispatcher() *dispatcher {
	return &dispatcher{Queue: &Queue{
		options: Options{Deliver: true}, yields: make(chan context.CancelFunc, 1), woken: wakeList{signal: make(chan struct{}, 1)},
	}}
}

func TestWideEventWaitsForAWholeRoundThatBeganAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := idleDispatcher()
		endEarlier := d.beginRound()
		over := yielding(t.Context(), d.Queue)
		endEarlier()
		end := d.beginRound()
		if over() || len(d.woken.signal) == 0 {
			t.Fatal("it did not wait, or left the dispatcher asleep")
		}
		end()
		if !over() {
			t.Error("it waits after the round")
		}
	})
}

func TestStuckDispatcherCostsAWideEventASecondAndTheNextNothingOnceItIsFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := idleDispatcher()
		over := yielding(t.Context(), d.Queue)
		time.Sleep(longestYield)
		if !over() {
			t.Fatal("it still waits")
		}
		over = yielding(t.Context(), d.Queue)
		for range 2 {
			d.beginRound()()
			synctest.Wait()
		}
		if !over() {
			t.Error("the next waits for a dispatcher that is free")
		}
	})
}

func TestReplicaThatSendsNothingDoesNotWaitForItsDispatcher(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if over := yielding(t.Context(), new(Queue)); !over() {
			t.Error("it waits")
		}
	})
}
