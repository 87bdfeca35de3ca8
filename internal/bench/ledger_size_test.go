package bench

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"flag"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

var largeLedger = flag.Int("entries", 2_000_000, "the size of the larger ledger; the smaller is a tenth of it")

// BenchmarkLargeLedger compares a ledger with one of a tenth of its size.
func BenchmarkLargeLedger(b *testing.B) {
	b.Run("sqlite", func(b *testing.B) { compareSizes(b, func() string { return "" }) })
	b.Run("postgres", func(b *testing.B) { compareSizes(b, func() string { return pgtest.URL(b) }) })
}

func compareSizes(b *testing.B, databaseURL func() string) {
	r := newReport(b)
	small, large := newFilled(b, databaseURL(), *largeLedger/10), newFilled(b, databaseURL(), *largeLedger)
	r.atMost("bytes an entry", large.bytes()/float64(large.size), 400)

	// The index is written in bursts, so each ledger grows by enough to meet its share of them.
	const turns = 5
	const pause = 60 * time.Millisecond // longer than a server rests between appends, so no rest is timed
	step := *largeLedger / 20 / turns
	var appendSmall, appendLarge time.Duration
	for range turns {
		appendSmall += small.grow(step, pause)
		appendLarge += large.grow(step, pause)
	}
	r.figure("time to append an entry to the smaller, µs", appendSmall.Seconds()*1e6/float64(turns*step))
	r.atMost("appending, larger ÷ smaller", appendLarge.Seconds()/appendSmall.Seconds(), 1.5)

	// Entries that cost no signing come faster than the index takes them in, and lookups are refused until it has.
	began := time.Now()
	Must(0, errors.Join(small.Ledger.Index(b.Context()), large.Ledger.Index(b.Context())))
	r.figure("time for the index to catch up, s", time.Since(began).Seconds())

	small.serve()
	large.serve()
	var findSmall, findLarge time.Duration
	const lookups = 400
	for range turns {
		findSmall += small.find(lookups)
		findLarge += large.find(lookups)
	}
	r.figure("time to fetch a receipt from the smaller, µs", findSmall.Seconds()*1e6/(turns*lookups))
	r.atMost("fetching a receipt, larger ÷ smaller", findLarge.Seconds()/findSmall.Seconds(), 1.5)
	r.atMost("the slowest filtered page, s", large.slowestPage().Seconds(), 2)
	r.figure("peak memory of the smaller's server, MB", peakMB(small.server.PID()))
	r.atMost("peak memory of the larger's server, MB", peakMB(large.server.PID()), 100)
}

// filled is a store whose ledger holds the signatures numbered from 0 up to its size.
type filled struct {
	*Fixture
	b        *testing.B
	recorder *ledger.Recorder
	actors   [2]string // the first made the first thousand, and the second the rest
	size     int
	server   service
}

func newFilled(b *testing.B, databaseURL string, size int) *filled {
	f := &filled{Fixture: New(b, instance.Config{DataDir: b.TempDir(), DatabaseURL: databaseURL}), b: b}
	for i := range f.actors {
		caller, _ := f.Token(acl.Operator, "void", acl.Sign)
		f.actors[i] = caller.ID
	}
	f.recorder = f.Replica().Ledger
	f.grow(size, 0)
	return f
}

// signature is as long as a real one. Signing two million would only take longer.
func (f *filled) signature(n int) (ledger.Signature, []byte) {
	seed := strconv.AppendInt(nil, int64(n), 10)
	sig := sha512.Sum512(seed)
	digest := sha256.Sum256(seed)
	return ledger.Signature{
		Project: "void", KeyID: "void-2026-05", Actor: f.actors[min(n/1000, 1)],
		SHA256: hex.EncodeToString(digest[:]), Sig: base64.StdEncoding.EncodeToString(sig[:]),
	}, sig[:]
}

// grow appends at 2,000 entries a commit, and returns how long the commits took.
func (f *filled) grow(entries int, pause time.Duration) (took time.Duration) {
	for end := f.size + entries; f.size < end; {
		batch := make([]ledger.Signature, min(2000, end-f.size))
		for i := range batch {
			batch[i], _ = f.signature(f.size + i)
		}
		time.Sleep(pause)
		began := time.Now()
		Must(0, f.recorder.Commit(f.b.Context(), Unchecked(batch)))
		took += time.Since(began)
		f.size += len(batch)
	}
	return took
}

// bytes is the size of the whole store.
func (f *filled) bytes() float64 {
	d := f.Store.DB()
	if f.Config.DatabaseURL != "" {
		return float64(Must(db.Value[int64](d.Direct(f.b.Context()), `SELECT pg_database_size(current_database())`)))
	}
	Must(0, d.Scrub(f.b.Context()))
	return float64(Must(os.Stat(filepath.Join(f.Config.DataDir, "voidkeys.db"))).Size())
}

func (f *filled) serve() {
	f.server = startService(f.b, bintest.New(f.b, "VOIDKEYS_DATA_DIR="+f.Config.DataDir, "VOIDKEYS_DATABASE_URL="+f.Config.DatabaseURL))
	if recorded := Must(f.Ledger.Survey(f.b.Context(), "void", []string{"void-2026-05"}, wire.KeptTree{})).VoidedSignatures; recorded != int64(f.size) {
		f.b.Fatalf("the ledger has %d of %d entries", recorded, f.size)
	}
}

// find fetches the receipts of signatures from all over the ledger, one at a time.
func (f *filled) find(lookups int) time.Duration {
	client, began := f.server.Client(""), time.Now()
	for range lookups {
		_, sig := f.signature(rand.IntN(f.size))
		client.Get("/api/receipts/" + base64.RawURLEncoding.EncodeToString(sig)).Want(http.StatusOK)
	}
	return time.Since(began)
}

// slowestPage tries filters whose matches are at the far end of the ledger, or nowhere.
func (f *filled) slowestPage() (slowest time.Duration) {
	client := f.server.Client(string(f.AdminToken.Reveal()))
	oldest, _ := f.signature(0)
	for query, want := range map[string]int{
		"sha256=" + oldest.SHA256: 1, "actor=" + f.actors[0]: 1000, "keyId=void-2020-01": 0, "keyId=void-2026-05&actor=tok_none": 0,
		"until=2020-01-01T00:00:00Z": 0, "since=2020-01-01T00:00:00Z": 1000,
	} {
		var page db.List[ledger.Listed]
		began := time.Now()
		client.Get("/api/projects/void/signatures?limit=1000&" + query).Want(http.StatusOK).Decode(&page)
		slowest = max(slowest, time.Since(began))
		if len(page.Items) != want {
			f.b.Fatalf("%s lists %d signatures, want %d", query, len(page.Items), want)
		}
	}
	return slowest
}
