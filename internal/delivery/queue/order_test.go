package queue

import (
	"database/sql"
	"path/filepath"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/store/db"
)

func TestFindingTheFirstOfAStrandReadsNoOtherDelivery(t *testing.T) {
	t.Parallel()
	d, err := db.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "db"), true)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = d.Close() })
	var plan string
	err = d.Direct(t.Context()).Each(func(rows *sql.Rows) error {
		var step string
		err := rows.Scan(new(any), new(any), new(any), &step)
		plan += step + "\n"
		return err
	}, `EXPLAIN QUERY PLAN SELECT `+firstAhead+` FROM deliveries WHERE id = 'a'`)
	if err != nil || !strings.Contains(plan, "deliveries_order (endpoint_id=? AND order_key=?") || strings.Contains(plan, "TEMP B-TREE") {
		t.Errorf("%v\n%s", err, plan)
	}
}
