package replicas

import (
	"bytes"
	"encoding/base64"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/ledgertest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

var faultSeed = flag.Uint64("seed", 1, "orders the faults that replicas sign through, and picks their victims")

func TestEverySignatureThatWasGivenIsRecordedInTimeAndOutlivesItsKey(t *testing.T) {
	t.Parallel()
	t.Run("SQLite", throughSQLiteFaults)
	t.Run("PostgreSQL", throughPostgresFaults)
}

const drillReplicas = 3

func next(replica int) int { return (replica + 1) % drillReplicas }

// A drill is a fleet with a producer for each replica, and all that they were given.
type drill struct {
	*fleet
	serveArgs []string
	random    *rand.Rand
	clients   [drillReplicas]atomic.Pointer[bintest.Client]
	rounds    [drillReplicas]atomic.Int64 // in which nothing was refused
	stop      func()

	mu       sync.Mutex
	given    []signed
	receipts []string
}

func newDrill(t *testing.T, f *fleet, serveArgs ...string) *drill {
	d := &drill{fleet: f.add(drillReplicas, serveArgs...), serveArgs: serveArgs, random: rand.New(rand.NewPCG(*faultSeed, 0))}
	for i := range d.clients {
		d.clients[i].Store(f.client(i))
	}
	t.Logf("the seed is %d", *faultSeed)
	return d
}

// run goes through the faults in the seed's order, and ends with the death of every replica under load.
func (d *drill) run(faults ...func()) {
	d.start()
	defer func() { d.stop() }()
	d.goesOn(0, 1, 2)
	for _, i := range d.random.Perm(len(faults)) {
		faults[i]()
		d.goesOn(0, 1, 2)
	}
	for _, r := range d.replicas {
		r.Kill()
	}
	d.stop()

	last := slices.MaxFunc(d.given, func(a, b signed) int { return a.replied.Compare(b.replied) })
	d.Run("revoke", last.KeyID, "--reason", "stolen", "--keep-until", last.replied.Format(time.RFC3339Nano), "--yes").OK()
	c := d.Serve().Client(d.admin)
	d.wantAllKept(c, d.oneLedger(c))
	d.Run("verify", "--keys", c.URL+"/api/keys",
		"--signature", d.Write("sig", Must(json.Marshal(last.Signature))), d.Write("snapshot", last.snapshot)).OK()
	d.Run("ledger", "verify").OK()
	d.t.Logf("%d signatures and %d receipts", len(d.given), len(d.receipts))
}

func (d *drill) start() {
	d.stop = repeat(d.t, drillReplicas, func(i int) {
		whole := true
		for _, w := range recordedWays {
			whole = d.produce(w, i) && whole
		}
		if whole {
			d.rounds[i].Add(1)
		}
		time.Sleep(40 * time.Millisecond)
	})
}

// produce asks one replica to sign, and at once asks the next for the receipt.
func (d *drill) produce(w way, replica int) bool {
	got, reply := w.ask(d.t, d.clients[replica].Load())
	if got == nil {
		d.wantExcused(w.path, reply)
		return false
	}
	d.keep(got)
	path := inProject + "/receipts/" + base64.RawURLEncoding.EncodeToString(got[len(got)-1].Sig)
	reply, err := d.clients[next(replica)].Load().Try(http.MethodGet, path, nil)
	if err != nil {
		reply = bintest.Reply{}
	}
	if reply.Status != http.StatusOK {
		d.wantExcused("the receipt for "+w.path, reply)
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.receipts = append(d.receipts, string(reply.Body))
	return true
}

// wantExcused allows for a replica that is dead or unavailable.
func (d *drill) wantExcused(what string, reply bintest.Reply) {
	if reply.Status != 0 && reply.Status != http.StatusServiceUnavailable {
		d.t.Errorf("%s: status %d: %s", what, reply.Status, reply.Body)
	}
}

func (d *drill) keep(got []signed) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.given = append(d.given, got...)
}

func (d *drill) goesOn(replicas ...int) {
	for _, i := range replicas {
		grows(d.t, fmt.Sprint("replica ", i, " to sign"), &d.rounds[i], 2)
	}
}

func (d *drill) pick() int { return d.random.IntN(drillReplicas) }

// restart begins with kill -9.
func (d *drill) restart(i int, args ...string) {
	d.replicas[i].Kill()
	d.replicas[i] = d.serve(slices.Concat(d.serveArgs, args)...)
	d.clients[i].Store(d.client(i))
}

func (d *drill) frozen(i int, meanwhile func()) {
	thaw := d.replicas[i].Freeze()
	defer thaw()
	meanwhile()
}

// oneLedger downloads the ledger, which must extend the tree of every receipt, with dates that never go back.
func (d *drill) oneLedger(c *bintest.Client) ledgertest.Log {
	var info struct {
		Key  string `json:"key"`
		Size int64  `json:"size"`
	}
	c.Get("/api/ledger").Want(http.StatusOK).Decode(&info)
	log := ledgertest.Download(info.Size, func(path string) []byte { return c.Get("/api/ledger/" + path).Want(http.StatusOK).Body })
	var checkpoints ledgertest.Checkpoints
	for _, receipt := range d.receipts {
		checkpoints = append(checkpoints, Must(ledgertest.Receipt(info.Key, receipt)).Checkpoint)
	}
	if err := log.Extends(checkpoints...); err != nil {
		d.t.Error(err)
	}
	if !slices.IsSortedFunc(log, func(a, b []byte) int { return parseEntry(a).At.Compare(parseEntry(b).At) }) {
		d.t.Error("an entry is dated before the one that it follows")
	}
	return log
}

// wantAllKept checks that each signature verifies, and is in the tree that its revoked key keeps.
func (d *drill) wantAllKept(c *bintest.Client, log ledgertest.Log) {
	var list struct {
		Revoked []struct {
			bintest.Key
			Kept struct {
				Size int64  `json:"size"`
				Root []byte `json:"root"`
			} `json:"kept"`
		} `json:"revoked"`
	}
	c.Get("/api/keys").Want(http.StatusOK).Decode(&list)
	stolen := list.Revoked[0]
	kept := log[:stolen.Kept.Size]
	if !bytes.Equal(kept.Root(), stolen.Kept.Root) {
		d.t.Fatalf("the kept tree of %d entries is not the ledger's", len(kept))
	}
	recordedAt := map[string]time.Time{}
	for _, line := range slices.Backward(kept) { // so that a signature's first entry counts
		e := parseEntry(line)
		recordedAt[string(e.Sig)] = e.At
	}
	keys := bintest.KeyList{Keys: []bintest.Key{stolen.Key}}
	for _, s := range d.given {
		if at, found := recordedAt[string(s.Sig)]; !found || at.After(s.replied) {
			d.t.Fatalf("%q was given at %s; kept: %t, dated %s", s.snapshot, s.replied, found, at)
		}
		if err := keys.Verify(s.snapshot, s.Signature); err != nil {
			d.t.Fatal(err)
		}
	}
}

type entry struct {
	At  time.Time `json:"at"`
	Sig []byte    `json:"sig"`
}

func parseEntry(line []byte) (e entry) {
	Must(0, json.Unmarshal(line, &e))
	return e
}
