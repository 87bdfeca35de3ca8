package instance_test

import (
	"bytes"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/ledgertest"
	"github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/testenv/witnesstest"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

const (
	v2         = fixture("testdata/v2")
	v2Snapshot = "a snapshot from format version 2"
	v2Voided   = "signed after the theft"
)

// recordedV2 is what the store of version 2 did when it was made. Its secrets guard nothing else.
type recordedV2 struct {
	At        time.Time
	AuditHead string
	Lists     map[string]string
	Replies   map[string]any // to the admin's GET of each path

	// Kept and Voided are by a key that was then revoked. The kept tree ends past the first tile.
	Kept, Voided, Current wire.Signature
	LedgerKeys            []string // before and after a restore, which came after the revocation
	KeptReceipt           string   // under the first of those
	Checkpoint            string
	Cosigned              string // a receipt for Current

	Token, RevokedToken, TenantToken, LimitedToken string
	WorkloadID, JWT, AccessToken                   string
	Link, UsedLink                                 string

	// Event was for two tenants. It reached Named. Held asked for an hour's rest, and its secret is changing.
	Event, Named, Held string
	HeldSecrets        []string
}

// The files were made by release 0.2.0.
func TestFormatVersion2StillOpens(t *testing.T) {
	var r recordedV2
	check(t, json.Unmarshal(v2.file("recorded.json"), &r, json.RejectUnknownMembers(true)))
	v2.eachCopy(t, r.At, r.AuditHead, func(t *testing.T, c instance.Config, restored bool) {
		in := opened(t, c)
		wantWhole(t, in, r.At, r.Lists)
		r.hasItsLedger(t, in, restored)

		// The endpoints name a port that nobody here listens on, so nothing is sent yet.
		backend, stop, err := opened(t, c).Start(t.Context(), onLoopback(false))
		check(t, err)
		defer stop()
		r.answersAsBefore(t, backend)
		r.knowsItsCallers(t, backend, restored)
		r.keepsItsHeaders(t, backend)
		box := newInbox(t)
		storetest.Must(backend.Webhooks.UpdateEndpoint(t.Context(), acl.Operator, "void", r.Held, endpoint.Spec{URL: &box.url}))
		r.sendsWhatWasHeld(t, c, box)
	})
}

func (r recordedV2) hasItsLedger(t *testing.T, in *instance.Instance, restored bool) {
	ctx := t.Context()
	info := storetest.Must(in.Ledger.Info(ctx))
	var keys []string
	for _, earlier := range info.Previous {
		keys = append(keys, earlier.Key)
	}
	if !restored {
		keys = append(keys, info.Key)
		if got := storetest.Must(in.Ledger.Checkpoint(ctx)); !strings.HasPrefix(string(got), r.Checkpoint) {
			t.Errorf("the checkpoint is %s, want %s", got, r.Checkpoint)
		}
	}
	if !slices.Equal(keys, r.LedgerKeys) {
		t.Errorf("the ledger has had the keys %q, want %q", keys, r.LedgerKeys)
	}
	if got := storetest.Must(in.Ledger.WitnessedReceipt(ctx, "void", r.Current.Sig, witnesstest.Name)); got != r.Cosigned {
		t.Errorf("the cosigned receipt is %s, want %s", got, r.Cosigned)
	}

	then := storetest.Must(ledgertest.Receipt(r.LedgerKeys[0], r.KeptReceipt))
	again := storetest.Must(in.Ledger.Receipt(ctx, "void", r.Kept.Sig, int64(then.Checkpoint.Size)))
	storetest.Must(ledgertest.Receipt(info.Key, again))
	if proof, _, _ := strings.Cut(r.KeptReceipt, "\n\n"); !strings.HasPrefix(again, proof+"\n\n") {
		t.Errorf("the receipt is %s, want the proof in %s", again, r.KeptReceipt)
	}

	var list struct {
		Revoked []struct {
			Kept struct {
				Size int64 `json:"size"`
			} `json:"kept"`
		} `json:"revoked"`
	}
	check(t, json.Unmarshal([]byte(r.Lists["void"]), &list))
	published := storetest.Must(receiver.ParseKeyList([]byte(r.Lists["void"])))
	verify := func(snapshot string, sig wire.Signature, size int64) error {
		var s receiver.Signature
		check(t, json.Unmarshal([]byte(signatureJSON(sig)), &s))
		receipt := storetest.Must(in.Ledger.Receipt(ctx, "void", sig.Sig, size))
		_, err := receiver.VerifySnapshotWithReceipt(ctx, published, []byte(snapshot), s, []byte(receipt))
		return err
	}
	check(t, verify(v2Snapshot, r.Kept, list.Revoked[0].Kept.Size))
	if err := verify(v2Voided, r.Voided, ledger.Latest); err == nil || !strings.Contains(err.Error(), "revoked") {
		t.Errorf("the voided signature gives %v", err)
	}
}

// wantReplies gets each recorded path from the API, and returns the client.
func wantReplies(t *testing.T, backend api.Backend, token string, replies map[string]any) *bintest.Client {
	handlers := api.New(api.DefaultLimits(), backend.Store.Log())
	handlers.Attach(backend)
	server := httptest.NewServer(handlers.Handler())
	t.Cleanup(server.Close)
	client := bintest.NewClient(t, server.URL, token)
	for path, want := range replies {
		// A project whose ledger mode was "record" opens as "require".
		check(t, json.Unmarshal(bytes.ReplaceAll(storetest.Must(json.Marshal(want)), []byte(`"record"`), []byte(`"require"`)), &want))
		var got any
		if client.Get(path).Want(http.StatusOK).Decode(&got); !includes(got, want) {
			t.Errorf("%s gives %v, want %v", path, got, want)
		}
	}
	return client
}

func (r recordedV2) answersAsBefore(t *testing.T, backend api.Backend) {
	client := wantReplies(t, backend, r.Token, r.Replies)
	// Ed25519 is deterministic, so the same signature proves the same private half.
	if got := client.Post("/api/sign", []byte(v2Snapshot)).Want(http.StatusOK).Text("sig"); got != r.Current.Sig {
		t.Errorf("signed %s, want %s", got, r.Current.Sig)
	}
	if !publish(t, backend.Webhooks, r.Event).Duplicate {
		t.Error("the event is not recognised")
	}
}

// includes compares decoded JSON, and allows the members that a later release may add.
func includes(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		object, _ := got.(map[string]any)
		for name, value := range want {
			if !includes(object[name], value) {
				return false
			}
		}
		return object != nil
	case []any:
		list, _ := got.([]any)
		return slices.EqualFunc(list, want, includes)
	}
	return got == want
}

