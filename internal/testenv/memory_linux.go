package testenv

import (
	"os"
	"syscall"
	"testing"
)

const (
	memoryFolder = "/dev/shm"
	// memoryNeeded is several times what the packages that run at once keep there.
	memoryNeeded = 4 << 30
)

// Tests keep their temporary files in memory, unless TMPDIR names a place. On a shared disk one fsync can outlast
// the product's own time limits. A killed process loses the same in either place. Benchmarks keep the disk.
func init() {
	if testing.Testing() && !hasFlag("bench") && os.Getenv("TMPDIR") == "" && canUse(memoryFolder) {
		_ = os.Setenv("TMPDIR", memoryFolder)
	}
}

func canUse(folder string) bool {
	var volume syscall.Statfs_t
	if err := syscall.Statfs(folder, &volume); err != nil {
		return false
	}
	restricted := volume.Flags&(syscall.MS_RDONLY|syscall.MS_NOEXEC) != 0
	return !restricted && volume.Bavail*uint64(volume.Bsize) >= memoryNeeded
}
