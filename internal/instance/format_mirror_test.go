package instance_test

import (
	"log/slog"
	"os"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/testenv/ledgertest"
	"github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// Release 0.2.0 wrote the mirror, from the store beside it.
func TestMirrorOfFormatVersion2IsTakenOverInPlace(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	var r recordedV2
	check(t, json.Unmarshal(v2.file("recorded.json"), &r))
	check(t, os.CopyFS(dir, os.DirFS("testdata/v2/mirror")))
	place := storetest.Must(mirror.Open(ctx, dir))
	proves := func() {
		t.Helper()
		storetest.Must(ledgertest.Receipt(r.LedgerKeys[1], storetest.Must(place.Source(ctx).Receipt(r.Kept.Sig, ledger.Latest))))
	}
	proves()

	in := opened(t, v2.place(t, instance.Config{DataDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)}, r.At, "wrap.key", "voidkeys.db"))
	wantMirrored(t, in, place)
	proves()
}

// wantMirrored has a store accept its mirror and bring it up to date.
func wantMirrored(t *testing.T, in *instance.Instance, place mirror.Place) {
	ctx := t.Context()
	check(t, storetest.Must(place.Check(ctx, in.Ledger)))
	check(t, in.UpdateMirror(ctx, place))
	found := storetest.Must(place.Inspect(ctx, in.Store, in.Ledger))
	if chain := storetest.Must(in.Store.VerifyAudit(ctx, acl.Operator)); found.Damage != nil || found.Saved.AuditSeq != chain.Records {
		t.Fatalf("found %+v, want %d records and no damage", found, chain.Records)
	}
}
