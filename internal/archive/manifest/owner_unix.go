//go:build unix

package manifest

import (
	"io/fs"
	"os"
	"syscall"
)

// keepOwner gives a file another's group and owner, as far as this user may.
func keepOwner(file *os.File, old fs.FileInfo) {
	if was, ok := old.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(-1, int(was.Gid))
		_ = file.Chown(int(was.Uid), -1)
	}
}
