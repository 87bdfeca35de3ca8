package storetest

import (
	"bytes"
	"context"
	"encoding/base64"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/voidkeys/voidkeys/internal/instance"
)

// piece is the least of a secret that counts as a trace of it.
const piece = 16

// FilesHolding returns the files of a SQLite store that hold any 16-byte piece of the secrets.
func FilesHolding(t testing.TB, c instance.Config, secrets ...[]byte) (names []string) {
	t.Helper()
	pieces := map[[piece]byte]bool{}
	for _, secret := range secrets {
		for ; len(secret) >= piece; secret = secret[piece:] {
			pieces[[piece]byte(secret)] = true
		}
	}
	if _, err := exec.LookPath("cat"); err != nil {
		t.Skip("needs cat")
	}
	for _, name := range []string{"voidkeys.db", "voidkeys.db-wal", "voidkeys.db-shm"} {
		// Another process reads it, since closing the file in this one would drop SQLite's locks. It may be absent.
		data, _ := exec.CommandContext(t.Context(), "cat", filepath.Join(c.DataDir, name)).Output()
		for len(data) >= piece && !pieces[[piece]byte(data)] {
			data = data[1:]
		}
		if len(data) >= piece {
			names = append(names, name)
		}
	}
	return names
}

// BackupHolds reports whether a new backup has one of the secrets as text, or as the whole of a binary column.
func BackupHolds(ctx context.Context, in *instance.Instance, secrets ...[]byte) bool {
	var saved bytes.Buffer
	Must(0, in.Backup(ctx, &saved))
	return slices.ContainsFunc(secrets, func(secret []byte) bool {
		return bytes.Contains(saved.Bytes(), secret) || bytes.Contains(saved.Bytes(), base64.StdEncoding.AppendEncode(nil, secret))
	})
}
