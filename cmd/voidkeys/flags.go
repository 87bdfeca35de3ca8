package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/alecthomas/kong"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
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
	Project string `default:"${project}" placeholder:"NAME" help:"The project."`
}

type ledgerNameFlag struct {
	LedgerName string `placeholder:"NAME" help:"The ledger's name, which every checkpoint shows, such as keys.example.com/2026. Default: a random one."`
}

type jsonFlag struct {
	JSON bool `help:"Print JSON, as the API does."`
}

// policyFlags converts to a keyring.PolicyChange: a flag that is not given changes nothing.
type policyFlags struct {
	KeyLifetime *keyring.Duration `placeholder:"DURATION" help:"How long a new key signs (${keyLifetime} in a new project)."`
	RenewBefore *keyring.Duration `placeholder:"DURATION" help:"How long before a key ends its successor is published (${renewBefore})."`
	PublishLead *keyring.Duration `placeholder:"DURATION" help:"The least notice before a new key signs (${publishLead})."`
	KeysMaxAge  *keyring.Duration `placeholder:"DURATION" help:"How long receivers may cache the key list (${keysMaxAge})."`

	Ledger *keyring.LedgerMode `name:"ledger-mode" placeholder:"MODE" help:"require records each signature in the ledger before it is given, and off records nothing (require in a new project)."`
}

// moment is a time in RFC 3339, a date in UTC, "now", or a distance from now.
type moment struct {
	at       time.Time
	distance *time.Duration
}

func (m *moment) UnmarshalText(text []byte) error {
	if string(text) == "now" {
		*m = moment{distance: new(time.Duration)}
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, string(text)); err == nil {
			*m = moment{at: acl.Given(at)}
			return nil
		}
	}
	distance, err := keyring.ParseDuration(string(text))
	if err != nil {
		return fmt.Errorf("%q is not a time; write one like 2026-05-29T08:00:00Z, 2026-05-29 or 30d", text)
	}
	*m = moment{distance: &distance}
	return nil
}

func (m moment) isNow() bool { return m.distance != nil && *m.distance == 0 }

// ahead takes a distance to mean the future. It is zero if the flag was not given.
func (m moment) ahead() time.Time {
	if m.distance == nil {
		return m.at
	}
	return time.Now().Add(*m.distance)
}

// ago takes a distance to mean the past. It is zero if the flag was not given.
func (m moment) ago() time.Time {
	if m.distance == nil {
		return m.at
	}
	return time.Now().Add(-*m.distance)
}
