package ledger

import (
	"cmp"
	"context"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// Cosigned is a checkpoint that a witness has cosigned. Losing one costs only the use of its time, so
// a row that fails authentication is passed over.
type Cosigned struct {
	Witness    string
	Size       int64
	ReceivedAt time.Time
	Checkpoint string // with both signatures
}

var cosignatures = seal.NewTable("cosignatures", 2, func(c *Cosigned) []seal.Column {
	return []seal.Column{
		seal.Col("witness", &c.Witness), seal.Col("size", &c.Size),
		seal.Col("received_at", db.Time(&c.ReceivedAt)), seal.Col("checkpoint", &c.Checkpoint),
	}
})

// cosignedTries is how many rows a lookup reads, in case some are bad.
const cosignedTries = 16

// CosignatureDamage returns errors for the first cosigned checkpoints that fail authentication.
func CosignatureDamage(tx *store.Tx) ([]error, error) { return cosignatures.Damage(tx) }

// mostWitnessNames bounds the work of an open route, whatever the table holds.
const mostWitnessNames = 32

// witnessNames reads one row for each witness, however many it has.
func witnessNames(tx *store.Tx) (names []string, err error) {
	var last string
	for range mostWitnessNames {
		rows, err := cosignatures.Select(tx, `WHERE witness > $1 ORDER BY witness, size LIMIT 1`, last)
		if err != nil || len(rows) == 0 || rows[0].Value.Witness == "" {
			return names, err
		}
		last = rows[0].Value.Witness
		names = append(names, last)
	}
	return names, nil
}

// LastCosigned returns the ledger's size, and the latest checkpoint that a witness has cosigned under the
// ledger's present name, for any replica. That is zero if there is none.
func (l *Ledger) LastCosigned(ctx context.Context, witness string) (last Cosigned, size int64, err error) {
	err = l.read(ctx, func(v *view) error {
		size = v.head.size
		rows, err := cosignatures.Select(v.tx, `WHERE witness = $1 AND size <= $2 ORDER BY size DESC LIMIT $3`, witness, size, cosignedTries)
		if good := seal.Good(rows); len(good) > 0 && strings.HasPrefix(good[0].Checkpoint, v.head.name+"\n") {
			last = *good[0]
		}
		return err
	})
	return last, size, err
}

// Growth is a checkpoint of the latest tree, with the proof that it extends an earlier one.
type Growth struct {
	Size       int64
	Checkpoint []byte
	Proof      tlog.TreeProof
}

// GrowthSince proves the growth from a size that the ledger has had.
func (l *Ledger) GrowthSince(ctx context.Context, old int64) (g Growth, err error) {
	err = l.read(ctx, func(v *view) (err error) {
		g.Size = v.head.size
		g.Checkpoint, err = v.key.checkpoint(v.head.tree())
		if err == nil && old > 0 { // every tree extends the empty one
			g.Proof, err = tlog.ProveTree(g.Size, old, v)
		}
		return err
	})
	return g, err
}

// SaveCosigned keeps a checkpoint whose cosignature has been verified. Of two for one size, the first stays.
func (l *Ledger) SaveCosigned(ctx context.Context, c Cosigned) error {
	return l.store.Write(ctx, func(tx *store.Tx) error { return cosignatures.InsertAll(tx, []*Cosigned{&c}) })
}

// dropCosignedBeyond is for a ledger that has been cut back. A cosigned tree that is gone would be in the way of the next one of its size.
func dropCosignedBeyond(tx *store.Tx, size int64) error {
	_, err := tx.Exec(`DELETE FROM cosignatures WHERE size > $1`, size)
	return err
}

// WitnessedReceipt is Receipt for the earliest checkpoint that holds the entry and that a witness has
// cosigned. That may be one from before the ledger took its present name.
func (l *Ledger) WitnessedReceipt(ctx context.Context, project, sig, witness string) (receipt string, err error) {
	err = l.readWithin(ctx, l.anonymous, func(v *view) error {
		found, err := v.firstEntries(project, []string{sig})
		if err != nil || len(found) == 0 {
			return cmp.Or(err, error(errNotRecorded))
		}
		entry := found[0]
		rows, err := cosignatures.Select(v.tx, `WHERE witness = $1 AND size > $2 ORDER BY size LIMIT $3`, witness, entry.index, cosignedTries)
		if err != nil {
			return err
		}
		for _, c := range seal.Good(rows) {
			tree, err := ParseTree([]byte(c.Checkpoint))
			if err != nil {
				return err
			}
			extends, err := v.extends(tree)
			if err != nil {
				return err
			}
			if extends {
				receipt, err = proveEntry(v, tree.N, entry.index, entry.line, []byte(c.Checkpoint))
				return err
			}
		}
		return acl.Refuse(acl.NotRecorded, "the signature has an entry, but no witness named %.100q has cosigned a checkpoint that holds it; "+
			"check the name, or try again in half a minute", witness)
	})
	return receipt, err
}
