package api_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/kmstest"
)

const (
	batchPath   = "/api/projects/void/sign/batch"
	webhookPath = "/api/projects/void/sign/webhook"
)

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// seedReader gives its seed to whoever asks for that many random bytes.
type seedReader struct {
	seed   []byte
	random io.Reader
}

func (r seedReader) Read(p []byte) (int, error) {
	if len(p) == len(r.seed) {
		return copy(p, r.seed), nil
	}
	return r.random.Read(p)
}

func TestSignaturesEqualTheVectors(t *testing.T) {
	vectors := decode[struct {
		SeedHex   string
		Snapshots []struct {
			SnapshotBytes []byte
			Sig           string
		}
		Webhooks []struct {
			Timestamp  string
			BodyBase64 []byte
			Sig        string `json:"X-Quorvyn-Signature-Ed25519"`
		}
	}](t, string(testenv.Formats))
	seed, err := hex.DecodeString(vectors.SeedHex)
	check(t, err)
	// The store makes its first key as always, and draws the vectors' seed.
	t.Setenv("GODEBUG", "cryptocustomrand=1")
	random := rand.Reader
	rand.Reader = seedReader{seed, random}
	t.Cleanup(func() { rand.Reader = random })
	s := openStore(t, instance.Config{Now: func() time.Time { return time.Unix(1781517600, 0) }}).serve(t, api.DefaultLimits())

	var items, signatures []string
	for _, v := range vectors.Snapshots {
		if len(v.SnapshotBytes) == 0 {
			continue // never signed
		}
		want := `{"alg":"ed25519","keyId":"void-2026-06","sig":"` + v.Sig + `"}`
		item := `"` + inBase64(string(v.SnapshotBytes)) + `"`
		equal(t, "the raw form", s.do(t, post("/api/sign", s.admin, typeBytes, string(v.SnapshotBytes))).body, want)
		equal(t, "the JSON form", s.do(t, post("/api/sign", s.admin, typeJSON, `{"snapshotBytes":`+item+`}`)).body, want)
		items, signatures = append(items, item), append(signatures, want)
	}
	equal(t, "the batch", s.do(t, post(batchPath, s.admin, typeJSON, `{"snapshots":[`+strings.Join(items, ",")+`]}`)).body,
		`{"signatures":[`+strings.Join(signatures, ",")+`]}`)
	for _, v := range vectors.Webhooks {
		equal(t, "the webhook's headers", s.do(t, post(webhookPath, s.admin, typeJSON, string(v.BodyBase64))).body,
			`{"headers":{"X-Quorvyn-Key-Id":"void-2026-06","X-Quorvyn-Signature-Ed25519":"`+v.Sig+`","X-Quorvyn-Timestamp":"`+v.Timestamp+`"}}`)
	}
}

func TestSnapshotIsSignedUnalteredAtEverySizeAndInEveryForm(t *testing.T) {
	t.Parallel()
	s := openStore(t, instance.Config{}).serve(t, smallLimits())
	public := decode[keyList](t, s.do(t, get("/api/keys", "")).body).Keys[0].PublicKey[spkiPrefix:]
	for _, size := range []int{1, 2, 3, 4 * kib, 64*kib - 1, 64 * kib, 64*kib + 1, largeBody, largeBody + 1} {
		snapshot := strings.Repeat("\uFEFF\x00\xff\xff\r\n0123456789abcdefghijklmnopqrstu", size/30+1)[:size]
		var wrapped strings.Builder
		for text := inBase64(snapshot); text != ""; text = text[min(76, len(text)):] {
			wrapped.WriteString(strings.ReplaceAll(text[:min(76, len(text))], "/", `\/`) + `\n`)
		}
		for _, r := range []request{
			post("/api/sign", s.admin, typeBytes, snapshot),
			post("/api/sign", s.admin, typeJSON, `{"snapshotBytes":"`+inBase64(snapshot)+`"}`),
			post("/api/sign", s.admin, typeJSON, `{"snapshotBytes":"`+wrapped.String()+`"}`),
		} {
			for _, r.chunked = range []bool{false, true} {
				got := s.do(t, r)
				if size > largeBody {
					got.refuses(413, "too_large", "256 KiB")
				} else if !ed25519.Verify(public, []byte("void-snapshot-v1\x00"+snapshot), decode[struct{ Sig []byte }](t, got.is(200).body).Sig) {
					t.Errorf("the signature of %d bytes as %s (chunked: %t) does not verify", size, r.contentType, r.chunked)
				}
			}
		}
	}
	s.awaitFreeMemory(t, smallLimits().MemoryBudget)
}