func (r recordedV2) knowsItsCallers(t *testing.T, backend api.Backend, restored bool) {
	ctx := t.Context()
	caller := func(token string) acl.Caller { return storetest.Must(backend.View.Authenticate(ctx, []byte(token))) }
	if tenant, limited, workload := caller(r.TenantToken), caller(r.LimitedToken), caller(r.AccessToken); tenant.Tenant != "acme" ||
		limited.RateLimit != 7 || workload.ID != r.WorkloadID {
		t.Errorf("the callers are %+v, %+v and %+v", tenant, limited, workload)
	}
	if _, err := backend.View.Authenticate(ctx, []byte(r.RevokedToken)); err == nil || !strings.Contains(err.Error(), "revoked") {
		t.Errorf("the revoked token gives %v", err)
	}
	_, _, err := backend.View.Exchange(ctx, r.WorkloadID, r.JWT)
	check(t, err)
	if grant := storetest.Must(backend.Tokens.UseLink(ctx, []byte(r.Link))); grant.Tenant != "acme" {
		t.Errorf("the link grants %+v", grant)
	}
	if !restored { // a backup does not hold which links were used
		_, err := backend.Tokens.UseLink(ctx, []byte(r.UsedLink))
		storetest.Refused(t, err, acl.InvalidToken, "has been used")
	}
}

