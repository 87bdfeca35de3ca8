package api_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/testenv/ledgertest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

func signHello(t testing.TB, s *store) wire.Signature {
	signature, _, err := s.Signer.SnapshotWithReceipt(t.Context(), acl.Operator, "void", wire.SnapshotOf([]byte("hello")))
	check(t, err)
	return signature
}

func inPath(sig string) string { return strings.NewReplacer("+", "-", "/", "_", "=", "").Replace(sig) }

func newSignature(t testing.TB, s *store) string { return inPath(signHello(t, s).Sig) }

func olderSignature(t testing.TB, s *store) string { return recording(t, "hello", signHello(t, s)) }

func recording(t testing.TB, snapshot string, signature wire.Signature) string {
	return asJSON(t, map[string]any{"snapshotBytes": []byte(snapshot), "signature": signature})
}

func asJSON(t testing.TB, v any) string {
	text, err := json.Marshal(v)
	check(t, err)
	return string(text)
}

func (s *server) proves(t *testing.T, receipt, sig string) ledgertest.Proved {
	t.Helper()
	proved, err := ledgertest.Receipt(decode[ledger.Info](t, s.do(t, get("/api/ledger", "")).is(200).body).Key, receipt)
	check(t, err)
	equal(t, "the entry's signature", decode[ledger.Entry](t, string(proved.Entry)).Sig, sig)
	return proved
}

func TestReceiptsComeWithSignaturesOnlyWhenAskedFor(t *testing.T) {
	t.Parallel()
	s := start(t)
	const batch = `{"snapshots":["b25l","dHdv"]}`
	for _, r := range []request{
		post("/api/sign", s.admin, typeBytes, "a"), post("/api/sign?receipt=false", s.admin, typeBytes, "a"),
		post("/api/projects/void/sign/batch", s.admin, typeJSON, batch),
	} {
		if body := s.do(t, r).is(200).body; strings.Contains(body, "receipt") {
			t.Errorf("%s answers %s", r.path, body)
		}
	}
	one := decode[map[string]string](t, s.do(t, post("/api/sign?receipt=true", s.admin, typeBytes, "b")).is(200).body)
	index := s.proves(t, one["receipt"], one["sig"]).Index
	many := decode[struct {
		Signatures []wire.Signature `json:"signatures"`
		Receipts   []string         `json:"receipts"`
	}](t, s.do(t, post("/api/projects/void/sign/batch?receipt=true", s.admin, typeJSON, batch)).is(200).body)
	equal(t, "receipts", len(many.Receipts), 2)
	for i, receipt := range many.Receipts {
		s.proves(t, receipt, many.Signatures[i].Sig)
	}

	path := "/api/receipts/" + inPath(one["sig"])
	s.proves(t, s.do(t, get(path, "")).is(200).has("Access-Control-Allow-Origin", "*").has("Cache-Control", "no-store").body, one["sig"])
	earliest := s.proves(t, s.do(t, get(fmt.Sprint(path, "?size=", index+1), "")).is(200).body, one["sig"])
	equal(t, "the size", int64(earliest.Checkpoint.Size), index+1)
	s.do(t, get(fmt.Sprint(path, "?size=", index), "")).refuses(404, acl.NotRecorded, "no entry")
	s.do(t, get("/api/receipts/"+base64.RawURLEncoding.EncodeToString(make([]byte, 64)), "")).refuses(404, acl.NotRecorded, "no entry")
	s.do(t, get(path+"?size=-1", "")).refuses(400, acl.InvalidRequest, "whole number")
	s.do(t, get(path[:len(path)-2], "")).refuses(400, acl.InvalidRequest, "base64url")
	s.do(t, get("/api/ledger/tile/0/999", "")).refuses(404, acl.TileNotFound, "no such tile")
	s.do(t, get("/api/projects/void/signatures?sha256=abc", s.admin)).refuses(400, acl.InvalidRequest, "64 hexadecimal")
}

