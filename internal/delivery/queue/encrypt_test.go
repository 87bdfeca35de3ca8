package queue

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

func TestOlderEventsAreEncryptedAFewAtATimeAndReadTheSameThroughout(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	d, err := db.OpenSQLite(ctx, filepath.Join(t.TempDir(), "db"), true)
	check(err)
	defer func() { _ = d.Close() }()
	s := store.New(d, seal.NewKey(), slog.New(slog.DiscardHandler), store.Clock{Now: time.Now}, nil)
	const large, all = 3, chunk + 10
	var older []*eventRow
	for i := range all {
		id := fmt.Sprintf("%04d", i)
		ev := event.Stored{Ref: id, Project: "void", ID: id, Digest: []byte("digest"), Members: []byte(id), Document: []byte("{"), Snapshot: []byte(id)}
		if i < large {
			ev.Snapshot = make([]byte, maxBatchBytes/2)
		}
		older = append(older, &eventRow{Stored: ev})
	}
	failed := &Delivery{ID: "1", attempts: `[{"number":1,"at":"2026-01-01T00:00:00Z","durationMs":1,"statusCode":500,"excerpt":"no"}]`}
	check(s.Write(ctx, func(tx *store.Tx) error {
		check(eventRows.InsertAll(tx, older))
		check(deliveries.Save(tx, failed))
		return RequireEncryption(tx)
	}))
	want := func(plain int) {
		t.Helper()
		check(s.Read(ctx, func(tx *store.Tx) error {
			count, err := db.Value[int](tx, `SELECT (SELECT count(*) FROM events WHERE length(members) > 0)
				+ (SELECT count(*) FROM deliveries WHERE attempts LIKE '%excerpt%')`)
			check(err)
			rows, err := events.Select(tx, `ORDER BY ref`)
			check(err)
			for i, row := range rows {
				if row.Err != nil || !reflect.DeepEqual(row.Value.TakeContent(), new(older[i].Stored).TakeContent()) {
					t.Fatalf("event %d has changed: %v", i, row.Err)
				}
			}
			got, _, err := deliveries.One(tx, "")
			check(err)
			check(got.readWithReplies(tx.Key))
			if count != plain || len(rows) != all || got.Attempts[0].Excerpt != "no" {
				t.Errorf("%d rows are plain, want %d; the attempts are %+v", count, plain, got.Attempts)
			}
			return nil
		}))
	}

	// The process dies after one step, which holds only two of the large events.
	check(s.Write(ctx, func(tx *store.Tx) error { return encryptNext(tx, "events") }))
	want(all - 2 + 1)
	check(EncryptOlder(ctx, s))
	want(0)
}