func TestDoubtfulSnapshotGetsNoSignature(t *testing.T) {
	t.Parallel()
	s := openStore(t, instance.Config{}).serve(t, smallLimits())
	for _, c := range []struct {
		path, contentType, body string
		status                  int
		code                    acl.Code
		cause                   string
	}{
		{"/api/sign", typeJSON, `{"id":"doc_1"}`, 400, "invalid_json", typeBytes},
		{"/api/sign", typeJSON, `{}`, 400, "invalid_json", "snapshotBytes is missing"},
		{"/api/sign", typeJSON, `{"snapshotBytes":null}`, 400, "invalid_json", "must be a string"},
		{"/api/sign", typeJSON, `{"snapshotBytes":{"a":1,"a":1}}`, 400, "invalid_json", "must be a string"}, // unread
		{"/api/sign", typeJSON, `{"snapshotBytes":?}`, 400, "invalid_json", "malformed"},
		{"/api/sign", typeJSON, `{"snapshotBytes":"eA==","snapshotBytes":"eQ=="}`, 400, "invalid_json", "twice"},
		{"/api/sign", typeJSON, `{"snapshotBytes":"aGVsbG8"}`, 400, "invalid_base64", "padding"},
		{"/api/sign", typeJSON, `{"snapshotBytes":"-_-_"}`, 400, "invalid_base64", "standard alphabet"},
		{"/api/sign", typeJSON, `{"snapshotBytes":""}`, 400, acl.EmptySnapshot, "empty"},
		{"/api/sign", typeBytes, "", 400, acl.EmptySnapshot, "empty"},
		{"/api/sign", "text/plain", "hello", 415, "unsupported_media_type", typeBytes},
		{batchPath, typeJSON, `{"snapshots":[]}`, 400, acl.InvalidRequest, "empty"},
		{batchPath, typeJSON, `{"snapshots":"eA=="}`, 400, "invalid_json", "array"},
		{batchPath, typeJSON, `{"snapshots":["eA==",`, 400, "invalid_json", "ends too early"},
		{batchPath, typeJSON, `{"snapshots":["eA==",]}`, 400, "invalid_json", "malformed"},
		{batchPath, typeJSON, `{"snapshots":["eA==",""]}`, 400, acl.EmptySnapshot, "snapshots[1]"},
		{batchPath, typeJSON, `{"snapshots":["eA==","!"]}`, 400, "invalid_base64", "snapshots[1]"},
		{batchPath, typeJSON, `{"snapshots":["eA==","eA==","eA==","eA=="]}`, 413, "too_large", "more than 3"},
		{batchPath, typeJSON, `{"snapshots":["` + inBase64(strings.Repeat("x", largeBody+1)) + `"]}`, 413, "too_large", "snapshots[0]"},
		{webhookPath, typeJSON, "", 400, acl.InvalidRequest, "empty"},
	} {
		s.do(t, post(c.path, s.admin, c.contentType, c.body)).refuses(c.status, c.code, c.cause)
	}
	equal(t, "whether anything was signed", strings.Contains(s.log.String(), `"msg":"signed`), false)
}

func TestEachSignatureIsLoggedWithoutItsContent(t *testing.T) {
	t.Parallel()
	s := start(t)
	id, token := s.newToken(t, "void", acl.Sign, acl.Publish)
	contents := []string{"private raw", "private one", "private two", "private three", "private hook"}
	s.do(t, post("/api/sign", token, typeBytes, contents[0])).is(200)
	s.do(t, post(batchPath, token, typeJSON, fmt.Sprintf(`{"snapshots":[%q,%q,%q]}`, inBase64(contents[1]), inBase64(contents[2]), inBase64(contents[3])))).is(200)
	s.do(t, post(webhookPath, token, typeJSON, contents[4])).is(200)
	log := s.log.String()
	for _, content := range contents {
		line := fmt.Sprintf(`"token":%q,"project":"void","keyId":%q,"size":%d,"sha256":"%x"`, id, s.activeKey(t), len(content), sha256.Sum256([]byte(content)))
		if strings.Count(log, line) != 1 || strings.Contains(log, content) || strings.Contains(log, inBase64(content)) {
			t.Errorf("want one line with %s and no content, got\n%s", line, log)
		}
	}
}

func TestWarmSigningAndKeyListTouchNeitherDatabaseNorKMS(t *testing.T) {
	kms := kmstest.Start(t)
	kms.Setenv()
	s := openStore(t, instance.Config{KMSKeys: []string{kms.CreateKey()}}).serve(t, api.DefaultLimits())
	s.do(t, post("/api/sign", s.admin, typeBytes, "warm up")).is(200)
	// Recording is background work too. That it never waits for the database is tested with the ledger.
	_, err := s.Projects.Update(t.Context(), acl.Operator, "void", keyring.PolicyChange{Ledger: new(keyring.Off)})
	check(t, err)

	// With no background work, any use of either comes from a request. An emptied handle panics
	// when used, which gives 500 even where the database's error would have been ignored.
	s.stop()
	database := *s.Store.DB()
	*s.Store.DB() = db.DB{}
	defer func() { *s.Store.DB() = database }()
	calls := len(kms.Calls())

	fromMemory := func(c routeCase) bool {
		readsLedger := slices.Contains(operation(c.Route).Tags, "ledger") || c.Path == "/verify"
		return !readsLedger && (!guarded(c) || strings.Contains(c.Path, "/sign"))
	}
	eachRoute(t, s.store, fromMemory, func(t *testing.T, c routeCase) {
		s.do(t, c.good).is(200)
	})
	equal(t, "the number of KMS calls", len(kms.Calls()), calls)

	s.do(t, get("/api/tokens", s.admin)).refuses(500, "internal_error", "its log")
	equal(t, "whether the panic was logged", strings.Contains(s.log.String(), "handler panicked"), true)
}
