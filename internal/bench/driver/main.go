//go:build unix

// Driver times the Go libraries for BenchmarkWaysIn, which describes its files and its output.
package main

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/voidkeys/voidkeys/sdk/go/client"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

var (
	ctx       = context.Background()
	plain     = os.Getenv("URL")
	token     = os.Getenv("TOKEN")
	secret    = os.Getenv("SECRET")
	keepAlive = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 100}}
	producer  = must(client.New(plain, client.Options{Token: token}))
	keys      = must(receiver.NewKeySet(plain+"/api/keys", receiver.KeySetOptions{}))
	publicKey = must(x509.ParsePKIXPublicKey(read("key.der"))).(ed25519.PublicKey)
)

func main() {
	sign := func() { must(producer.Sign(ctx, fresh(700))) }
	bareSign := func() { request(plain, "sign", fresh(700)) }
	secure := must(client.New(os.Getenv("TLS_URL"), client.Options{Token: token}))
	compare("sign 700 B", sign, bareSign)
	compare("sign 700 B, over TLS", func() { must(secure.Sign(ctx, fresh(700))) }, func() { request(os.Getenv("TLS_URL"), "sign", fresh(700)) })
	compare("sign 700 B, 24 at once", atOnce(sign), atOnce(bareSign))
	compare("sign 700 B, with its receipt", func() { check(third(producer.SignWithReceipt(ctx, fresh(700)))) }, func() { request(plain, "sign?receipt=true", fresh(700)) })
	compare("sign 3 MB", func() { must(producer.Sign(ctx, fresh(3e6))) }, func() { request(plain, "sign", fresh(3e6)) })
	seal := func() []byte { return fmt.Appendf(nil, "voidkeys-seal-v1\n%x\n", fresh(100)) }
	compare("sign a seal", func() { must(producer.Seal(ctx, seal())) }, func() { request(plain, "sign/seal", seal()) })
	older, olderSig := read("small"), readJSON[client.Signature]("small.sig")
	compare("record a signature that has an entry", func() { must(producer.Record(ctx, older, olderSig)) }, func() {
		request(plain, "receipts", map[string]any{"snapshotBytes": older, "signature": olderSig})
	})

	batch := func() [][]byte { return slices.Collect(slices.Chunk(fresh(900*700), 700)) }
	bareBatch := func(path string) func() {
		return func() { request(plain, path, map[string]any{"snapshots": batch()}) }
	}
	compare("sign a batch of 900", func() { must(producer.SignBatch(ctx, batch())) }, bareBatch("sign/batch"))
	compare("sign a batch of 900, with receipts", func() { check(third(producer.SignBatchWithReceipts(ctx, batch()))) }, bareBatch("sign/batch?receipt=true"))

	revoked, signature, receipt := read("revoked"), readJSON[client.Signature]("revoked.sig"), read("revoked.receipt")
	path := "receipts/" + base64.RawURLEncoding.EncodeToString(must(base64.StdEncoding.DecodeString(signature.Sig)))
	compare("fetch a receipt", func() { must(producer.Receipt(ctx, signature, client.ReceiptOptions{})) }, func() { request(plain, path, nil) })
	signatures := must(producer.SignBatch(ctx, batch()[:100]))
	var sigs []string
	for _, s := range signatures {
		sigs = append(sigs, s.Sig)
	}
	compare("fetch 100 receipts", func() { must(producer.Receipts(ctx, signatures, nil)) }, func() { request(plain, "receipts/lookup", map[string]any{"sigs": sigs}) })

	small, smallSig := read("small"), readJSON[receiver.Signature]("small.sig").Sig
	verifyRevoked := func(receipt []byte) func() {
		return func() {
			must(receiver.VerifySnapshotWithReceipt(ctx, keys, revoked, receiver.Signature(signature), receipt))
		}
	}
	compare("verify, revoked key, given the receipt", verifyRevoked(receipt), func() { bareVerify(small, smallSig) })
	compare("verify, revoked key, fetching it", verifyRevoked(nil), func() {
		bareVerify(small, smallSig)
		request(plain, path, nil)
	})
	for _, size := range []string{"small", "large"} {
		snapshot, signature := read(size), readJSON[receiver.Signature](size+".sig")
		compare("verify a "+size+" snapshot", func() { check(receiver.VerifySnapshot(ctx, keys, snapshot, signature)) }, func() { bareVerify(snapshot, signature.Sig) })
	}
	verifier := must(receiver.New(receiver.Config{Secrets: []string{secret}, Keys: keys, Format: receiver.FormatQuorvyn, ReplayStore: forgetful{}}))
	for _, size := range []string{"small", "large"} {
		d := readJSON[delivery](size + ".delivery")
		compare("verify a "+size+" delivery", func() { must(verifier.VerifyWebhook(ctx, d.Headers, d.Body)) }, d.bareVerify)
	}
	for _, size := range []string{"small", "large"} {
		event := readJSON[any](size + ".event")
		compare("publish a "+size+" event", func() { must(producer.Publish(ctx, event)) }, func() { request(plain, "events", event) })
	}
}

