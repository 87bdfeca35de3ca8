package receiver

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
)

// keptKey is a revoked key whose signatures still count if they are recorded in a tree, and not withdrawn.
type keptKey struct {
	id     string
	public ed25519.PublicKey
	trees  []Tree // one or two; receipts are fetched for the first
	except exceptions
	source *KeySet // where receipts are fetched; nil for a saved list
}

// readKeptKey reads an entry of a list's "revoked". It returns nil if nothing is kept.
// A "kept" or a "keptLater" that cannot be read keeps nothing.
func readKeptKey(id string, members map[string]any) *keptKey {
	spki, _ := members["publicKey"].(string)
	public, isKey := decodeSPKI(spki)
	k := &keptKey{id: id, public: public}
	if tree, except, ok := readKeptLater(members["keptLater"]); ok {
		k.trees, k.except = []Tree{tree}, except
	}
	if tree, ok := readTree(members["kept"]); ok {
		k.trees = append(k.trees, tree)
	}
	if members["algorithm"] != algorithm || !isKey || len(k.trees) == 0 {
		return nil
	}
	return k
}

func readTree(value any) (Tree, bool) {
	members, _ := value.(map[string]any)
	rootText, _ := members["root"].(string)
	root, isHash := decodeHash(rootText)
	size, isNumber := readWholeNumber(members["size"])
	return Tree{Size: size, Root: root}, isHash && isNumber && size > 0
}

func readWholeNumber(value any) (int64, bool) {
	number, _ := value.(json.Number)
	n, err := number.Float64()
	return int64(n), err == nil && n == math.Trunc(n) && n >= 0 && n <= maxTreeSize
}

// prove returns an entry by which a valid signature stands. The receipt's origin and signatures
// are ignored, since whoever stole the key may have the ledger's key too.
func (k *keptKey) prove(ctx context.Context, snapshot []byte, signature Signature, given []byte) (*Entry, error) {
	if k.except.withdrawSnapshot(snapshot) {
		return nil, k.refuse(errSnapshotWithdrawn)
	}
	receipt, unfit := k.readReceipt(given)
	if unfit == nil {
		entry, err := k.judge(receipt, snapshot, signature)
		if !errors.Is(err, errActorWithdrawn) {
			return entry, k.refuse(err)
		}
		unfit = err // Another caller may have signed the same bytes, in an entry that stands.
	}
	if k.source == nil {
		return nil, k.refuse(fmt.Errorf("%w; a saved key list cannot fetch the receipt for the %d entries that are kept", unfit, k.trees[0].Size))
	}
	return k.proveByFetching(ctx, snapshot, signature)
}

func (k *keptKey) proveByFetching(ctx context.Context, snapshot []byte, signature Signature) (*Entry, error) {
	text, err := k.fetchReceipt(ctx, signature)
	if errors.Is(err, errNotRecorded) {
		return nil, k.refuse(err)
	}
	if err != nil {
		message := fmt.Sprintf("key %s is revoked, and the receipt cannot be fetched: %v", quote(k.id), err)
		return nil, &Error{Code: CodeKeysUnavailable, Message: message, cause: err}
	}
	receipt, err := k.readReceipt(text)
	if err != nil {
		return nil, k.refuse(err)
	}
	entry, err := k.judge(receipt, snapshot, signature)
	return entry, k.refuse(err)
}

// readReceipt accepts only a receipt for a tree that is kept.
func (k *keptKey) readReceipt(text []byte) (*Receipt, error) {
	if len(text) == 0 {
		return nil, errors.New("no receipt was given")
	}
	receipt, err := ParseReceipt(text)
	if err == nil && !slices.Contains(k.trees, receipt.Tree) {
		return nil, errOtherTree(receipt.Tree)
	}
	return receipt, err
}

// judge takes a receipt from readReceipt, and returns its entry if the signature stands by it.
func (k *keptKey) judge(receipt *Receipt, snapshot []byte, signature Signature) (*Entry, error) {
	entry, err := receipt.Prove(receipt.Tree)
	if err != nil {
		return nil, err
	}
	if err := entry.Match(snapshot, signature); err != nil {
		return nil, err
	}
	if k.except.withdrawActor(entry.Actor, receipt.Index) {
		return nil, errActorWithdrawn
	}
	return &entry, nil
}

// refuse returns nil if there is no reason.
func (k *keptKey) refuse(reason error) error {
	if reason == nil {
		return nil
	}
	return fail(CodeRevokedKey, "key %s is revoked, and %v", quote(k.id), reason)
}

var errNotRecorded = errors.New("this signature is not among those that are kept")

func (k *keptKey) fetchReceipt(ctx context.Context, signature Signature) ([]byte, error) {
	list, err := url.Parse(k.source.url)
	if err != nil {
		return nil, err
	}
	sig, _ := decodeSignature(base64.StdEncoding, signature.Sig)
	target := list.ResolveReference(&url.URL{
		Path:     "receipts/" + base64.RawURLEncoding.EncodeToString(sig),
		RawQuery: fmt.Sprintf("size=%d", k.trees[0].Size),
	})
	got, err := get(ctx, k.source.client, target.String(), http.Header{"Accept": {"text/plain"}}, maxReceiptBytes)
	if err != nil {
		return nil, err
	}
	// Any other 404, like a page that is no receipt, may be a proxy's and says nothing of the signature.
	problem, _ := parseObject(got.body)
	switch {
	case got.status == http.StatusNotFound && problem["code"] == "not_recorded":
		return nil, errNotRecorded
	case got.status != http.StatusOK:
		return nil, got.errStatus()
	case !bytes.Contains(got.body, []byte(receiptHeader)):
		return nil, errors.New("the reply is not a receipt")
	}
	return got.body, nil
}
