package main

import (
	"context"
	"errors"
	"log/slog"

	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/recovery/doctor"
)

type doctorCmd struct {
	Backup       string     `placeholder:"PLACE" help:"A backup to read, or the folder or s3://BUCKET/PREFIX/ whose newest is read."`
	Checkpoint   string     `placeholder:"PATH" help:"A saved checkpoint, or a folder of them."`
	Mirror       mirrorFlag `embed:"" group:"ledger"`
	MaxStoreSize size       `group:"limits" placeholder:"SIZE" help:"The size at which the servers count the database as full."`
	jsonFlag
}

func (*doctorCmd) Help() string {
	return `Prints a line for each check, or for each fault with its cure, and exits with 1 if any failed. ` +
		`It only reads, and is safe while servers run. What it is not told of, it cannot check, and warns of.

Example:

    voidkeys doctor --ledger-mirror s3://example-mirror/ledger --backup backups/ --checkpoint checkpoints/`
}

func (c *doctorCmd) Run(ctx context.Context, con *console, store *storeFlags) error {
	place, err := c.Mirror.place(ctx)
	if err != nil {
		return err
	}
	quiet := slog.New(slog.DiscardHandler) // the report has every fault
	report := instance.Examine(ctx, store.config(quiet), doctor.Options{
		Mirror: place, Backup: c.Backup, Checkpoint: c.Checkpoint, MaxStoreSize: int64(c.MaxStoreSize),
	})
	for i, finding := range report.Findings {
		report.Findings[i].Detail = maskSecrets(finding.Detail)
	}
	if err := c.show(con, report); err != nil || report.Healthy {
		return err
	}
	return errors.New("a check failed")
}

func (c *doctorCmd) show(con *console, report doctor.Report) error {
	if c.JSON {
		return con.json(report)
	}
	var lines text
	for _, f := range report.Findings {
		if f.Cure != "" {
			f.Detail += "; " + f.Cure
		}
		lines.add("%-4s  %-12s  %s", f.Status, f.Check, f.Detail)
	}
	return con.lines(lines)
}
