package main

import "github.com/voidkeys/voidkeys/internal/recovery/report"

// recoveryFlags are those of every command that recovers from a disaster.
type recoveryFlags struct {
	DryRun bool `help:"Do the whole work, print the report, and keep nothing."`
	Yes    bool `short:"y" help:"Do not ask."`
}

// ask returns nil if the operator agrees to something, after being told the facts. A dry run needs no consent.
func (f recoveryFlags) ask(con *console, question string, facts ...string) error {
	if f.Yes || f.DryRun {
		return nil
	}
	con.notes(facts)
	return con.confirm(question)
}

// report ends the command.
func (f recoveryFlags) report(con *console, r report.Report) error {
	r.DryRun = f.DryRun
	return con.lines(r.Lines())
}
