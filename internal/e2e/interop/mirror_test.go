//go:build interop

package interop

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/ledgertest"
	"github.com/voidkeys/voidkeys/internal/testenv/mototest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// fsck checks the log at a URL with Tessera's program, which exits with 0 whatever it finds.
func fsck(t *testing.T, site *bintest.Site, url, key string) {
	t.Helper()
	p := site.Exec(testenv.Program(t, "fsck"), "-storage_url", url, "-public_key", site.Write("ledger.pub", []byte(key)), "-ui=false", "-N", "8")
	if !strings.Contains(p.Wait().Output(), "Successfully fsck'd") {
		t.Fatalf("fsck does not pass %s", url)
	}
}

func serveFolder(t *testing.T, dir string) string {
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	t.Cleanup(server.Close)
	return server.URL
}

func TestReplicasKeepAFolderThroughKills(t *testing.T) {
	t.Parallel()
	site := bintest.New(t)
	keepThroughKills(t, site, site.Dir, serveFolder(t, site.Dir))
}

func TestReplicasKeepABucketThroughKills(t *testing.T) {
	t.Parallel()
	moto := mototest.Start(t)
	moto.Put("ledger", nil)
	moto.Put("ledger?policy", []byte(`{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":"*","Action":"s3:*","Resource":["arn:aws:s3:::ledger","arn:aws:s3:::ledger/*"]}]}`))
	keepThroughKills(t, bintest.New(t, moto.Env()...), "s3://ledger", moto.URL+"/ledger")
}

func TestMirrorThatHangsHoldsUpNoStartRevocationOrStop(t *testing.T) {
	t.Parallel()
	site := bintest.New(t, "VOIDKEYS_ADMIN_TOKEN="+admin)
	site.Exec(testenv.Program(t, "mkfifo"), "checkpoint").OK() // which nobody writes, so opening it never returns
	server := site.Serve("--ledger-mirror", site.Dir)
	c := server.Client(admin)
	c.Post("/api/projects/void/keys/"+c.Sign([]byte("x")).KeyID+"/revoke", `{"reason":"drill"}`).Want(http.StatusOK)
	server.Await("the alarm", func() bool { return len(server.Logs("cannot keep")) == 1 })
	server.Stop()
}

// reader follows a mirror as a stranger would, and fails the test if it is ever incomplete or goes back.
type reader struct {
	t             *testing.T
	client        *bintest.Client
	key           string
	size, revoked atomic.Int64
}

func (r *reader) look() {
	var list bintest.KeyList
	r.client.Get("/keys/void.json").Want(http.StatusOK).Decode(&list)
	size := int64(Must(ledgertest.Checkpoint(r.key, r.client.Get("/checkpoint").Want(http.StatusOK).Body)).Size)
	revoked, before := int64(len(list.Revoked)), r.size.Load()
	if size < before || revoked < r.revoked.Load() {
		r.t.Errorf("went from %d entries and %d revocations to %d and %d", before, r.revoked.Load(), size, revoked)
	}
	for _, tile := range tlog.NewTiles(8, before, size) {
		r.client.Get("/" + ledgertest.TilePath(strconv.Itoa(tile.L), tile.N, int64(tile.W))).Want(http.StatusOK)
		if tile.L == 0 {
			r.client.Get("/" + ledgertest.TilePath("entries", tile.N, int64(tile.W))).Want(http.StatusOK)
		}
	}
	r.size.Store(size)
	r.revoked.Store(revoked)
}

// keepThroughKills uses the mirror and the export under a place, which a URL serves.
func keepThroughKills(t *testing.T, site *bintest.Site, place, url string) {
	site = site.With("VOIDKEYS_ADMIN_TOKEN="+admin, "VOIDKEYS_DATABASE_URL="+pgtest.URL(t), "VOIDKEYS_LEDGER_MIRROR="+place+"/mirror")
	site.Run("init").OK()
	site.Run("ledger", "export", place+"/mirror").OK()
	var replicas, all []*bintest.Server
	for _, p := range []*bintest.Process{site.StartServe(), site.StartServe(), site.StartServe()} {
		replicas = append(replicas, p.Listening().Ready())
	}
	all = slices.Clone(replicas)
	r := &reader{t: t, client: bintest.NewClient(t, url+"/mirror", ""), key: replicas[0].Client("").Get("/api/ledger").Text("key")}
	ctx, cancel := context.WithCancel(t.Context())
	var reading sync.WaitGroup
	defer reading.Wait()
	defer cancel()
	reading.Go(func() {
		for wait.For(ctx, 50*time.Millisecond) {
			r.look()
		}
	})

	const rounds = 6
	random := rand.New(rand.NewPCG(1, 2))
	for round := range rounds {
		c := replicas[round%3].Client(admin)
		for batch := range 3 {
			snapshots := make([][]byte, 100)
			for i := range snapshots {
				snapshots[i] = fmt.Append(nil, round, batch, i)
			}
			c.Post("/api/projects/void/sign/batch?receipt=true", map[string]any{"snapshots": snapshots}).Want(http.StatusOK)
		}
		c.Post("/api/projects/void/keys/"+c.Keys().Active+"/revoke", `{"reason":"drill"}`).Want(http.StatusOK)
		// Every replica begins a pass within about a second. Some are killed during theirs, and some stopped.
		time.Sleep(time.Duration(random.IntN(1200)) * time.Millisecond)
		if round%4 == 3 {
			replicas[round%3].Stop()
		} else {
			replicas[round%3].Kill()
		}
		replicas[round%3] = site.Serve()
		all = append(all, replicas[round%3])
	}
	var info struct {
		Size int64 `json:"size"`
	}
	bintest.Eventually(t, "the mirror to have everything", func() bool {
		replicas[0].Client("").Get("/api/ledger").Decode(&info)
		return t.Failed() || (r.size.Load() == info.Size && r.revoked.Load() == rounds)
	})
	for _, server := range all {
		if alarms := slices.Concat(server.Logs("integrity failure"), server.Logs("cannot open"), server.Logs("cannot keep")); len(alarms) > 0 {
			t.Error(alarms)
		}
	}
	site.Run("ledger", "export", place+"/export").OK()
	fsck(t, site, url+"/mirror", r.key)
	fsck(t, site, url+"/export", r.key)
}
