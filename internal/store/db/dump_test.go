package db

import (
	"database/sql"
	"maps"
	"path/filepath"
	"slices"
	"testing"
)

func TestEveryTableIsBackedUpOrLeftOutOnPurpose(t *testing.T) {
	leftOut := []string{
		versionTable, "oldest_reader", "sqlite_sequence", // migrating the empty store makes these
		"used_tickets",     // forms and links, which last hours at most
		"sessions",         // a restore brings none back
		"ledger_sightings", // what servers had seen of a ledger that a restore renames
		"upgrade_due",      // a restore upgrades by itself
		"encryption_due",   // a restore sets it
		"witness_turns",    // a restored store asks at once
		"announced",        // a restore sets it
		"changes",          // its serial is in the backup's header
	}
	d, err := OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "db"), true)
	if err != nil {
		t.Fatal(err)
	}
	defer d.Close()
	var tables []string
	err = d.Read(t.Context(), func(tx *Tx) error {
		return tx.Each(func(rows *sql.Rows) error {
			tables = append(tables, "")
			return rows.Scan(&tables[len(tables)-1])
		}, `SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name`)
	})
	if want := slices.Sorted(slices.Values(slices.Concat(dumped, derived, leftOut))); err != nil || !slices.Equal(tables, want) {
		t.Fatalf("the schema has %v (%v), and backups know of %v", tables, err, want)
	}
}

func TestEveryTableIsMirroredOrLeftOutOnPurpose(t *testing.T) {
	withoutSerial := []string{"store", "keys", "audit"} // package mirror has a rule for each
	leftOut := []string{
		"events", "event_summaries", "event_types", "deliveries", "outbox", "lanes", // only a backup has events
		"key_lists",                                // the mirror has them beside the entries
		"ledger", "ledger_tiles", "ledger_entries", // the mirror has the ledger in the open
		"ledger_modes", "kept", // empty but for the loading of an older backup
		"cosignatures", // witnesses give new ones
	}
	known := slices.Concat(slices.Collect(maps.Keys(Mirrored)), withoutSerial, leftOut)
	if slices.Sort(known); !slices.Equal(known, slices.Sorted(slices.Values(dumped))) {
		t.Fatalf("backups have %v, and the mirror knows of %v", dumped, known)
	}
}
