//go:build !unix

package manifest

import (
	"io/fs"
	"os"
)

// keepOwner does nothing where a new file inherits its access from its folder.
func keepOwner(*os.File, fs.FileInfo) {}
