package main

import (
	"context"
	"fmt"

	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ledger/witness"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
)

type mirrorFlag struct {
	LedgerMirror string `notempty:"" placeholder:"PLACE" help:"A folder or s3://BUCKET/PREFIX where servers keep a continuous backup: the ledger, the key lists and the encrypted store. It shows a database that was rolled back."`
}

type outsideLedgerFlags struct {
	mirrorFlag
	Witness []witness.Spec `placeholder:"\"KEY URL\"" help:"A witness to cosign the ledger's checkpoints: its public key, a space and its URL. May be repeated."`

	WitnessInterval keyring.Duration `default:"${witnessInterval}" placeholder:"DURATION" help:"The least time between requests to one witness, over all replicas. Declare this rate to each witness's operator."`
}

// place returns nil if there is no mirror.
func (f mirrorFlag) place(ctx context.Context) (*mirror.Place, error) {
	return optionalMirror(ctx, "--ledger-mirror", f.LedgerMirror)
}

// optionalMirror returns nil if the flag was not given.
func optionalMirror(ctx context.Context, flag, name string) (*mirror.Place, error) {
	if name == "" {
		return nil, nil
	}
	place, err := openMirror(ctx, flag, name)
	return &place, err
}

func openMirror(ctx context.Context, flag, name string) (mirror.Place, error) {
	place, err := mirror.Open(ctx, name)
	if err != nil {
		return place, usagef("%s: %w", flag, err)
	}
	return place, nil
}

// mirrorChanges comes after a command's work and its output, and never makes the command fail.
func (o *opener) mirrorChanges(in *instance.Instance) {
	name := variable("VOIDKEYS_LEDGER_MIRROR")
	for _, flag := range o.call.Flags() {
		if flag.Name == "ledger-mirror" {
			name = flag.Target.String()
		}
	}
	if name == "" || in.Store.FirstChange() == 0 {
		return
	}
	place, err := mirror.Open(context.Background(), name)
	if err == nil {
		err = in.MirrorChanges(place)
	}
	if err != nil {
		o.con.note("Warning: the change was made, but the mirror may lack it until a server writes it: %v.", err)
	}
}

// openSource returns nil if the flag was not given.
func openSource(ctx context.Context, flag, name string) (*ledger.Source, error) {
	place, err := optionalMirror(ctx, flag, name)
	if place == nil || err != nil {
		return nil, err
	}
	return place.Source(ctx), nil
}

type ledgerExportCmd struct {
	Place string `arg:"" name:"dir" help:"A folder or s3://BUCKET/PREFIX that is new, or holds an earlier export of this ledger."`
}

func (*ledgerExportCmd) Help() string {
	return `Writes the part of a mirror that may be handed to others: the entries, their hashes, a checkpoint and the key lists. ` +
		`Safe while servers run. It can be interrupted and run again, and writes only what is new, lost or altered. Given the mirror of your servers, it mends all of that. If the keys fail their check, it writes the ledger alone and exits with 1.

Example:

    voidkeys ledger export archive/ledger`
}

func (c *ledgerExportCmd) Run(ctx context.Context, con *console, in *instance.Instance) error {
	place, err := openMirror(ctx, "ledger export", c.Place)
	if err != nil {
		return err
	}
	size, damage, err := in.Export(ctx, place, con.progress)
	if err != nil {
		return fmt.Errorf("cannot export to %s: %w", c.Place, err)
	}
	if damage != nil {
		return fmt.Errorf("the ledger was exported, but the store did not pass its check, so no key list was written:\n%w", damage)
	}
	return con.print("Exported %d entries and the key lists to %s.", size, c.Place)
}
