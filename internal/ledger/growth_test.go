package ledger_test

import (
	"database/sql/driver"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"modernc.org/sqlite"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

var rowsRead atomic.Int64

func init() {
	sqlite.MustRegisterScalarFunction("count_row", 0, func(*sqlite.FunctionContext, []driver.Value) (driver.Value, error) {
		return rowsRead.Add(1), nil
	})
}

// countRows has rowsRead count what is read of the tables that grow with the ledger. They cannot be written meanwhile.
func countRows(s *Fixture) (stop func()) {
	var undo []string
	for _, table := range []string{"ledger_entries", "ledger_tiles", "ledger_index", "ledger_summaries"} {
		s.SQL(fmt.Sprintf(`ALTER TABLE %s RENAME TO real_%[1]s`, table), fmt.Sprintf(`CREATE VIEW %s AS SELECT * FROM real_%[1]s WHERE count_row()`, table))
		undo = append(undo, `DROP VIEW `+table, fmt.Sprintf(`ALTER TABLE real_%s RENAME TO %[1]s`, table))
	}
	return func() { s.SQL(undo...) }
}

func TestQuestionsAboutALargeLedgerReadFewRowsEvenAfterItsSummariesAreMended(t *testing.T) {
	testenv.Exhaustive(t)
	t.Parallel()
	const size, batch, mostRows = 128_000, 4000, 250 // a row for each bundle would be 500
	s, ctx := New(t, instance.Config{DataDir: t.TempDir()}), t.Context()
	l, signatures, start := s.Ledger, made(0, size), s.Now().Truncate(time.Millisecond)
	forged, again := &signatures[size/3], &signatures[size-5]
	forged.Actor, *again = "tok_thief", signatures[7]
	for run := range slices.Chunk(signatures, batch) {
		check(t, l.Write(ctx, func(*store.Tx) ([]ledger.Request, error) { return []ledger.Request{Unchecked(run)}, nil }))
		s.Advance(time.Hour)
	}
	check(t, l.Index(ctx))

	list := func(f ledger.Filter) int64 {
		return int64(len(Must(l.Signatures(ctx, acl.Operator, "void", f, db.Page{})).Items))
	}
	thief, snapshot := []wire.Exception{{Actor: forged.Actor}}, []wire.Exception{{SHA256: forged.SHA256}}
	survey := func(tree wire.KeptTree) ledger.Survey {
		return Must(l.Survey(ledger.Briefly(ctx), "void", []string{forged.KeyID}, tree))
	}
	half := wire.KeptTree{Size: Must(l.IndexAt(ctx, start.Add(16*time.Hour)))}
	questions := []struct {
		name string
		want int64
		ask  func() int64
	}{
		{"a rare actor", 1, func() int64 { return list(ledger.Filter{Actor: forged.Actor}) }},
		{"an unknown key", 0, func() int64 { return list(ledger.Filter{KeyID: "none"}) }},
		{"a snapshot", 2, func() int64 { return list(ledger.Filter{SHA256: again.SHA256[:12]}) }},
		{"a chart", 20 * batch, func() int64 {
			return Must(l.Tally(ctx, acl.Operator, "void", "", "", []time.Time{start, start.Add(20 * time.Hour)})).Totals[0]
		}},
		{"a revocation", size / 2, func() int64 { return survey(half).VoidedSignatures }},
		{"a thief", 1, func() int64 { return survey(wire.KeptTree{Size: l.Size(), Except: thief}).VoidedSignatures }},
		{"a forgery", 1, func() int64 { return survey(wire.KeptTree{Size: l.Size(), Except: snapshot}).VoidedSignatures }},
		{"a second signing", 1, func() int64 { return survey(wire.KeptTree{Size: l.Size() - 10}).Rescued }},
		{"matches", 2, func() int64 { return int64(len(Must(l.Matches(ctx, slices.Concat(thief, snapshot))))) }},
		{"copies", 0, func() int64 { return int64(len(Must(l.StrayCopies(ctx, "void", nil)))) }},
	}
	askAll := func() {
		defer countRows(s)()
		for _, q := range questions {
			rowsRead.Store(0)
			if got, rows := q.ask(), rowsRead.Load(); got != q.want || rows == 0 || rows > mostRows {
				t.Errorf("%s: got %d from %d rows, want %d", q.name, got, rows, q.want)
			}
		}
	}
	askAll()
	thorough := Must(l.Survey(ctx, "void", []string{forged.KeyID}, half))
	if !survey(half).Unchecked || thorough.Unchecked || thorough.Rescued != 1 {
		t.Errorf("a brief survey gives %+v, and a thorough one %+v", survey(half), thorough)
	}

	s.SQL(`DELETE FROM ledger_summaries WHERE level > 0 OR number = 300`)
	if got := survey(half).VoidedSignatures; got != size/2 {
		t.Errorf("with summaries missing, %d are voided", got)
	}
	Must(verify(t, ledger.New(s.Store, project.PublishedKeys)))
	askAll()
}

func TestSummaryOfOtherEntriesIsNotBelieved(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		empty := s.Keep(tables...)
		fill(t, s, made(0, 600))
		stale := s.Keep("ledger_summaries")
		empty()
		l, others := ledger.New(s.Store, project.PublishedKeys), made(0, 600)
		for i := range others {
			others[i].KeyID = "other"
		}
		check(t, l.Write(t.Context(), func(*store.Tx) ([]ledger.Request, error) { return []ledger.Request{Unchecked(others)}, nil }))
		stale()
		if got := Must(l.Survey(t.Context(), "void", []string{"other"}, wire.KeptTree{})).VoidedSignatures; got != 600 {
			t.Errorf("counted %d", got)
		}
	})
}
