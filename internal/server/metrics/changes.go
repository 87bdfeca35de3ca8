package metrics

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store"
)

// lookBack is how old a change may be for a server that starts to report it.
const lookBack = 24 * time.Hour

var changeAge = describe("voidkeys_change_age_seconds", "Time since the last key_revoked, token_revoked, kept_more, ledger_off or admin_token. Absent if none is recent.", "change")

// graveActions are the actions of the records to which graveChange may give a label.
var graveActions = []string{"key.revoked", "token.revoked", "key.kept", "project.updated", "token.created"}

// graveChange returns the label of a change that a thief would make, or would cause to be made. For any other it returns "".
func graveChange(r store.Record) string {
	switch {
	case r.Action == "key.revoked":
		return "key_revoked"
	case r.Action == "token.revoked":
		return "token_revoked"
	case r.Detail[project.KeepsMore] != "":
		return "kept_more"
	case r.Detail[project.LedgerTurnedOff] != "":
		return "ledger_off"
	case r.Action == "token.created" && slices.Contains(strings.Split(r.Detail["scopes"], ","), string(acl.Admin)):
		return "admin_token"
	}
	return ""
}

// changes follows the audit log, so it also learns what other replicas and commands on the store have done.
type changes struct {
	mu   sync.Mutex
	seq  int64                // of the last record that was read
	last map[string]time.Time // by label; nil until the first reading
}

// collect reports what it knew before if the database does not answer.
func (c *changes) collect(out samples, s *store.Store) {
	ctx, cancel := context.WithTimeout(context.Background(), backlogWait)
	defer cancel()
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = s.Read(ctx, func(tx *store.Tx) error { return c.read(tx, s.Now()) })
	for label, at := range c.last {
		out.seconds(changeAge, max(s.Now().Sub(at), 0), label)
	}
}

// read dates a new record by when it is found, since the host that wrote it may have a wrong clock.
func (c *changes) read(tx *store.Tx, now time.Time) error {
	first := c.last == nil
	var since time.Time
	if first {
		since = now.Add(-lookBack)
	}
	records, err := store.RecordsSince(tx, c.seq, since, graveActions...)
	if err != nil {
		return err
	}
	seq, err := store.LastAuditSeq(tx)
	if err != nil {
		return err
	}
	c.seq = seq
	if first {
		c.last = map[string]time.Time{}
	}
	for _, r := range records {
		at := now
		if first && r.At.Before(now) {
			at = r.At
		}
		if label := graveChange(r); label != "" && at.After(c.last[label]) {
			c.last[label] = at
		}
	}
	return nil
}
