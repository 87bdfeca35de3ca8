package instance_test

import (
	"bytes"
	"encoding/hex"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/delivery/webhook"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/ledgertest"
	"github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

const (
	v1         = fixture("testdata/v1")
	v1Snapshot = "a snapshot from format version 1"
	v1Event    = `{"id":"v1","type":"a.b","occurredAt":"2026-01-01T00:00:00Z","n":1.50,"document":{"title":"für","snapshotBytes":"YSBzbmFwc2hvdCBmcm9tIGZvcm1hdCB2ZXJzaW9uIDE="}}`
)

// recorded is what the store of version 1 did when it was made. Its secrets guard nothing else.
type recorded struct {
	At                        time.Time
	Token, RevokedToken       string
	Retired, Revoked, Current wire.Signature
	Lists                     map[string]string
	AuditHead                 string
	// The endpoint is paused, with one delivery waiting.
	Endpoint, EndpointSecret string
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a folder with a store, its backup, its key file and recorded.json. The files never change.
type fixture string

// present is of the format that this release writes.
const present = v3

func (f fixture) file(name string) []byte {
	return storetest.Must(os.ReadFile(filepath.Join(string(f), name)))
}

// place copies files into the data folder, and starts the store's clock at the time of the recording.
func (f fixture) place(t *testing.T, c instance.Config, at time.Time, files ...string) instance.Config {
	check(t, os.MkdirAll(c.DataDir, 0o700))
	for _, name := range files {
		check(t, os.WriteFile(filepath.Join(c.DataDir, name), f.file(name), 0o600))
	}
	began := time.Now()
	c.SimulatedClock = true
	c.Now = func() time.Time { return at.Add(time.Since(began)) }
	return c
}

// eachCopy tests the store itself, and then its backup restored into each database.
func (f fixture) eachCopy(t *testing.T, at time.Time, auditHead string, test func(t *testing.T, c instance.Config, restored bool)) {
	t.Run("store", func(t *testing.T) {
		c := f.place(t, instance.Config{DataDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)}, at, "wrap.key", "voidkeys.db")
		in := opened(t, c)
		chain := storetest.Must(in.Store.VerifyAudit(t.Context(), acl.Operator))
		last := storetest.Must(store.Get(t.Context(), in.Store, func(tx *store.Tx) ([]store.Record, error) {
			return store.RecordsBetween(tx, chain.Records-2, chain.Records, 2)
		}))
		upgraded, head := last[1].Action == store.ActionUpgraded, last[1].MAC
		if upgraded {
			head = last[0].MAC
		}
		if hex.EncodeToString(head) != auditHead || upgraded != (f != present) {
			t.Errorf("the audit chain has %x and ends in %s, want %s and an upgrade only of an older format", head, last[1].Action, auditHead)
		}
		test(t, c, false)
	})
	t.Run("backup", func(t *testing.T) {
		storetest.Databases(t, func(t *testing.T, c instance.Config) {
			c = f.place(t, c, at, "wrap.key")
			storetest.Must(instance.Restore(t.Context(), c, bytes.NewReader(f.file("backup.jsonl")), acceptLoss))
			test(t, c, true)
		})
	})
}

// wantWhole checks every row, and compares each project's key list with the recorded one.
func wantWhole(t *testing.T, in *instance.Instance, at time.Time, lists map[string]string) {
	if damage := in.Damage(t.Context()); len(damage) > 0 {
		t.Fatal(damage)
	}
	for name, want := range lists {
		if got := storetest.Must(in.Projects.Get(t.Context(), acl.Operator, name)).KeyList(at).JSON(); string(got) != want {
			t.Errorf("project %s lists %s, want %s", name, got, want)
		}
	}
}

func TestBackupsNameTheirFormatVersion(t *testing.T) {
	fresh := storetest.New(t, instance.Config{DataDir: t.TempDir()})
	for _, c := range []struct{ backup, version string }{
		{string(v1.file("backup.jsonl")), "1"}, {string(v2.file("backup.jsonl")), "2"}, {string(v3.file("backup.jsonl")), "3"},
		{backupOf(t, fresh.Instance), "3"},
	} {
		if header, _, _ := strings.Cut(c.backup, "\n"); !strings.HasPrefix(header, `{"format":"voidkeys-backup","version":`+c.version+",") {
			t.Errorf("%s does not name version %s", header, c.version)
		}
	}
}

// The files were made by release 0.1.0.
func TestFormatVersion1StillOpens(t *testing.T) {
	var r recorded
	check(t, json.Unmarshal(v1.file("recorded.json"), &r))
	v1.eachCopy(t, r.At, r.AuditHead, func(t *testing.T, c instance.Config, _ bool) { r.holds(t, opened(t, c)) })
}

func (r recorded) holds(t *testing.T, in *instance.Instance) {
	ctx := t.Context()
	wantWhole(t, in, r.At, r.Lists)
	keys := storetest.Must(receiver.ParseKeyList([]byte(r.Lists["void"])))
	for sig, good := range map[string]bool{signatureJSON(r.Retired): true, signatureJSON(r.Current): true, signatureJSON(r.Revoked): false} {
		var s receiver.Signature
		check(t, json.Unmarshal([]byte(sig), &s))
		if err := receiver.VerifySnapshot(ctx, keys, []byte(v1Snapshot), s); (err == nil) != good {
			t.Errorf("%s: %v", sig, err)
		}
	}

	backend, stop, err := in.Start(ctx, onLoopback(true))
	check(t, err)
	defer stop()
	if _, err := backend.View.Authenticate(ctx, []byte(r.RevokedToken)); err == nil || !strings.Contains(err.Error(), "revoked") {
		t.Errorf("the revoked token gives %v", err)
	}
	caller := storetest.Must(backend.View.Authenticate(ctx, []byte(r.Token)))
	// Ed25519 is deterministic, so the same signature proves the same private half.
	if got := storetest.Must(backend.Signer.Snapshot(ctx, caller, "void", wire.SnapshotOf([]byte(v1Snapshot)))); signatureJSON(got) != signatureJSON(r.Current) {
		t.Errorf("signed %+v, want %+v", got, r.Current)
	}
	// The store has gained a ledger, in which a signature from before it can be recorded.
	receipt := storetest.Must(backend.Signer.RecordOlder(ctx, caller, "void", wire.SnapshotOf([]byte(v1Snapshot)), r.Retired))
	proved := storetest.Must(ledgertest.Receipt(storetest.Must(in.Ledger.Info(ctx)).Key, receipt))
	if !bytes.Contains(proved.Entry, []byte(r.Retired.Sig)) {
		t.Errorf("recorded %s", proved.Entry)
	}
	r.delivers(t, backend.Webhooks)
}

func (r recorded) delivers(t *testing.T, webhooks *webhook.Webhooks) {
	if !publish(t, webhooks, v1Event).Duplicate {
		t.Error("the event is not recognised")
	}
	listed := storetest.Must(webhooks.Events(t.Context(), acl.Operator, "void", queue.EventFilter{ID: "v1"}, db.Page{})).Items
	if len(listed) != 1 || listed[0].Type != "a.b" || listed[0].Actor == "" || listed[0].Deliveries != 1 {
		t.Errorf("the event is listed as %+v", listed)
	}
	box := newInbox(t)
	storetest.Must(webhooks.UpdateEndpoint(t.Context(), acl.Operator, "void", r.Endpoint, endpoint.Spec{URL: &box.url}))
	storetest.Must(webhooks.Resume(t.Context(), acl.Operator, "void", r.Endpoint))
	body := box.next(t, secret.Text(r.EndpointSecret))
	for _, part := range []string{`"n":1.50`, `"title":"für"`, r.Current.Sig} {
		if !strings.Contains(body, part) {
			t.Errorf("%s lacks %s", body, part)
		}
	}
}

func signatureJSON(s wire.Signature) string { return string(storetest.Must(json.Marshal(s))) }
