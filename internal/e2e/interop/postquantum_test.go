//go:build interop

package interop

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/binary"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// opensslKey is a ledger's pqKey, read by c2sp.org/signed-note and saved for OpenSSL.
type opensslKey struct {
	t          *testing.T
	site       *bintest.Site
	name, file string
	id         []byte
}

func newOpensslKey(t *testing.T, site *bintest.Site, text string) opensslKey {
	parts := strings.SplitN(text, "+", 3)
	typed := Must(base64.StdEncoding.DecodeString(parts[2]))
	if typed[0] != 6 {
		t.Fatalf("the key is of type %d", typed[0])
	}
	idMLDSA44 := asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 3, 17}
	spki := Must(asn1.Marshal(struct {
		Algorithm pkix.AlgorithmIdentifier
		Key       asn1.BitString
	}{pkix.AlgorithmIdentifier{Algorithm: idMLDSA44}, asn1.BitString{Bytes: typed[1:], BitLength: 8 * len(typed[1:])}}))
	sum := sha256.Sum256(slices.Concat([]byte(parts[0]+"\n"), typed))
	return opensslKey{t, site, parts[0], site.Write("public.der", spki), sum[:4]}
}

// signatureIn returns a note's text, and what follows the key's ID in its signature line.
func (k opensslKey) signatureIn(note string) (text string, signature []byte) {
	text, lines, _ := strings.Cut(note, "\n\n")
	for line := range strings.Lines(lines) {
		if signature, ok := bytes.CutPrefix(Must(base64.StdEncoding.DecodeString(strings.Fields(line)[2])), k.id); ok {
			return text + "\n", signature
		}
	}
	k.t.Fatalf("the key has not signed %q", text)
	return "", nil
}

func (k opensslKey) verify(message, signature []byte, options ...string) *bintest.Process {
	return k.site.Exec(testenv.Program(k.t, "openssl"), append([]string{
		"pkeyutl", "-verify", "-rawin", "-pubin", "-keyform", "DER", "-inkey", k.file,
		"-in", k.site.Write("message", message), "-sigfile", k.site.Write("signature", signature),
	}, options...)...)
}

// cosigned builds the cosigned_message of c2sp.org/tlog-cosignature.
func cosigned(cosigner string, timestamp []byte, origin string, end uint64, hash []byte) []byte {
	message := []byte("subtree/v1\n\x00")
	message = append(append(message, byte(len(cosigner))), cosigner...)
	message = append(message, timestamp...)
	message = append(append(message, byte(len(origin))), origin...)
	message = binary.BigEndian.AppendUint64(message, 0) // start
	message = binary.BigEndian.AppendUint64(message, end)
	return append(message, hash...)
}

func TestOpenSSLAcceptsThePostQuantumSignatures(t *testing.T) {
	t.Parallel()
	site := bintest.New(t, "VOIDKEYS_ADMIN_TOKEN="+admin)
	server := site.Serve()
	c := server.Client(admin)
	c.Sign([]byte("a snapshot"))
	key := newOpensslKey(t, site, c.Get("/api/ledger").Text("pqKey"))
	served := c.Get("/api/ledger/checkpoint").Want(http.StatusOK).Body
	server.Stop()
	site.Run("ledger", "export", "mirror").OK()
	mirrored := bintest.NewClient(t, serveFolder(t, site.Dir), "").Get("/mirror/checkpoint").Want(http.StatusOK).Body

	for _, checkpoint := range [][]byte{served, mirrored} {
		text, signature := key.signatureIn(string(checkpoint))
		lines := strings.Split(text, "\n")
		size, root := Must(strconv.ParseUint(lines[1], 10, 64)), Must(base64.StdEncoding.DecodeString(lines[2]))
		timestamp, signature := signature[:8], signature[8:]
		key.verify(cosigned(key.name, timestamp, lines[0], size, root), signature).OK()
		key.verify(cosigned(key.name, timestamp, lines[0], size+1, root), signature).Exits(1, "")
	}

	site.Run("backup", "saved.jsonl").OK()
	restored := site.With("VOIDKEYS_DATA_DIR=restored", "VOIDKEYS_KMS_KEY=file:"+site.Data("wrap.key"))
	restored.Run("restore", "saved.jsonl", "--keys", "mirror/keys", "--ledger", "mirror").OK()
	var info struct {
		Previous []struct {
			Handover string `json:"handover"`
		} `json:"previous"`
	}
	restored.Serve().Client("").Get("/api/ledger").Decode(&info)
	text, signature := key.signatureIn(info.Previous[0].Handover)
	key.verify([]byte(text), signature, "-pkeyopt", "context-string:voidkeys ledger handover v1").OK()
	key.verify([]byte(text), signature).Exits(1, "")
}
