package instance

import (
	"context"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// upgrades are the migrations that need the store key. They run in one change, when a store of an earlier format is
// first opened or its backup is restored. Anyone who can write the database can have them run again, so each must
// tell from authenticated rows what is left to do. A damaged row must not fail them.
var upgrades = []func(*store.Change) error{project.Upgrade, queue.Upgrade}

// lastOlderSchema is that of format 2.
const lastOlderSchema = 10

func upgrade(c *store.Change) error {
	for _, step := range upgrades {
		if err := step(c); err != nil {
			return err
		}
	}
	c.Record(acl.AllProjects, store.ActionUpgraded, "store", store.Detail{"format": "3"})
	return nil
}

// upgradeIfDue finishes what the schema's migrations began. Of several processes, the first does it.
func (in *Instance) upgradeIfDue(ctx context.Context) error {
	due, err := db.Value[int](in.Store.DB().Direct(ctx), `SELECT count(*) FROM upgrade_due`)
	if due == 0 || err != nil {
		return err
	}
	ctx, cancel := db.WithLongTimeout(ctx)
	defer cancel()
	err = in.Store.Change(ctx, acl.System, func(c *store.Change) error {
		due, err := c.Exec(`DELETE FROM upgrade_due`)
		if due == 0 || err != nil {
			return err
		}
		return upgrade(c)
	})
	in.upgraded = err == nil
	return err
}

// encryptionWait is how long a command that has upgraded the store spends on encrypting events.
const encryptionWait = 2 * time.Second

// finishUpgrade comes after a command's work, which may be a revocation.
func (in *Instance) finishUpgrade() {
	if !in.upgraded {
		return
	}
	in.upgraded = false
	ctx, cancel := context.WithTimeout(context.Background(), encryptionWait)
	defer cancel()
	in.clearEvents(ctx)
}

// clearEvents encrypts the events of older formats, and wipes their plain text and all erased events from SQLite's files.
func (in *Instance) clearEvents(ctx context.Context) {
	err := queue.EncryptOlder(ctx, in.Store)
	if err == nil {
		err = in.Store.DB().Wipe(ctx)
	}
	if err != nil {
		in.Store.Log().Warn("the store may still hold plain or erased events; a server finishes with those once it starts", "error", err)
	}
}
