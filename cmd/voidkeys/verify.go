package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/voidkeys/voidkeys/internal/archive/manifest"
	"github.com/voidkeys/voidkeys/internal/archive/verify"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ledger/proof"
	"github.com/voidkeys/voidkeys/internal/wire/bounded"
)

type verifyCmd struct {
	Paths     []string `arg:"" optional:"" sep:"none" name:"path" help:"A saved webhook body or, with --signature or --receipt, a snapshot; - is standard input. With --evidence, any number of snapshots, bodies and folders."`
	Evidence  string   `notempty:"" placeholder:"FILE" help:"What \"voidkeys evidence\" wrote. It is trusted only as far as --keys or --ledger-key vouches for it."`
	Manifest  string   `notempty:"" placeholder:"FILE" help:"Check this manifest's seal and every file that it lists, and name those that fail."`
	Keys      string   `notempty:"" placeholder:"URL|FILE" help:"The key list: its URL, or a saved copy."`
	Signature string   `notempty:"" placeholder:"FILE" help:"The snapshot's signature, as \"voidkeys sign\" printed it."`
	Receipt   string   `notempty:"" placeholder:"FILE" help:"The signature's receipt from the ledger."`
	LedgerKey string   `notempty:"" placeholder:"KEY" help:"Either of the ledger's public keys, or a file that holds one. Receipts must verify under it. With it, --keys is optional."`
	Project   string   `default:"${project}" placeholder:"NAME" help:"With --ledger-key, the project that the receipt must name."`

	Ledger  string   `notempty:"" placeholder:"DIR" help:"A mirror or an export of the ledger, from which to make the receipts that are needed."`
	Witness []string `sep:"none" placeholder:"KEY" help:"The public key of a witness that must have cosigned a checkpoint that holds the signature. Repeat it to require several."`

	manifestFlags
	Complete bool `help:"With --manifest, fail if the signed folders hold a file that is neither listed nor excluded."`
}

func (*verifyCmd) Help() string {
	return `Needs no store and no token. Of a webhook body only the snapshot is verified: the rest was signed in headers.

A revoked key's snapshot passes only if its revocation kept it, and it was not withdrawn. The receipt that proves this is fetched from beside the key list, unless --receipt is the right one or --ledger can make it. With --ledger and --ledger-key, the mirror's last key list stands in for --keys. With neither list, revocations are not known. Without --keys, someone who has stolen the ledger's key can make a signature pass.

An old --ledger-key goes on verifying after a restore, since it signs over to the new key. That handover is read from --evidence, from --ledger, or from the server of --keys.

Examples:

    voidkeys verify --keys https://keys.example.com/api/keys --signature article.sig article.json
    voidkeys verify --keys keys.json webhook.json
    voidkeys verify --ledger-key "$LEDGER_KEY" --evidence archive.evidence archive
    voidkeys verify --keys keys.json --ledger-key "$LEDGER_KEY" --receipt article.tlog-proof article.json
    voidkeys verify --ledger mirror --ledger-key "$LEDGER_KEY" --signature article.sig article.json
    voidkeys verify --keys https://keys.example.com/api/keys --manifest archive/manifest.jsonl`
}

func (c *verifyCmd) Validate() error {
	if err := c.checkManifestFlags(c.Manifest); err != nil {
		return err
	}
	switch {
	case c.Complete && c.Manifest == "":
		return errors.New("--complete is for a manifest; add --manifest")
	case (len(c.Paths) == 0) == (c.Manifest == ""):
		return errors.New("give either a file or --manifest")
	case slices.Contains(c.Paths, ""):
		return errors.New("a file's name is empty")
	case c.Evidence != "" && (c.Signature != "" || c.Receipt != "" || c.Ledger != ""):
		return errors.New("evidence holds the signatures and the receipts; leave out --signature, --receipt and --ledger")
	case c.Evidence != "":
		return nil
	case len(c.Paths) > 1:
		return errors.New("give one file; to check many, use --manifest or --evidence")
	case c.Manifest != "" && (c.Signature != "" || c.Receipt != ""):
		return errors.New("a manifest holds the signatures and the receipts; leave out --signature and --receipt")
	case c.Manifest != "" && c.Ledger != "" && len(c.Witness) > 0:
		return errors.New("a mirror's receipts have no cosignature; leave out either --ledger or --witness")
	case c.Ledger != "" && c.Receipt != "":
		return errors.New("--ledger makes its own receipts; leave out either it or --receipt")
	case len(c.Witness) > 0 && c.Receipt == "" && c.Manifest == "":
		return errors.New(`a cosignature is in a receipt; add --receipt, with one from "voidkeys receipt --witness NAME"`)
	}
	return nil
}

