// Package wait sleeps in a way that shutting down can cut short.
package wait

import (
	"context"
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
