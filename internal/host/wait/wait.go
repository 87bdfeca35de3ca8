// Package wait sleeps, and runs work in the background, in ways that shutting down can cut short.
package wait

import (
	"context"
	"sync"
	"time"
)

// For sleeps, and reports false if ctx ended first.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Start runs each job in a goroutine until stop is called, which waits for them all. Their context has the values of ctx,
// and does not end with it.
func Start(ctx context.Context, jobs ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	for _, job := range jobs {
		running.Go(func() { job(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}
