package api_test

import (
	"crypto/ed25519"
	"fmt"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/wire"
)

const (
	sealPath = "/api/projects/void/sign/seal"
	sealText = wire.SealLine + "an archive\n"
)

func TestSealIsSignedAndRecordedAsASnapshot(t *testing.T) {
	t.Parallel()
	s := start(t)
	public := decode[keyList](t, s.do(t, get("/api/keys", "")).body).Keys[0].PublicKey[spkiPrefix:]
	signed := decode[struct {
		Sig     []byte
		Receipt string
	}](t, s.do(t, post(sealPath+"?receipt=true", s.admin, typeBytes, sealText)).is(200).body)
	equal(t, "whether it verifies", ed25519.Verify(public, []byte("void-snapshot-v1\x00"+sealText), signed.Sig), true)
	equal(t, "whether it has a receipt", strings.HasPrefix(signed.Receipt, "c2sp.org/tlog-proof@"), true)

	for _, other := range []string{"", "hello", "\uFEFF" + sealText, strings.ReplaceAll(sealText, "\n", "\r\n")} {
		s.do(t, post(sealPath, s.admin, typeBytes, other)).refuses(400, acl.InvalidRequest, "a seal begins with")
	}
}

func TestNobodyGetsASealByHandingAProducerADocument(t *testing.T) {
	t.Parallel()
	s := start(t)
	signature := s.do(t, post(sealPath, s.admin, typeBytes, sealText)).is(200).body
	text := inBase64(sealText)
	for _, r := range []request{
		post("/api/sign", s.admin, typeBytes, sealText),
		post("/api/sign?receipt=true", s.admin, typeJSON, fmt.Sprintf(`{"snapshotBytes":%q}`, text)),
		post(batchPath, s.admin, typeJSON, fmt.Sprintf(`{"snapshots":[%q]}`, text)),
		post(batchPath, s.admin, typeJSON, fmt.Sprintf(`{"snapshots":["eA==",%q]}`, text)),
		post("/api/projects/void/events", s.admin, typeJSON, fmt.Sprintf(`{"type":"document.published","document":{"id":"1","snapshotBytes":%q}}`, text)),
		post("/api/projects/void/receipts", s.admin, typeJSON, fmt.Sprintf(`{"snapshotBytes":%q,"signature":%s}`, text, signature)),
	} {
		s.do(t, r).refuses(400, acl.SealAsSnapshot, "seal of an archive")
	}
	equal(t, "the number of signatures", strings.Count(s.log.String(), `"msg":"signed`), 1)
}
