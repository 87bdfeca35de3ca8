package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/voidkeys/voidkeys/internal/archive/evidence"
	"github.com/voidkeys/voidkeys/internal/archive/verify"
)

func (c *verifyCmd) verifyEvidence(ctx context.Context, con *console, trust verify.Trust) error {
	file, err := evidence.Open(c.Evidence)
	if err != nil {
		return err
	}
	defer file.Close()
	if trust.Keys == nil && trust.LedgerKey == nil {
		return errors.Join(con.lines(verify.Claims(file)),
			errors.New("there is nothing to trust; add --keys, or --ledger-key with a key that you had from the signer and not from this file"))
	}
	e, err := trust.ReadEvidence(ctx, file, time.Now())
	if err != nil {
		return fmt.Errorf("%s: %w", c.Evidence, err)
	}
	if c.Manifest != "" {
		return c.verifyManifest(ctx, con, e.CheckManifest)
	}
	if info, err := os.Stat(c.Paths[0]); len(c.Paths) == 1 && (err != nil || !info.IsDir()) {
		return c.verifyOneByEvidence(ctx, con, e)
	}
	summary, err := e.CheckFiles(ctx, evidence.Paths(c.Paths, c.Evidence), con.failureReport(con.out))
	if err != nil {
		return err
	}
	return printSummary(con, summary)
}

func (c *verifyCmd) verifyOneByEvidence(ctx context.Context, con *console, e *verify.Evidence) error {
	claim, err := e.ReadClaim(c.Paths[0])
	if err != nil {
		return fmt.Errorf("%s: %w", c.Paths[0], err)
	}
	verdict, err := e.Check(ctx, claim)
	if err != nil {
		return fmt.Errorf("%s: %w", c.Paths[0], err)
	}
	c.noteUnproved(con, claim, verdict)
	return con.lines(verdict.Lines())
}
