package instance_test

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/archive/evidence"
	"github.com/voidkeys/voidkeys/internal/archive/manifest"
	"github.com/voidkeys/voidkeys/internal/archive/verify"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ledger/proof"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// Release 0.3.0 made the files. Beside the store are its mirror, a sealed archive and the evidence for that.
const (
	v3         = fixture("testdata/v3")
	v3Snapshot = "a snapshot from format version 3"
)

// recordedV3 is what the store of version 3 did when it was made. Its secrets guard nothing else.
type recordedV3 struct {
	At        time.Time
	AuditHead string
	LedgerKey string
	Lists     map[string]string
	Replies   map[string]any // to the admin's GET of each path

	// One key signed ByActor, ByHash, Kept and the archive, in that order. Then the first two were withdrawn.
	ByActor, ByHash, Kept, Current wire.Signature

	Token, WithdrawnToken, Session string

	// The tenant of Ordered is paused. Event and the event "second" wait for it, and one between them was erased.
	Ordered, OrderedSecret string
	Event                  string
}

func readV3(t *testing.T) (r recordedV3) {
	check(t, json.Unmarshal(v3.file("recorded.json"), &r, json.RejectUnknownMembers(true)))
	return r
}

func TestFormatVersion3StillOpens(t *testing.T) {
	t.Parallel()
	r := readV3(t)
	v3.eachCopy(t, r.At, r.AuditHead, func(t *testing.T, c instance.Config, restored bool) {
		ctx, in := t.Context(), opened(t, c)
		wantWhole(t, in, r.At, r.Lists)
		r.keepsAllButTheWithdrawn(t, in)

		// The endpoints name a port that nobody here listens on, and nothing is due until the tenant is resumed.
		backend, stop, err := in.Start(ctx, onLoopback(true))
		check(t, err)
		defer stop()
		if _, err := in.Sessions.FindByID(ctx, r.Session); (err != nil) != restored { // a backup holds no session
			t.Errorf("the session gives %v", err)
		}
		wantReplies(t, backend, r.Token, r.Replies)
		r.knowsItsCallers(t, backend)
		r.sendsWhatWaitedInOrder(t, backend)
	})
}

func (r recordedV3) keepsAllButTheWithdrawn(t *testing.T, in *instance.Instance) {
	var list struct {
		Revoked []struct {
			KeptLater struct {
				Size int64 `json:"size"`
			} `json:"keptLater"`
		} `json:"revoked"`
	}
	check(t, json.Unmarshal([]byte(r.Lists["void"]), &list))
	published := storetest.Must(receiver.ParseKeyList([]byte(r.Lists["void"])))
	for snapshot, sig := range map[string]wire.Signature{v3Snapshot: r.Kept, "signed with a leaked token": r.ByActor, "signed by mistake": r.ByHash} {
		var s receiver.Signature
		check(t, json.Unmarshal([]byte(signatureJSON(sig)), &s))
		receipt := storetest.Must(in.Ledger.Receipt(t.Context(), "void", sig.Sig, list.Revoked[0].KeptLater.Size))
		_, err := receiver.VerifySnapshotWithReceipt(t.Context(), published, []byte(snapshot), s, []byte(receipt))
		if snapshot == v3Snapshot {
			check(t, err)
		} else if err == nil || !strings.Contains(err.Error(), "revoked") {
			t.Errorf("what was %s gives %v", snapshot, err)
		}
	}
}

func (r recordedV3) knowsItsCallers(t *testing.T, backend api.Backend) {
	ctx := t.Context()
	if _, err := backend.View.Authenticate(ctx, []byte(r.WithdrawnToken)); err == nil || !strings.Contains(err.Error(), "revoked") {
		t.Errorf("the withdrawn token gives %v", err)
	}
	caller := storetest.Must(backend.View.Authenticate(ctx, []byte(r.Token)))
	// Ed25519 is deterministic, so the same signature proves the same private half.
	if got := storetest.Must(backend.Signer.Snapshot(ctx, caller, "void", wire.SnapshotOf([]byte(v3Snapshot)))); got.Sig != r.Current.Sig {
		t.Errorf("signed %s, want %s", got.Sig, r.Current.Sig)
	}
}

