package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/store/backup"
	"github.com/voidkeys/voidkeys/internal/store/wrap"
)

type backupCmd struct {
	File string `arg:"" help:"A new file or s3://BUCKET/KEY; - is standard output. After a final slash, the name is made of the time."`
}

func (*backupCmd) Help() string {
	return `Safe while servers run. Private keys stay wrapped, so a backup opens only with the store's KMS key or key file.

Examples:

    voidkeys backup voidkeys.jsonl
    voidkeys backup s3://example-backups/voidkeys/`
}

// Run opens the store itself, because a job that cannot open it must log its failure too. Alarms
// match the two messages word for word.
func (c *backupCmd) Run(ctx context.Context, con *console, o *opener) error {
	in, err := o.instance(ctx)
	if err == nil {
		err = errors.Join(c.save(ctx, con, in), o.close())
	}
	con.logJob(err, "backup finished", "backup failed")
	return err
}

func (c *backupCmd) save(ctx context.Context, con *console, in *instance.Instance) error {
	write := func(w io.Writer) error { return in.Backup(ctx, w) }
	if c.File == "-" {
		if err := write(con.out); err != nil {
			return err
		}
	} else {
		place, err := backup.Save(ctx, c.File, time.Now(), write)
		if err != nil {
			return err
		}
		if err := con.print("%s", place); err != nil {
			return err
		}
	}
	if wrap.IsFile(in.WrappedBy) {
		con.note("The backup does not hold the key file, and cannot be restored without it. Keep a copy of that file somewhere else.")
	}
	if damage := in.Damage(ctx); len(damage) > 0 {
		return fmt.Errorf("the backup was written, but the store did not pass its check, so keep the earlier ones:\n%w", errors.Join(damage...))
	}
	return nil
}