func TestOnlyAValidSignatureByATrustedKeyIsRecordedLater(t *testing.T) {
	t.Parallel()
	s := start(t)
	setMode := func(mode string) reply {
		return s.do(t, request{method: "PATCH", path: "/api/projects/void", token: s.admin, contentType: typeJSON, body: `{"policy":{"ledger":"` + mode + `"}}`})
	}
	record := func(snapshot string, signature wire.Signature) reply {
		return s.do(t, post("/api/projects/void/receipts", s.admin, typeJSON, recording(t, snapshot, signature)))
	}
	setMode("on").refuses(400, acl.InvalidJSON, "require or off")
	setMode("record").refuses(400, acl.InvalidJSON, "require")
	setMode("off").is(200)
	old := decode[wire.Signature](t, s.do(t, post("/api/sign", s.admin, typeBytes, "old")).is(200).body)
	s.do(t, post("/api/sign?receipt=true", s.admin, typeBytes, "old")).refuses(409, acl.LedgerOff, "records nothing")
	setMode("require").is(200)

	record("other", old).refuses(400, acl.InvalidSignature, "not the signature")
	record("old", wire.Signature{Alg: old.Alg, KeyID: "void-1999-01", Sig: old.Sig}).refuses(404, acl.KeyNotFound, "no key")
	first := s.proves(t, decode[map[string]string](t, record("old", old).is(200).body)["receipt"], old.Sig)
	again := s.proves(t, decode[map[string]string](t, record("old", old).is(200).body)["receipt"], old.Sig)
	equal(t, "the index", again.Index, first.Index)

	s.advance(time.Second)
	s.do(t, post("/api/projects/void/keys/"+old.KeyID+"/revoke", s.admin, typeJSON, `{"reason":"stolen"}`)).is(200)
	record("old", old).refuses(400, acl.InvalidSignature, "revoked")
}

func TestRevocationSetsMovesAndClearsWhatIsKept(t *testing.T) {
	t.Parallel()
	s := start(t)
	honest := signHello(t, s.store)
	checkpoint := s.do(t, get("/api/ledger/checkpoint", "")).is(200).body
	s.advance(time.Minute)
	safe := s.View.Now().UTC().Format(time.RFC3339)
	s.advance(time.Minute)
	s.do(t, post("/api/sign?receipt=true", s.admin, typeBytes, "forged")).is(200)
	revoke := func(body map[string]any) reply {
		return s.do(t, post("/api/projects/void/keys/"+honest.KeyID+"/revoke", s.admin, typeJSON, asJSON(t, body)))
	}
	published := func() *wire.Kept {
		list, err := wire.ParseKeyList([]byte(s.do(t, get("/api/keys", "")).is(200).body))
		check(t, err)
		return list.Revoked[0].Kept
	}
	tree, err := ledger.ParseTree([]byte(checkpoint))
	check(t, err)
	keepsHonest := func() {
		t.Helper()
		if kept := published(); kept == nil || kept.Size != tree.N || kept.Root != tree.Hash {
			t.Fatalf("the list keeps %+v, want %v", kept, tree)
		}
	}

	for cause, body := range map[string]map[string]any{
		"no later than the revocation": {"keepUntil": "2999-01-01T00:00:00Z"},
		"after 1970":                   {"keepUntil": "0001-01-01T00:00:00Z"},
		"exclude each other":           {"keepUntil": safe, "keepCheckpoint": checkpoint},
		"neither a checkpoint":         {"keepCheckpoint": nil},
		"does not begin with":          {"keepCheckpoint": strings.Replace(checkpoint, fmt.Sprintf("\n%d\n", tree.N), "\n1\n", 1)},
	} {
		body["reason"] = "stolen"
		revoke(body).refuses(400, acl.InvalidRequest, cause)
	}
	revoke(map[string]any{"reason": "stolen", "keepUntil": "yesterday"}).refuses(400, acl.InvalidJSON, "RFC 3339")
	revoke(map[string]any{"keepUntil": safe}).refuses(400, acl.InvalidRequest, "reason")
	if body := revoke(map[string]any{"keepUntil": safe, "dryRun": true}).is(200).body; !strings.Contains(body, `"keptSignatures":1,"voidedSignatures":1`) {
		t.Errorf("the dry run says %s", body)
	}
	equal(t, "the active key", s.activeKey(t), honest.KeyID)

	revoke(map[string]any{"reason": "stolen", "keepUntil": safe}).is(200)
	keepsHonest()
	revoke(map[string]any{"reason": "again"}).is(200)
	keepsHonest()
	revoke(map[string]any{"keepUntil": nil}).is(200)
	equal(t, "what is kept", published(), nil)
	revoke(map[string]any{"keepCheckpoint": checkpoint}).is(200)
	keepsHonest()
	equal(t, "key.kept records", strings.Count(s.do(t, get("/api/projects/void/audit?action=key.kept", s.admin)).is(200).body, "key.kept"), 3)
}
