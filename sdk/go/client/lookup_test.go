package client_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/voidkeys/voidkeys/sdk/go/client"
)

const receiptStart = "c2sp.org/tlog-proof@v1\n"

func numbered(n int) client.Signature {
	return client.Signature{Alg: "ed25519", KeyID: "a", Sig: base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%064d", n))}
}

func TestReceiptsComeInOrderAHundredAtATimeWithNoToken(t *testing.T) {
	const unrecorded, malformed = 3, 120
	c, requests := serve(t, client.Options{Token: "secret"}, func(w http.ResponseWriter, r *http.Request) {
		var asked struct {
			Sigs []string
			Size uint64
		}
		err := json.NewDecoder(r.Body).Decode(&asked)
		if err != nil || len(asked.Sigs) > 100 || asked.Size != 7 || r.Header.Get("Authorization") != "" {
			t.Errorf("asked for %d signatures in a tree of %d, with the headers %v: %v", len(asked.Sigs), asked.Size, r.Header, err)
		}
		receipts := make([]any, len(asked.Sigs))
		for i, sig := range asked.Sigs {
			if sig != numbered(unrecorded).Sig {
				receipts[i] = receiptStart + sig
			}
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"receipts": receipts})
	})
	signatures := make([]client.Signature, 201)
	for i := range signatures {
		signatures[i] = numbered(i)
	}
	signatures[malformed].Sig = "cut"

	size := uint64(7)
	receipts, err := c.Receipts(context.Background(), signatures, &size)
	if err != nil || len(receipts) != len(signatures) || requests.Load() != 2 {
		t.Fatalf("got %d receipts from %d requests: %v", len(receipts), requests.Load(), err)
	}
	for i, got := range receipts {
		want := receiptStart + signatures[i].Sig
		if i == unrecorded || i == malformed {
			want = ""
		}
		if got != want {
			t.Errorf("receipt %d is %q, want %q", i, got, want)
		}
	}
}

func TestReplyThatDoesNotAnswerEachSignatureIsNotTakenForAMissingEntry(t *testing.T) {
	for _, reply := range []string{`{}`, `{"receipts":[]}`, `{"receipts":[null,null]}`, `{"receipts":["other"]}`, `<html>`} {
		c, _ := serve(t, client.Options{}, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, reply) })
		_, err := c.Receipts(context.Background(), []client.Signature{numbered(1)}, nil)
		var failed *client.Error
		if !errors.As(err, &failed) || failed.Code != client.CodeBadReply {
			t.Errorf("%s gives %v", reply, err)
		}
	}
}
