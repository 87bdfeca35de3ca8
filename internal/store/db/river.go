package db

import (
	"context"
	"fmt"
)

// riverCameWithFormat1 counts rows if the tables of the job queue River were made while the store had format 1, whose
// last migration is 2. Otherwise they belong to another program that shares the database.
const riverCameWithFormat1 = `SELECT count(*) FROM river_migration WHERE version = 1
	AND created_at >= (SELECT tstamp FROM ` + versionTable + ` WHERE version_id = 2)
	AND NOT EXISTS (SELECT 1 FROM ` + versionTable + ` WHERE version_id = 3 AND tstamp < created_at)`

// dropRiver removes the job tables that format 1 may have. It is not a file of SQL, because it must look first.
func (d *DB) dropRiver(ctx context.Context) error {
	if n, err := Value[int](d.Direct(ctx), d.engine.hasTable, "river_migration"); n == 0 || err != nil {
		return err
	}
	if n, err := Value[int](d.Direct(ctx), riverCameWithFormat1); n == 0 || err != nil {
		return err
	}
	var drops string
	for _, table := range []string{"river_job", "river_leader", "river_queue", "river_notification", "river_migration"} {
		drops += fmt.Sprintf("DROP TABLE IF EXISTS %s;", table)
	}
	if d.engine.name == "postgres" {
		drops += `DROP FUNCTION IF EXISTS river_job_state_in_bitmask; DROP TYPE IF EXISTS river_job_state`
	}
	_, err := d.writer.ExecContext(ctx, drops)
	return unavailable(err)
}