func (c *verifyCmd) Run(ctx context.Context, con *console) error {
	trust, err := c.trust(ctx)
	if err != nil {
		return err
	}
	if c.Evidence != "" {
		return c.verifyEvidence(ctx, con, trust)
	}
	trust, err = trust.Resolve(ctx)
	if err != nil {
		return err
	}
	if c.Manifest != "" {
		return c.verifyManifest(ctx, con, trust.CheckManifest)
	}
	claim, err := c.claim(con)
	if err != nil {
		return err
	}
	verdict, err := trust.Check(ctx, claim)
	if err != nil {
		return err
	}
	c.noteUnproved(con, claim, verdict)
	return con.lines(verdict.Lines())
}

func (c *verifyCmd) trust(ctx context.Context) (t verify.Trust, err error) {
	switch {
	case c.LedgerKey == "" && c.Keys == "" && c.Evidence == "":
		return t, usagef("there is nothing to trust; give --keys, or --ledger-key with --receipt, --ledger or --evidence")
	case c.LedgerKey != "" && c.Receipt == "" && c.Ledger == "" && c.Manifest == "" && c.Evidence == "":
		return t, usagef("--ledger-key verifies a receipt; add --receipt, --ledger or --evidence")
	case c.LedgerKey != "":
		key, err := readLedgerKey(c.LedgerKey)
		if err != nil {
			return t, err
		}
		t.LedgerKey, t.Project = &key, c.Project
	}
	if c.Keys != "" {
		t.Keys, err = openKeys(c.Keys)
		if err != nil {
			return t, err
		}
	}
	for _, key := range c.Witness {
		witness, err := proof.ParseWitness(key)
		if err != nil {
			return t, usagef("--witness: %w", err)
		}
		t.Witnesses = append(t.Witnesses, witness)
	}
	if c.Ledger != "" {
		open := func() (*ledger.Source, error) { return openSource(ctx, "--ledger", c.Ledger) }
		t.Mirror = &verify.Mirror{Name: c.Ledger, Open: sync.OnceValues(open)}
	}
	return t, nil
}

func openKeys(source string) (*verify.Keys, error) {
	if strings.Contains(source, "://") {
		keys, err := verify.PublishedKeys(source)
		if err != nil {
			return nil, usagef("--keys: %w", err)
		}
		return keys, nil
	}
	saved, err := bounded.ReadFile(source, bounded.Text)
	if err != nil {
		return nil, fmt.Errorf("cannot read --keys: %w; give a saved key list, or a URL that begins with https://", bounded.WithoutPath(err))
	}
	return verify.SavedKeys(verify.File{Name: source, Content: saved})
}

func (c *verifyCmd) claim(con *console) (_ verify.Claim, err error) {
	file, signature, receipt := verify.File{Name: c.Paths[0]}, verify.File{Name: c.Signature}, verify.File{Name: c.Receipt}
	for _, f := range []*verify.File{&file, &receipt, &signature} {
		if f == &file {
			f.Content, err = readInput(con, f.Name, bounded.Document)
		} else if f.Name != "" {
			f.Content, err = bounded.ReadFile(f.Name, bounded.Text)
		}
		if err != nil {
			return verify.Claim{}, fmt.Errorf("%s: %w", f.Name, bounded.WithoutPath(err))
		}
	}
	return verify.ReadClaim(file, signature, receipt)
}

func (c *verifyCmd) noteUnproved(con *console, claim verify.Claim, v verify.Verdict) {
	switch {
	case c.Ledger != "" && !v.UsedReceipt():
		con.note("The mirror is not read, since a key that is not revoked needs no receipt. Add --ledger-key to require an entry.")
	case c.Receipt != "" && !v.UsedReceipt():
		con.note("The receipt is not verified, since a key that is not revoked needs none. Add --ledger-key to verify it.")
	}
	if claim.FromBody {
		con.note("Only the snapshot is verified, not the rest of the body.")
	}
}

func printSummary(con *console, s *verify.Summary) error {
	return errors.Join(con.lines(s.Lines()), failedFiles(manifest.Tally{Done: s.Passed, Failed: s.Failed}))
}
