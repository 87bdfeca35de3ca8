package bench

import (
	"bytes"
	"encoding/base64"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/ledgertest"
)

const (
	lookupLedger = 200_000
	lookupSize   = 100
	lookupRounds = 20
)

// lookupsBesideFetches has one client ask. Each round picks anew for each way, so that neither warms a cache for the other.
func lookupsBesideFetches(b *testing.B, databaseURL string) {
	r, s := newReport(b), startService(b, newStore(b, databaseURL))
	sigs, random := s.fill(lookupLedger), rand.New(rand.NewPCG(1, 1))
	s.Await("the server to rest", func() bool { return coreShare(b, s.PID(), 500*time.Millisecond) < 10 })
	client := s.Client("")
	key := client.Get("/api/ledger").Text("key")

	timed := func(ask func(*bintest.Client, [][]byte) []string, picked [][]byte) time.Duration {
		began := time.Now()
		receipts := ask(client, picked)
		took := time.Since(began)
		wantReceipts(b, key, picked, receipts)
		return took
	}
	compare := func(name string, pick func() [][]byte) {
		var singly, together time.Duration
		for range lookupRounds {
			singly += timed(fetchEach, pick())
			together += timed(lookUp, pick())
		}
		r.figure(name+", by single fetches, ms", singly.Seconds()*1000/lookupRounds)
		r.figure(name+", by one lookup, ms", together.Seconds()*1000/lookupRounds)
		r.atLeast(name+", fetches ÷ lookup", singly.Seconds()/together.Seconds(), 10)
	}
	compare("100 neighbouring receipts", func() [][]byte { return sigs[random.IntN(len(sigs)-lookupSize):][:lookupSize] })
	compare("100 scattered receipts", func() (picked [][]byte) {
		for range lookupSize {
			picked = append(picked, sigs[random.IntN(len(sigs))])
		}
		return picked
	})
}

// fill returns new signatures in the ledger's order.
func (s service) fill(count int) (sigs [][]byte) {
	producer := s.producer(project.Default)
	for len(sigs) < count {
		var batch struct {
			Signatures []bintest.Signature `json:"signatures"`
		}
		producer.Post("/api/projects/void/sign/batch", map[string]any{"snapshots": randomSnapshots(1000, 16)}).Want(http.StatusOK).Decode(&batch)
		for _, signature := range batch.Signatures {
			sigs = append(sigs, signature.Sig)
		}
	}
	return sigs
}

func fetchEach(c *bintest.Client, sigs [][]byte) (receipts []string) {
	for _, sig := range sigs {
		reply := c.Get("/api/projects/void/receipts/" + base64.RawURLEncoding.EncodeToString(sig))
		receipts = append(receipts, string(reply.Want(http.StatusOK).Body))
	}
	return receipts
}

func lookUp(c *bintest.Client, sigs [][]byte) []string {
	var found struct {
		Receipts []string `json:"receipts"`
	}
	c.Post("/api/projects/void/receipts/lookup", map[string]any{"sigs": sigs}).Want(http.StatusOK).Decode(&found)
	return found.Receipts
}

func wantReceipts(b *testing.B, ledgerKey string, sigs [][]byte, receipts []string) {
	if len(receipts) != len(sigs) {
		b.Fatalf("%d receipts for %d signatures", len(receipts), len(sigs))
	}
	for i, receipt := range receipts {
		proved, err := ledgertest.Receipt(ledgerKey, receipt)
		if err != nil || !bytes.Contains(proved.Entry, base64.StdEncoding.AppendEncode(nil, sigs[i])) {
			b.Fatalf("a wrong receipt (%v): %s", err, receipt)
		}
	}
}
