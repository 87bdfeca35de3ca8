package replicas

import (
	"net/http"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func TestFourReplicasAndSixJobsMakeOneSuccessor(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	f := newFleet(t, url, "--key-lifetime", "3601s", "--renew-before", "3600s", "--publish-lead", "10m", "--keys-max-age", "1m")
	// Holding the write lock until all ten wait for it makes them race, however slowly they start.
	holder := Must(pgx.Connect(t.Context(), url))
	defer holder.Close(t.Context())
	Must(holder.Exec(t.Context(), `BEGIN; SELECT FROM changes FOR UPDATE`))
	f.add(4)
	time.Sleep(time.Until(f.Keys().Keys[0].ValidFrom.Add(2 * time.Second))) // the key is due from then on
	var jobs []*bintest.Process
	for range 6 {
		jobs = append(jobs, f.Start("rotate", "--if-due"))
	}
	watcher := Must(pgx.Connect(t.Context(), url))
	defer watcher.Close(t.Context())
	bintest.Eventually(t, "ten writers to queue", func() bool {
		var waiting int
		err := watcher.QueryRow(t.Context(),
			`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`).Scan(&waiting)
		return err == nil && waiting >= 10
	})
	Must(holder.Exec(t.Context(), `ROLLBACK`))
	for _, job := range jobs {
		job.OK()
	}

	if list := f.agrees(); len(list.Keys) != 2 || !list.Keys[1].ValidFrom.Equal(list.Keys[0].ValidUntil) {
		t.Errorf("want the key and one successor, got %+v", list)
	}
	var rotations struct {
		Items []any `json:"items"`
	}
	f.client(0).Get("/api/projects/void/audit?action=key.rotated").Want(http.StatusOK).Decode(&rotations)
	if len(rotations.Items) != 1 {
		t.Errorf("the audit log has %v", rotations.Items)
	}
	f.Run("audit", "verify").OK()
}
