package runbooks

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/ledgertest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	"github.com/voidkeys/voidkeys/internal/testenv/receivertest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

const inProject = "/api/projects/void"

// archived is all that a receiver has stored of a snapshot.
type archived struct {
	Bytes     []byte            `json:"snapshotBytes"`
	Signature bintest.Signature `json:"snapshotSignature"`
}

func TestArchiveSurvivesTheTheftOfItsKey(t *testing.T) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { badDay(t, "") })
	t.Run("postgres", func(t *testing.T) { badDay(t, pgtest.URL(t)) })
}

func badDay(t *testing.T, databaseURL string) {
	t.Parallel()
	const keyID = "void-2026-01"
	admin := strings.Repeat("admin", 8)
	site := bintest.New(t, "VOIDKEYS_ADMIN_TOKEN="+admin, "VOIDKEYS_DEV_NETWORKS=127.0.0.0/8", "VOIDKEYS_DATABASE_URL="+databaseURL)
	// The key is adopted, so that the test has a copy to steal.
	public, private, _ := ed25519.GenerateKey(nil)
	list := wire.NewKeyList(keyID, []wire.Key{{ID: keyID, Public: public, ValidFrom: time.Now().Add(-time.Hour), ValidUntil: time.Now().AddDate(1, 0, 0)}})
	site.Run("init", "--adopt-keys", site.Write("list.json", list.JSON()), "--adopt-private-key", site.Write("key.der", Must(x509.MarshalPKCS8PrivateKey(private)))).OK()
	server := site.Serve()
	client, keysURL := server.Client(admin), server.URL+"/api/keys"

	honest := []archived{{[]byte("an article"), client.Sign([]byte("an article"))}, delivered(t, client)}
	beforeTheft := time.Now()
	time.Sleep(10 * time.Millisecond)

	offline := archived{[]byte("forged offline"), bintest.Signature{Alg: "ed25519", KeyID: keyID}}
	offline.Signature.Sig = ed25519.Sign(private, append([]byte("void-snapshot-v1\x00"), offline.Bytes...))
	withToken := archived{Bytes: []byte("forged with a token")}
	reply := client.Post("/api/sign?receipt=true", withToken.Bytes).Want(http.StatusOK)
	reply.Decode(&withToken.Signature)

	site.Run("revoke", keyID, "--reason", "stolen", "--keep-until", beforeTheft.Format(time.RFC3339Nano), "--yes").OK()
	var published struct {
		Revoked []struct {
			Kept struct {
				Size int64 `json:"size"`
			} `json:"kept"`
		} `json:"revoked"`
	}
	bintest.Eventually(t, "the revocation", func() bool {
		client.Get("/api/keys").Decode(&published)
		return len(published.Revoked) == 1
	})
	forged := forgeReceipt(t, site, databaseURL, client, offline, published.Revoked[0].Kept.Size)

	type check struct {
		archived
		receipt []byte
		want    string
	}
	checks := []check{
		{honest[0], nil, ""}, {honest[1], nil, ""},
		{offline, nil, "revoked_key"}, {withToken, nil, "revoked_key"},
		{offline, forged, "revoked_key"}, {withToken, []byte(reply.Text("receipt")), "revoked_key"},
	}
	for _, c := range checks {
		args := []string{"verify", "--keys", keysURL, "--signature", site.Write("sig", Must(json.Marshal(c.Signature))), site.Write("snapshot", c.Bytes)}
		if c.receipt != nil {
			args = append(args, "--receipt", site.Write("receipt", c.receipt))
		}
		if c.want == "" {
			site.Run(args...).OK()
		} else {
			site.Run(args...).Exits(1, "revoked")
		}
	}
	for _, language := range receivertest.Languages {
		t.Run(language.Name, func(t *testing.T) {
			library := receivertest.StartLibrary(t, language)
			for _, c := range checks {
				if got := library.VerifySnapshot(keysURL, c.Bytes, c.Signature, c.receipt); got.Code != c.want {
					t.Errorf("%s: %+v, want %q", c.Bytes, got, c.want)
				}
			}
		})
	}
}

// delivered publishes a snapshot for three endpoints, and returns it as one of them got it.
func delivered(t *testing.T, client *bintest.Client) (got archived) {
	bodies := make(chan []byte, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { bodies <- Must(io.ReadAll(r.Body)) }))
	t.Cleanup(receiver.Close)
	for range 3 {
		client.Post(inProject+"/endpoints", map[string]string{"url": receiver.URL, "environment": "development"}).Want(http.StatusCreated)
	}
	client.Post(inProject+"/events", `{"type":"a.b","document":{"snapshotBytes":"aGk="}}`).Want(http.StatusAccepted)
	bintest.Eventually(t, "the deliveries", func() bool { return len(bodies) == 3 })
	body := struct {
		Document *archived `json:"document"`
	}{&got}
	if err := json.Unmarshal(<-bodies, &body); err != nil {
		t.Fatal(err)
	}
	return got
}

// forgeReceipt does as a thief who has the store key: it makes up a tree of the kept size, with an
// early entry for a forgery, and signs that with the ledger's own key.
func forgeReceipt(t *testing.T, site *bintest.Site, databaseURL string, client *bintest.Client, a archived, size int64) []byte {
	in := Must(instance.Open(t.Context(), instance.Config{DataDir: site.Data(), DatabaseURL: databaseURL, Log: slog.New(slog.DiscardHandler)}))
	defer in.Close()
	seed := in.Store.Key().LedgerSeed(Must(db.Value[[]byte](in.Store.DB().Direct(t.Context()), `SELECT salt FROM ledger`)))
	key := client.Get("/api/ledger").Text("key")
	parts := strings.SplitN(key, "+", 3)
	signer := Must(note.NewSigner("PRIVATE+KEY+" + parts[0] + "+" + parts[1] + "+" + base64.StdEncoding.EncodeToString(slices.Concat([]byte{1}, seed.Reveal()))))

	entry := fmt.Appendf(nil, `{"type":"snapshot","at":"2020-01-01T00:00:00.000Z","project":"void","keyId":%q,"sha256":"%x","sig":%q,"actor":"cli"}`,
		a.Signature.KeyID, sha256.Sum256(a.Bytes), base64.StdEncoding.EncodeToString(a.Signature.Sig))
	var hashes []tlog.Hash
	stored := tlog.HashReaderFunc(func(indexes []int64) (found []tlog.Hash, _ error) {
		for _, i := range indexes {
			found = append(found, hashes[i])
		}
		return found, nil
	})
	for n := range size {
		hashes = append(hashes, Must(tlog.StoredHashes(n, entry, stored))...)
	}
	receipt := fmt.Appendf(nil, "c2sp.org/tlog-proof@v1\nextra %s\nindex 0\n", base64.StdEncoding.EncodeToString(entry))
	for _, hash := range Must(tlog.ProveRecord(size, 0, stored)) {
		receipt = fmt.Appendf(receipt, "%s\n", hash)
	}
	checkpoint := &note.Note{Text: fmt.Sprintf("%s\n%d\n%s\n", parts[0], size, Must(tlog.TreeHash(size, stored)))}
	receipt = fmt.Appendf(receipt, "\n%s", Must(note.Sign(checkpoint, signer)))
	if _, err := ledgertest.Receipt(key, string(receipt)); err != nil {
		t.Fatalf("the forgery is not even good under the ledger's key: %v", err)
	}
	return receipt
}