func compare(name string, ours, floor func()) {
	spend(ours) // to warm up
	spend(floor)
	for range 5 {
		fmt.Printf("%s\t%s %s\n", name, spend(ours), spend(floor))
	}
}

// spend repeats a call for a moment, and returns the elapsed and CPU seconds of one.
func spend(call func()) string {
	began, before, calls := time.Now(), cpu(), 0.0
	for ; time.Since(began) < 25*time.Millisecond; calls++ {
		call()
	}
	return fmt.Sprint(time.Since(began).Seconds()/calls, (cpu()-before).Seconds()/calls)
}

func cpu() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func atOnce(call func()) func() {
	return func() {
		var all sync.WaitGroup
		for range 24 {
			all.Go(call)
		}
		all.Wait()
	}
}

// request sends bytes as they are and any other body as JSON, and parses a reply that is JSON.
func request(server, path string, body any) {
	method, contentType := http.MethodPost, "application/octet-stream"
	content, isBytes := body.([]byte)
	if body == nil {
		method = http.MethodGet
	} else if !isBytes {
		content, contentType = must(json.Marshal(body)), "application/json"
	}
	req := must(http.NewRequest(method, server+"/api/projects/void/"+path, bytes.NewReader(content)))
	req.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {contentType}}
	resp, err := keepAlive.Do(req)
	check(err)
	defer resp.Body.Close()
	reply := must(io.ReadAll(resp.Body))
	require(resp.StatusCode < 300)
	if body != nil {
		check(json.Unmarshal(reply, new(any)))
	}
}

func bareVerify(snapshot []byte, sig string) {
	require(ed25519.Verify(publicKey, append([]byte("void-snapshot-v1\x00"), snapshot...), must(base64.StdEncoding.DecodeString(sig))))
}

type delivery struct {
	Headers http.Header
	Body    []byte
}

func (d delivery) bareVerify() {
	message := append([]byte(d.Headers.Get("X-Quorvyn-Timestamp")+"."), d.Body...)
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(message)
	require(fmt.Sprintf("v1=%x", mac.Sum(nil)) == d.Headers.Get("X-Quorvyn-Signature"))
	require(ed25519.Verify(publicKey, message, must(base64.RawURLEncoding.DecodeString(d.Headers.Get("X-Quorvyn-Signature-Ed25519")))))
	var event map[string]any
	check(json.Unmarshal(d.Body, &event))
	document := event["document"].(map[string]any)
	snapshot := must(base64.StdEncoding.DecodeString(document["snapshotBytes"].(string)))
	bareVerify(snapshot, document["snapshotSignature"].(map[string]any)["sig"].(string))
}

// forgetful lets one delivery be verified many times.
type forgetful struct{}

func (forgetful) Add(context.Context, string, time.Time) (bool, error) { return true, nil }

func fresh(size int) []byte {
	snapshot := make([]byte, size)
	must(rand.Read(snapshot))
	return snapshot
}

func read(name string) []byte { return must(os.ReadFile(os.Getenv("FILES") + "/" + name)) }

func readJSON[T any](name string) (value T) {
	check(json.Unmarshal(read(name), &value))
	return value
}

func third(_, _ any, err error) error { return err }

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func require(holds bool) {
	if !holds {
		panic("a floor has failed")
	}
}
