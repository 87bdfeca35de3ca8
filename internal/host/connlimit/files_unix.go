//go:build unix

package connlimit

import (
	"math"
	"syscall"
)

// openFiles returns the process's limit on open files.
func openFiles() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
