package instance

import (
	"fmt"
	"os"
)

// scratch returns an empty SQLite store with the same wrapping keys, for the dry run of a command that makes a store.
// It is in the folder for temporary files until discard is called.
func (c Config) scratch() (_ Config, discard func(), err error) {
	dir, err := os.MkdirTemp("", "voidkeys-dry-run-")
	if err != nil {
		return c, nil, fmt.Errorf("a dry run needs room for a copy of the store; set TMPDIR to a folder that has it: %w", err)
	}
	if len(c.KMSKeys) == 0 && exists(c.path(keyFile)) {
		c.KMSKeys = []string{"file:" + c.path(keyFile)}
	}
	c.DataDir, c.DatabaseURL, c.PasswordSecret = dir, "", ""
	return c, func() { _ = os.RemoveAll(dir) }, nil
}
