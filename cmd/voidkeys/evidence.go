package main

import (
	"context"
	"errors"

	"github.com/voidkeys/voidkeys/internal/archive/evidence"
	"github.com/voidkeys/voidkeys/internal/archive/manifest"
)

type evidenceCmd struct {
	Paths    []string `arg:"" optional:"" name:"path" sep:"none" help:"Snapshots beside their .sig files, saved webhook bodies, or folders of them."`
	Out      string   `required:"" placeholder:"FILE" help:"The file to write, or to bring up to date."`
	Manifest string   `notempty:"" placeholder:"FILE" help:"Also take every signed file that this manifest lists, and its seal."`
	rootFlag
	Keys    string `placeholder:"URL" help:"The URL of the key list. Its server is asked for the rest."`
	Ledger  string `notempty:"" placeholder:"DIR" help:"A mirror or an export of the ledger, to read in place of a server. It also finds the signature of a snapshot that has none beside it."`
	Project string `placeholder:"NAME" help:"With --ledger, the project. Default: the file's, or ${project}."`
}

func (*evidenceCmd) Help() string {
	return `Needs no store and no token. The file has all that "voidkeys verify --evidence" needs to check these snapshots with no network, but not the snapshots themselves. It is for one project.

Given its own file again, with or without more snapshots, it brings that up to date and loses nothing from it. Do so after a revocation. A snapshot that is void, unrecorded or not signed is named, the file is still written, and the exit status is 1.

Examples:

    voidkeys evidence --keys https://keys.example.com/api/keys --out evidence.txt articles
    voidkeys evidence --keys https://keys.example.com/api/keys --out evidence.txt
    voidkeys evidence --ledger mirror --out evidence.txt --manifest archive/manifest.jsonl`
}

func (c *evidenceCmd) Validate() error {
	switch {
	case c.Keys == "" && c.Ledger == "":
		return errors.New("there is nobody to ask; give --keys with the key list's URL, or --ledger with a mirror")
	case c.Out == "" || c.Out == "-":
		return errors.New("give --out the name of a file")
	}
	return nil
}

func (c *evidenceCmd) Run(ctx context.Context, con *console) (err error) {
	ctx, stop := untilStopped(ctx)
	defer stop()
	report := con.failureReport(con.err)
	request := evidence.Request{Out: c.Out, Paths: c.Paths, Project: c.Project, Report: report}
	if c.Keys != "" {
		request.Server, err = evidence.ServerOf(c.Keys)
		if err != nil {
			return usagef("--keys: %w", err)
		}
	}
	request.Mirror, err = openSource(ctx, "--ledger", c.Ledger)
	if err != nil {
		return err
	}
	if c.Manifest != "" {
		request.Manifest, err = manifest.Open(c.Manifest, manifest.Options{Root: c.Root, Unsealed: true}, report)
		if err != nil {
			return err
		}
		defer request.Manifest.Close()
	}
	result, err := evidence.Update(ctx, request)
	if err != nil {
		return err
	}
	return errors.Join(
		con.print("written: %s, for %d of %d snapshots of project %s, from the ledger %s", c.Out, result.Done, result.Done+result.Failed, result.Project, result.Ledger),
		con.print("revocations: known up to %s by the ledger's clock", stamp(result.KnownUntil)),
		failedFiles(result.Tally),
	)
}