func (r recordedV2) keepsItsHeaders(t *testing.T, backend api.Backend) {
	named := storetest.Must(backend.Webhooks.Endpoint(t.Context(), acl.Operator, "void", r.Named))
	if headers, _ := named.OwnHeaders(endpoint.Secrets(backend.Store.Key())); headers["Authorization"] != "Bearer from version 2" {
		t.Errorf("the endpoint's headers are %q", headers)
	}
}

// sendsWhatWasHeld starts a replica once the delivery's retry is due, and before the new secret takes over.
func (r recordedV2) sendsWhatWasHeld(t *testing.T, c instance.Config, box *inbox) {
	now := c.Now
	c.Now = func() time.Time { return now().Add(2 * time.Hour) }
	_, stop, err := opened(t, c).Start(t.Context(), onLoopback(true))
	check(t, err)
	defer stop()
	bintest.Eventually(t, "the delivery", func() bool { return len(box.requests) > 0 })
	got := <-box.requests
	at := time.Unix(storetest.Must(strconv.ParseInt(got.header.Get("webhook-timestamp"), 10, 64)), 0)
	signed := storetest.Must(wire.StandardHeaders(secret.Text(r.HeldSecrets[0]), got.header.Get("webhook-id"), at, got.body, secret.Text(r.HeldSecrets[1])))
	for _, want := range signed {
		if got.header.Get(want.Name) != want.Value {
			t.Errorf("%s is %q, want %q", want.Name, got.header.Get(want.Name), want.Value)
		}
	}
	for _, part := range []string{`"tenantId":"globex"`, `"title":"für"`, r.Current.Sig} {
		if !strings.Contains(string(got.body), part) {
			t.Errorf("%s lacks %s", got.body, part)
		}
	}
}

func TestUpgradeMendsADamagedRecordOfWhatIsKept(t *testing.T) {
	t.Parallel()
	var r recordedV2
	check(t, json.Unmarshal(v2.file("recorded.json"), &r))
	for _, damage := range []string{`UPDATE kept SET size = size + 1`, `DELETE FROM kept`} {
		c := v2.place(t, instance.Config{DataDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)}, r.At, "wrap.key", "voidkeys.db")
		d := storetest.Must(db.OpenSQLite(t.Context(), filepath.Join(c.DataDir, "voidkeys.db"), false))
		check(t, d.Write(t.Context(), func(tx *db.Tx) error {
			_, err := tx.Exec(damage)
			return err
		}))
		check(t, d.Close())
		in := opened(t, c)
		wantWhole(t, in, r.At, r.Lists)
		if mended := storetest.Must(in.Store.ListAudit(t.Context(), acl.Operator, "*", store.AuditFilter{Action: "project.mended"}, db.Page{})); len(mended.Items) == 0 {
			t.Errorf("after %s, no audit record names what was mended", damage)
		}
	}
}

// A running server of 0.2 names these columns before it signs, sends, accepts an event and announces. It would do each of those wrongly.
func TestUpgradeStopsAServerOfFormatVersion2(t *testing.T) {
	t.Parallel()
	var r recordedV2
	check(t, json.Unmarshal(v2.file("recorded.json"), &r))
	in := opened(t, v2.place(t, instance.Config{DataDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)}, r.At, "wrap.key", "voidkeys.db"))
	for table, column := range map[string]string{"ledger": "index_root", "lanes": "width", "events": "digest", "announced": "seq"} {
		_, err := db.Value[int](in.Store.DB().Direct(t.Context()), `SELECT count(`+column+`) FROM `+table)
		if err == nil || !strings.Contains(err.Error(), "no such column") {
			t.Errorf("reading %s of %s gives %v", column, table, err)
		}
	}
}
