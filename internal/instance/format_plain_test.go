package instance_test

import (
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// plainText returns the content of the fixture's events, and the attempts that have a reply, as its own release stored them.
func (f fixture) plainText(t *testing.T) (secrets [][]byte) {
	c := f.place(t, instance.Config{DataDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)}, time.Now(), "voidkeys.db")
	d := storetest.Must(db.OpenSQLite(t.Context(), filepath.Join(c.DataDir, "voidkeys.db"), false))
	defer func() { _ = d.Close() }()
	for _, text := range storetest.Must(db.Strings(d.Direct(t.Context()), `
		SELECT plain_digest FROM events UNION SELECT document FROM events UNION SELECT snapshot FROM events
		UNION SELECT substr(members, instr(members, '"occurredAt"'), 16) FROM events
		UNION SELECT substr(attempts, instr(attempts, '"excerpt"'), 16) FROM deliveries WHERE attempts LIKE '%"excerpt"%'`)) {
		if len(text) >= 16 {
			secrets = append(secrets, []byte(text))
		}
	}
	if len(storetest.FilesHolding(t, c, secrets...)) == 0 {
		t.Fatal("the search finds nothing in the fixture itself")
	}
	return secrets
}

func TestUpgradeLeavesNoEventInPlainText(t *testing.T) {
	for _, f := range []fixture{v1, v2} {
		t.Run(filepath.Base(string(f)), func(t *testing.T) {
			var r struct {
				At        time.Time
				AuditHead string
			}
			check(t, json.Unmarshal(f.file("recorded.json"), &r))
			secrets := f.plainText(t)
			f.eachCopy(t, r.At, r.AuditHead, func(t *testing.T, c instance.Config, restored bool) {
				if !restored { // the command that upgraded that copy has yet to end, so this takes another
					c.DataDir = t.TempDir()
					c = f.place(t, c, r.At, "wrap.key", "voidkeys.db")
					check(t, opened(t, c).Close())
				}
				in := opened(t, c)
				if files := storetest.FilesHolding(t, c, secrets...); len(files) > 0 || storetest.BackupHolds(t.Context(), in, secrets...) {
					t.Errorf("the files %v, or a new backup, hold plain text", files)
				}
			})
		})
	}
}

func TestFirstCommandAfterAnUpgradeEncryptsNoEventBeforeItsOwnWork(t *testing.T) {
	t.Parallel()
	in := opened(t, v2.place(t, instance.Config{DataDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)}, time.Now(), "wrap.key", "voidkeys.db"))
	if storetest.Must(db.Value[int](in.Store.DB().Direct(t.Context()), `SELECT count(*) FROM events WHERE length(plain_digest) > 0`)) == 0 {
		t.Error("a revocation would have waited for the events to be encrypted")
	}
}
