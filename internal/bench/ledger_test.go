package bench

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/note"

	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/ledgertest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// BenchmarkReceipts measures signing that waits for the ledger, beside Tessera's POSIX log, which signs no snapshots.
func BenchmarkReceipts(b *testing.B) {
	site := bintest.New(b)
	site.Run("init").OK()
	r, s, peer := newReport(b), startService(b, site), startTessera(b)

	lone := s.receipts(1)
	alternate(b, lone)
	r.load("a receipt for one client, voidkeys", lone)
	r.figure("median wait for a receipt, ms", lone.median())
	wait := peer.medianWait()
	r.figure("Tessera's median wait for a checkpoint, ms", wait)
	r.atLeast("Tessera's wait ÷ ours", wait/lone.median(), 50)

	const crowd = 1024
	ours, theirs := s.receipts(crowd), peer.adding(crowd)
	alternate(b, ours, theirs)
	r.load("receipts for 1,024 clients, voidkeys", ours)
	r.load("entries for 1,024 clients, Tessera", theirs)
	r.atLeast("our rate ÷ Tessera's", ours.perSecond()/theirs.perSecond(), 0.5)
	r.figure("peak memory, MB", peakMB(s.PID()))
	r.figure("a revocation by command under that load, ms", s.revokeUnder(ours).Seconds()*1000)
}

// revokeUnder times another process, which must take SQLite's lock from a server that appends without a pause.
func (s service) revokeUnder(l *load) time.Duration {
	l.verify, l.after = nil, nil // the key changes, and the ledger gains audit entries
	active, took := s.Client("").Keys().Active, make(chan time.Duration, 1)
	const lead = time.Second
	began := time.Now().Add(lead)
	command := s.site.Exec("sh", "-c", `sleep 1; exec "$0" revoke "$1" --reason drill --keep-until 5s --yes`, bintest.Binary(s.b), active)
	go func() {
		for command.Running() && !strings.Contains(command.Stdout(), "Revoked") {
			time.Sleep(time.Millisecond)
		}
		took <- time.Since(began)
	}()
	l.drive(s.b, 4*lead)
	command.OK()
	return <-took
}

// receipts returns a load that signs 1 KiB and asks for its receipt.
func (s service) receipts(connections int) *load {
	l := s.signingAt(project.Default, "?receipt=true", randomSnapshots(1, kib))
	key, checkSignature := s.Client("").Get("/api/ledger").Text("key"), l.verify
	l.connections, l.want = connections, []byte(`"receipt":"c2sp.org`)
	l.verify = func(body, reply []byte) error {
		var got struct {
			Sig     string `json:"sig"`
			Receipt string `json:"receipt"`
		}
		if err := json.Unmarshal(reply, &got); err != nil {
			return err
		}
		proved, err := ledgertest.Receipt(key, got.Receipt)
		if err != nil || !bytes.Contains(proved.Entry, []byte(got.Sig)) {
			return errors.Join(fmt.Errorf("a wrong receipt: %s", reply), err)
		}
		return checkSignature(body, reply)
	}
	return l
}

// tessera is the conformance server of Tessera's POSIX log, with its defaults.
type tessera struct {
	*bintest.Process
	b      *testing.B
	site   *bintest.Site
	client *bintest.Client
}

func startTessera(b *testing.B) tessera {
	private, _, err := note.GenerateKey(rand.Reader, "bench")
	if err != nil {
		b.Fatal(err)
	}
	site, address := bintest.New(b), freeAddress()
	t := tessera{b: b, site: site, client: bintest.NewClient(b, "http://"+address, "")}
	t.Process = site.Exec(testenv.Program(b, "posix"), "-storage_dir", site.Path("log"), "-listen", address, "-private_key", site.Write("key", []byte(private)))
	t.Await("Tessera to answer", func() bool {
		reply, err := t.client.Try(http.MethodGet, "/checkpoint", nil)
		return err == nil && reply.Status == http.StatusOK
	})
	return t
}

func (t tessera) size() int {
	return Must(strconv.Atoi(strings.Split(string(Must(os.ReadFile(t.site.Path("log", "checkpoint")))), "\n")[1]))
}

// tesseraEntry is about as long as one of ours.
func tesseraEntry() []byte { return randomSnapshots(1, 300)[0] }

// medianWait is the time in milliseconds from adding an entry until a checkpoint holds it.
func (t tessera) medianWait() float64 {
	waits := make([]time.Duration, 9)
	for i := range waits {
		began := time.Now()
		index := Must(strconv.Atoi(string(t.client.Post("/add", tesseraEntry()).Want(http.StatusOK).Body)))
		for t.size() <= index && time.Since(began) < bintest.Patience {
			time.Sleep(2 * time.Millisecond)
		}
		waits[i] = time.Since(began)
	}
	slices.Sort(waits)
	return waits[len(waits)/2].Seconds() * 1000
}

// adding returns a load that adds entries. Tessera answers once an entry has its place, before any checkpoint holds it.
func (t tessera) adding(connections int) *load {
	l, entries := newLoad(t.PID(), t.client, "/add", typeBytes, tesseraEntry(), nil), t.size()
	l.connections, l.varied = connections, []int{0}
	l.after = func(requests int) {
		entries += requests
		t.Await("Tessera to hold every entry", func() bool { return t.size() == entries })
	}
	return l
}
