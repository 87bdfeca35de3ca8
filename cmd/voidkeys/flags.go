package main

import (
	"strconv"

	"github.com/alecthomas/kong"

	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/recovery/report"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

const defaultListen = "127.0.0.1:8080"

// defaults lends the flags the values that other packages own.
func defaults() kong.Vars {
	run, limits, policy := instance.DefaultRunOptions(), api.DefaultLimits(), keyring.DefaultPolicy()
	return kong.Vars{
		"listen":   defaultListen,
		"project":  project.Default,
		"pageSize": strconv.Itoa(db.DefaultLimit),

		"autoRotate": strconv.FormatBool(run.AutoRotate),
		"kmsRecheck": keyring.FormatDuration(run.KMSRecheck),
		"maxStale":   keyring.FormatDuration(run.MaxStale),

		"witnessInterval": keyring.FormatDuration(run.WitnessInterval),

		"deliver":       strconv.FormatBool(run.Delivery.Deliver),
		"retrySchedule": formatSchedule(run.Delivery.RetrySchedule),
		"pauseGrace":    keyring.FormatDuration(run.Delivery.PauseGrace),
		"retention":     keyring.FormatDuration(run.Delivery.Retention),

		"snapshot":     size(limits.Snapshot).String(),
		"batch":        size(limits.Batch).String(),
		"batchItems":   strconv.Itoa(limits.BatchItems),
		"event":        size(limits.Event).String(),
		"eventDepth":   strconv.Itoa(limits.EventDepth),
		"memoryBudget": size(limits.MemoryBudget).String(),
		"connections":  strconv.Itoa(limits.Connections),
		"bodyTimeout":  keyring.FormatDuration(limits.BodyTimeout),

		"keyLifetime": policy.KeyLifetime.String(),
		"renewBefore": policy.RenewBefore.String(),
		"publishLead": policy.PublishLead.String(),
		"keysMaxAge":  policy.KeysMaxAge.String(),
	}
}

type projectFlag struct {
	Project string `default:"${project}" notempty:"" placeholder:"NAME" help:"The project."`
}

type ledgerNameFlag struct {
	LedgerName string `placeholder:"NAME" help:"The ledger's name, which every checkpoint shows, such as keys.example.com/2026. Default: a random one."`
}

type jsonFlag struct {
	JSON bool `help:"Print JSON, as the API does."`
}

type yesFlag struct {
	Yes bool `short:"y" help:"Do not ask."`
}

// confirm returns nil if the operator agrees to something, after being told the facts.
func (f yesFlag) confirm(con *console, question string, facts ...string) error {
	if f.Yes {
		return nil
	}
	con.notes(facts)
	return con.confirm(question)
}

// recoveryFlags are those of every command that recovers from a disaster.
type recoveryFlags struct {
	DryRun bool `help:"Do the whole work, print the report, and keep nothing."`
	yesFlag
}

// ask is confirm, but a dry run needs no consent.
func (f recoveryFlags) ask(con *console, question string, facts ...string) error {
	if f.DryRun {
		return nil
	}
	return f.confirm(con, question, facts...)
}

// report ends the command.
func (f recoveryFlags) report(con *console, r report.Report) error {
	r.DryRun = f.DryRun
	return con.lines(r.Lines())
}

// policyFlags converts to a keyring.PolicyChange: a flag that is not given changes nothing.
type policyFlags struct {
	KeyLifetime *keyring.Duration `placeholder:"DURATION" help:"How long a new key signs (${keyLifetime} in a new project)."`
	RenewBefore *keyring.Duration `placeholder:"DURATION" help:"How long before a key ends its successor is published (${renewBefore})."`
	PublishLead *keyring.Duration `placeholder:"DURATION" help:"The least notice before a new key signs (${publishLead})."`
	KeysMaxAge  *keyring.Duration `placeholder:"DURATION" help:"How long receivers may cache the key list (${keysMaxAge})."`

	Ledger *keyring.LedgerMode `name:"ledger-mode" placeholder:"MODE" help:"require records each signature in the ledger before it is given, and off records nothing (require in a new project)."`
}
