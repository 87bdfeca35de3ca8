//go:build !unix

package connlimit

import "math"

// openFiles returns the limit on open files, which this system does not set.
func openFiles() int { return math.MaxInt32 }
