// Baseline is the least that durable signing can do, for the benchmarks to compare with. It signs a request's
// body, and answers once one commit has stored the entries of all who are waiting. It has no tree, index, token or log.
package main

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/labstack/echo/v4" //nolint:depguard // the baseline pays for the same router as voidkeys
)

const (
	keyID  = "baseline"
	prefix = "void-snapshot-v1\x00"
)

type server struct {
	key     ed25519.PrivateKey
	waiting chan waiter
}

type waiter struct {
	entry []byte
	done  chan error
}

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "the address")
	url := flag.String("database-url", "", "an empty PostgreSQL database, in place of a new SQLite file in this folder")
	flag.Parse()
	debug.SetGCPercent(400) // voidkeys, too, collects a small heap less often
	log.Fatal(serve(context.Background(), *listen, *url))
}

func serve(ctx context.Context, address, databaseURL string) error {
	commit, err := open(ctx, databaseURL)
	if err != nil {
		return err
	}
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	spki, err := x509.MarshalPKIXPublicKey(public)
	if err != nil {
		return err
	}
	s := &server{key: private, waiting: make(chan waiter, 1024)}
	go s.record(commit)

	e := echo.New()
	e.POST("/sign", s.sign)
	e.GET("/api/keys", func(c echo.Context) error {
		return c.JSON(http.StatusOK, echo.Map{"keys": []echo.Map{{"keyId": keyID, "publicKey": spki}}})
	})
	return e.Start(address)
}

func (s *server) sign(c echo.Context) error {
	length := c.Request().ContentLength
	if length <= 0 || length > 8<<20 {
		return echo.ErrBadRequest
	}
	message := make([]byte, len(prefix)+int(length))
	snapshot := message[copy(message, prefix):]
	if _, err := io.ReadFull(c.Request().Body, snapshot); err != nil {
		return err
	}
	sig := base64.StdEncoding.EncodeToString(ed25519.Sign(s.key, message))
	entry := fmt.Appendf(nil, "%d %s %x %s\n", time.Now().UnixMilli(), keyID, sha256.Sum256(snapshot), sig)
	w := waiter{entry, make(chan error, 1)}
	s.waiting <- w
	if err := <-w.done; err != nil {
		return err
	}
	return c.JSONBlob(http.StatusOK, []byte(`{"alg":"ed25519","keyId":"`+keyID+`","sig":"`+sig+`"}`))
}

// record commits for all who are waiting, and never pauses to gather more.
func (s *server) record(commit committer) {
	var size int
	var group []waiter
	var entries []byte
	for first := range s.waiting {
		group, entries = append(group[:0], first), entries[:0]
		for range len(s.waiting) {
			group = append(group, <-s.waiting)
		}
		for _, w := range group {
			entries = append(entries, w.entry...)
		}
		err := commit(size, size+len(group), entries)
		size += len(group)
		for _, w := range group {
			w.done <- err
		}
	}
}
