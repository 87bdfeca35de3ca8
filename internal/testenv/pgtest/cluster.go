package pgtest

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/voidkeys/voidkeys/internal/testenv"
)

var initdbArgs = []string{"-D", "data", "-U", "voidkeys", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"}

// makeCluster fills the server's data folder. Copying takes a fraction of initdb's time, so initdb
// runs once for each installation of PostgreSQL.
func (s *Server) makeCluster() error {
	program, err := os.Stat(filepath.Join(s.bin, "postgres"))
	if err != nil {
		return err
	}
	installation := sha256.Sum256(fmt.Append(nil, s.bin, program.Size(), program.ModTime().Unix(), initdbArgs))
	empty, err := testenv.Cached(fmt.Sprintf("postgres-%x", installation[:6]), s.saveEmptyCluster)
	if err != nil {
		return err
	}
	data := filepath.Join(s.dir, "data")
	if err := os.CopyFS(data, os.DirFS(empty)); err != nil {
		return err
	}
	if err := os.Chmod(data, 0o700); err != nil {
		return err
	}
	return filepath.WalkDir(data, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return handOver(path)
	})
}

// saveEmptyCluster runs initdb in the server's folder, since PostgreSQL's user may not reach the cache.
// The last step is a rename, so an interrupted copy is never taken for a whole one.
func (s *Server) saveEmptyCluster(path string) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	if out, err := s.command("initdb", initdbArgs...).CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	data, partial := filepath.Join(s.dir, "data"), path+".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	if err := os.CopyFS(partial, os.DirFS(data)); err != nil {
		return err
	}
	if err := os.RemoveAll(data); err != nil {
		return err
	}
	return os.Rename(partial, path)
}