func (r recordedV3) sendsWhatWaitedInOrder(t *testing.T, backend api.Backend) {
	if !publish(t, backend.Webhooks, r.Event).Duplicate {
		t.Error("the event is not recognised")
	}
	box := newInbox(t)
	storetest.Must(backend.Webhooks.UpdateEndpoint(t.Context(), acl.Operator, "void", r.Ordered, endpoint.Spec{URL: &box.url}))
	storetest.Must(backend.Webhooks.ResumeTenant(t.Context(), acl.Operator, "void", "acme"))
	for _, id := range []string{"first", "second"} {
		body := box.next(t, secret.Text(r.OrderedSecret))
		for _, part := range []string{`"title":"für ` + id + `"`, `"tenantId":"acme"`, `"webhookSequence"`, r.Current.Sig} {
			if !strings.Contains(body, part) {
				t.Errorf("%s lacks %s", body, part)
			}
		}
	}
}

// v3Mirror returns a copy of the mirror, which a test may write.
func v3Mirror(t *testing.T) mirror.Place {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata/v3/mirror")))
	return storetest.Must(mirror.Open(t.Context(), dir))
}

func TestMirrorOfFormatVersion3GoesOnWithItsStore(t *testing.T) {
	t.Parallel()
	ctx, r, place := t.Context(), readV3(t), v3Mirror(t)
	in := opened(t, v3.place(t, instance.Config{DataDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)}, r.At, "wrap.key", "voidkeys.db"))
	storetest.Must(in.Sessions.End(ctx, acl.Operator, r.Session))
	wantMirrored(t, in, place)
}

func TestMirrorOfFormatVersion3RestoresByItself(t *testing.T) {
	r := readV3(t)
	storetest.Databases(t, func(t *testing.T, c instance.Config) {
		c, place := v3.place(t, c, r.At, "wrap.key"), v3Mirror(t)
		storetest.Must(instance.Restore(t.Context(), c, nil, instance.RestoreOptions{Mirror: &place}))
		in := opened(t, c)
		wantWhole(t, in, r.At, r.Lists)
		r.keepsAllButTheWithdrawn(t, in)

		backend, stop, err := in.Start(t.Context(), onLoopback(false))
		check(t, err)
		defer stop()
		if e := storetest.Must(backend.Webhooks.Endpoint(t.Context(), acl.Operator, "void", r.Ordered)); !e.Ordered {
			t.Error("the endpoint is not ordered")
		}
		if paused := storetest.Must(backend.Webhooks.PausedTenants(t.Context(), acl.Operator, "void", db.Page{})).Items; len(paused) != 1 {
			t.Errorf("the paused tenants are %+v", paused)
		}
	})
}

// The archive's key is revoked, so each way needs the receipts and the exceptions too.
func TestArchiveOfFormatVersion3VerifiesByTheLedgersKey(t *testing.T) {
	t.Parallel()
	ctx, r := t.Context(), readV3(t)
	key := storetest.Must(proof.ParseKey(r.LedgerKey))
	trust := verify.Trust{LedgerKey: &key, Project: "void"}

	file := storetest.Must(evidence.Open("testdata/v3/evidence.txt"))
	defer file.Close()
	byEvidence := storetest.Must(trust.ReadEvidence(ctx, file, r.At))

	source := v3Mirror(t).Source(ctx)
	trust.Mirror = &verify.Mirror{Name: "mirror", Open: func() (*ledger.Source, error) { return source, nil }}
	byMirror := storetest.Must(trust.Resolve(ctx))

	for name, checkManifest := range map[string]func(context.Context, *manifest.Manifest) (*verify.Summary, error){
		"evidence": byEvidence.CheckManifest, "mirror": byMirror.CheckManifest,
	} {
		t.Run(name, func(t *testing.T) {
			report := manifest.Report{Progress: func(string, int64, int64) {}, Failure: func(path string, err error) { t.Errorf("%s: %v", path, err) }}
			m := storetest.Must(manifest.Open("testdata/v3/archive/manifest.jsonl", manifest.Options{Complete: true}, report))
			defer m.Close()
			got := storetest.Must(checkManifest(ctx, m))
			if got.Manifest.Seal == nil || got.Manifest.Done != 3 || got.Manifest.Unsigned != 1 || got.Basis.ListedAt.IsZero() {
				t.Errorf("found %+v, want a seal over two snapshots and an empty file, and a recorded key list", got)
			}
		})
	}
}
