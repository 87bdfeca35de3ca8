package api_test

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/wire"
)

const lookupPath = "/api/projects/void/receipts/lookup"

var unrecordedSig = base64.StdEncoding.EncodeToString(make([]byte, 64))

func lookupOfOne(t testing.TB, s *store) string {
	return asJSON(t, map[string]any{"sigs": []string{signHello(t, s).Sig}})
}

func (s *server) lookUp(t *testing.T, path string, body map[string]any) []*string {
	t.Helper()
	got := s.do(t, post(path, "", typeJSON, asJSON(t, body))).is(200).has("Access-Control-Allow-Origin", "*").has("Cache-Control", "no-store")
	return decode[map[string][]*string](t, got.body)["receipts"]
}

func TestLookupGivesEachReceiptInOrderAndNullWhereThereIsNone(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.newProject(t, "other")
	var snapshots [][]byte
	for i := range ledger.MaxLookup - 2 {
		snapshots = append(snapshots, fmt.Append(nil, i))
	}
	signed := s.do(t, post("/api/projects/void/sign/batch", s.admin, typeJSON, asJSON(t, map[string]any{"snapshots": snapshots}))).is(200)
	var sigs []string
	for _, signature := range slices.Backward(decode[map[string][]wire.Signature](t, signed.body)["signatures"]) {
		sigs = append(sigs, signature.Sig)
	}
	sigs = append(sigs, sigs[0], unrecordedSig)

	receipts := s.lookUp(t, lookupPath, map[string]any{"sigs": sigs})
	equal(t, "receipts", len(receipts), ledger.MaxLookup)
	equal(t, "the receipt of a signature with no entry", receipts[len(sigs)-1], nil)
	for i, sig := range sigs[:len(sigs)-1] {
		s.proves(t, *receipts[i], sig)
	}

	size := s.proves(t, *receipts[0], sigs[0]).Index // the tree ends just before the newest signature
	earlier := s.lookUp(t, lookupPath, map[string]any{"sigs": sigs[:2], "size": size})
	equal(t, "the receipt of a signature after the tree", earlier[0], nil)
	equal(t, "the size", int64(s.proves(t, *earlier[1], sigs[1]).Checkpoint.Size), size)

	equal(t, "the receipt in another project", s.lookUp(t, "/api/projects/other/receipts/lookup", map[string]any{"sigs": sigs[:1]})[0], nil)
	equal(t, "receipts for no signatures", len(s.lookUp(t, lookupPath, map[string]any{"sigs": []string{}})), 0)
}

func TestLookupTakesAnySpellingOfBase64(t *testing.T) {
	t.Parallel()
	s := start(t)
	sig := signHello(t, s.store).Sig
	spareBitSet := sig[:85] + string(sig[85]+1) + "=="
	spellings := []string{sig, strings.TrimRight(sig, "="), inPath(sig), inPath(sig) + "==", spareBitSet, sig[:76] + "\r\n" + sig[76:] + "\n"}
	for i, receipt := range s.lookUp(t, lookupPath, map[string]any{"sigs": spellings}) {
		if receipt == nil {
			t.Fatalf("%q has no receipt", spellings[i])
		}
		s.proves(t, *receipt, sig)
	}
}

func TestLookupNamesWhatIsWrongWithARequest(t *testing.T) {
	t.Parallel()
	s := start(t)
	send := func(body map[string]any) reply { return s.do(t, post(lookupPath, "", typeJSON, asJSON(t, body))) }
	one := []string{unrecordedSig}
	send(map[string]any{}).refuses(400, acl.InvalidJSON, "sigs is missing")
	send(map[string]any{"sigs": unrecordedSig}).refuses(400, acl.InvalidJSON, "an array")
	send(map[string]any{"sigs": slices.Repeat(one, ledger.MaxLookup+1)}).refuses(400, acl.InvalidRequest, "at most 100")
	send(map[string]any{"sigs": slices.Repeat(one, 1000)}).refuses(413, acl.TooLarge, "fewer signatures")
	send(map[string]any{"sigs": one, "size": -1}).refuses(400, acl.InvalidRequest, "negative")
	send(map[string]any{"sigs": one, "size": "7"}).refuses(400, acl.InvalidJSON, "whole number")
	for _, bad := range []any{nil, "", "not base64", unrecordedSig[4:]} {
		send(map[string]any{"sigs": []any{unrecordedSig, bad}}).refuses(400, acl.InvalidRequest, "sigs/1 ").has("Access-Control-Allow-Origin", "*")
	}
}

func TestBrowserMayPostALookupFromAnySite(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.do(t, request{method: "OPTIONS", path: lookupPath}).is(204).
		has("Access-Control-Allow-Origin", "*").has("Access-Control-Allow-Methods", "POST").has("Access-Control-Allow-Headers", "*")
}

func TestLookupsThatFillTheirMemoryHoldUpNeitherOneReceiptNorAToken(t *testing.T) {
	t.Parallel()
	s := start(t)
	for range 16 { // the half that callers with no token share
		_, err := s.api.DrawForPage(t.Context(), "")
		check(t, err)
	}
	s.do(t, post(lookupPath, "", typeJSON, lookupOfOne(t, s.store))).refuses(503, acl.Busy, "memory")
	s.do(t, get("/api/receipts/"+newSignature(t, s.store), "")).is(200)
	s.do(t, post("/api/projects/void/sign/batch?receipt=true", s.admin, typeJSON, `{"snapshots":["b25l"]}`)).is(200)
}
