package evidence_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"filippo.io/mldsa"

	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// working follows docs/evidence-format.md with none of the product's code, and writes down each step.
type working struct {
	*testing.T
	text strings.Builder
}

type pageReceipt struct {
	Entry       string
	Index, Size int
	Root        []byte
	Hashes      [][]byte
}

type pageEntry struct{ Type, At, Project, SHA256, Sig string }

type pageKey struct {
	name   string
	id     []byte
	public []byte
}

var b64 = base64.StdEncoding.EncodeToString

func hash(parts ...[]byte) []byte {
	sum := sha256.Sum256(slices.Concat(parts...))
	return sum[:]
}

func decode[T any](text []byte) (value T) {
	Must(0, json.Unmarshal(text, &value))
	return value
}

func readFixture(name string) []byte { return Must(os.ReadFile("testdata/v1/" + name)) }

func (w *working) show(label, format string, args ...any) {
	fmt.Fprintf(&w.text, "   %-14s %s\n", label, fmt.Sprintf(format, args...))
}

func (w *working) step(title string) { w.text.WriteString(title + "\n") }

func (w *working) require(what string, holds bool) {
	w.Helper()
	if !holds {
		w.Fatalf("%s does not hold, after:\n%s", what, &w.text)
	}
}

func (w *working) key(text string, keyType byte) pageKey {
	parts := strings.SplitN(strings.TrimSpace(text), "+", 3)
	typed := Must(base64.StdEncoding.DecodeString(parts[2]))
	id := hash([]byte(parts[0]+"\n"), typed)[:4]
	w.require("the key's type and ID", typed[0] == keyType && hex.EncodeToString(id) == parts[1])
	return pageKey{parts[0], id, typed[1:]}
}

// signature returns a note's text, and what follows a key's ID.
func (w *working) signature(note string, key pageKey) (text string, rest []byte) {
	text, lines, _ := strings.Cut(note, "\n\n")
	for line := range strings.Lines(lines) {
		if encoded, named := strings.CutPrefix(strings.TrimSpace(line), "— "+key.name+" "); named {
			if rest, found := bytes.CutPrefix(Must(base64.StdEncoding.DecodeString(encoded)), key.id); found {
				return text + "\n", rest
			}
		}
	}
	w.Fatalf("%s has not signed %s", key.name, text)
	return "", nil
}

func (w *working) ed25519(public, message, sig []byte) {
	w.require("the Ed25519 signature", ed25519.Verify(public, message, sig))
	w.show("Ed25519 key", "%s", b64(public))
	w.show("signature", "%s", b64(sig))
}

func (w *working) mldsa(key pageKey, message, sig []byte, context string) {
	public := Must(mldsa.NewPublicKey(mldsa.MLDSA44(), key.public))
	w.require("the ML-DSA signature", mldsa.Verify(public, message, sig, &mldsa.Options{Context: context}) == nil)
	w.show("ML-DSA", "key %x, H(signature) %s", key.id, b64(hash(sig)))
}

func (w *working) climb(r pageReceipt) pageEntry {
	h, hashes := hash([]byte{0}, []byte(r.Entry)), r.Hashes
	w.show("entry", "%s", r.Entry)
	w.show(fmt.Sprintf("%d of %d", r.Index, r.Size), "h = %s", b64(h))
	for i, last := r.Index, r.Size-1; last > 0; i, last = i/2, last/2 {
		switch {
		case i%2 == 1:
			h = hash([]byte{1}, hashes[0], h)
			w.show("on the left", "%s gives %s", b64(hashes[0]), b64(h))
		case i < last:
			h = hash([]byte{1}, h, hashes[0])
			w.show("on the right", "%s gives %s", b64(hashes[0]), b64(h))
		default:
			continue
		}
		hashes = hashes[1:]
	}
	w.require("the receipt", len(hashes) == 0 && bytes.Equal(h, r.Root))
	return decode[pageEntry]([]byte(r.Entry))
}

func (w *working) handover(note string) (next, nextPQ pageKey) {
	w.step("1. The pinned key has signed a handover.")
	pinned, pinnedPQ := w.key(string(readFixture("pinned.txt")), 1), w.key(string(readFixture("pinned-pq.txt")), 6)
	text, sig := w.signature(note, pinned)
	lines := strings.Split(text, "\n")
	w.require("the handover's start", lines[0] == "voidkeys ledger handover v1" && lines[1] == "from "+pinned.name)
	w.show("pinned key", "%s", bytes.TrimSpace(readFixture("pinned.txt")))
	w.show("text", `"%s\n%s\n%s\n%.56s…\n"`, lines[0], lines[1], lines[2], lines[3])
	w.show("H(text)", "%s", b64(hash([]byte(text))))
	w.ed25519(pinned.public, []byte(text), sig)
	_, sig = w.signature(note, pinnedPQ)
	w.mldsa(pinnedPQ, []byte(text), sig, lines[0])
	return w.key(strings.TrimPrefix(lines[2], "to "), 1), w.key(strings.TrimPrefix(lines[3], "to "), 6)
}

func (w *working) checkpoint(note string, key, pqKey pageKey) (size int, root []byte) {
	w.step("2. The new key has signed the checkpoint.")
	text, sig := w.signature(note, key)
	lines := strings.Split(text, "\n")
	w.require("the ledger's name", lines[0] == key.name)
	w.show("text", "%q", text)
	w.ed25519(key.public, []byte(text), sig)

	size, root = Must(strconv.Atoi(lines[1])), Must(base64.StdEncoding.DecodeString(lines[2]))
	_, rest := w.signature(note, pqKey)
	name := append([]byte{byte(len(key.name))}, key.name...)
	message := slices.Concat([]byte("subtree/v1\n\x00"), name, rest[:8], name, make([]byte, 8), binary.BigEndian.AppendUint64(nil, uint64(size)), root)
	w.show("ML-DSA message", "%s", b64(message))
	w.mldsa(pqKey, message, rest[8:], "")
	return size, root
}

func TestManualsWorkedExampleFollowsFromItsRulesAlone(t *testing.T) {
	t.Parallel()
	w := &working{T: t}
	first := map[string][]byte{}
	for b, rest := pem.Decode(readFixture("evidence.txt")); b != nil; b, rest = pem.Decode(rest) {
		if kind := strings.TrimPrefix(b.Type, "VOIDKEYS "); first[kind] == nil {
			first[kind] = b.Bytes
		}
	}
	header := decode[struct{ Ledgers []struct{ Handover string } }](first["EVIDENCE"])
	key, pqKey := w.handover(header.Ledgers[0].Handover)
	size, root := w.checkpoint(string(first["CHECKPOINT"]), key, pqKey)

	w.step("3. The key list's entry leads to the checkpoint's root.")
	list := decode[struct {
		List     string
		Receipts []pageReceipt
	}](first["KEY LIST"])
	listHash := hex.EncodeToString(hash([]byte(list.List)))
	w.show("list", "%s", list.List)
	w.show("H(list)", "%s", listHash)
	entry := w.climb(list.Receipts[0])
	w.require("the list's entry", entry == pageEntry{"keys", entry.At, "void", listHash, ""})
	w.require("the list's tree", list.Receipts[0].Size == size && bytes.Equal(list.Receipts[0].Root, root))

	w.step("4 and 5. The key that the list revokes has signed the snapshot.")
	signed := decode[struct {
		Signature struct {
			KeyID string
			Sig   []byte
		}
		Receipts []pageReceipt
	}](first["SIGNATURE"])
	revoked := decode[struct {
		Revoked []struct {
			KeyID     string
			PublicKey []byte
			KeptLater struct {
				Size   int
				Root   []byte
				Except []struct{ SHA256 string }
			}
		}
	}]([]byte(list.List)).Revoked[0]
	snapshot := readFixture("hello.txt")
	digest, message := hex.EncodeToString(hash(snapshot)), append([]byte("void-snapshot-v1\x00"), snapshot...)
	w.require("the key's id", revoked.KeyID == signed.Signature.KeyID)
	w.show("H(snapshot)", "%s", digest)
	w.show("message", "%s", Must(json.Marshal(string(message))))
	w.ed25519(revoked.PublicKey[len(revoked.PublicKey)-32:], message, signed.Signature.Sig)

	w.step("6. Its entry leads to the root of keptLater, and is not the exception.")
	receipt, kept := signed.Receipts[1], revoked.KeptLater
	entry = w.climb(receipt)
	w.require("the snapshot's entry", entry == pageEntry{"snapshot", entry.At, "void", digest, b64(signed.Signature.Sig)})
	w.require("the kept tree", receipt.Size == kept.Size && bytes.Equal(receipt.Root, kept.Root))
	w.require("the exception", len(kept.Except) == 1 && kept.Except[0].SHA256 == hex.EncodeToString(hash(readFixture("withdrawn.txt"))))

	if string(readFixture("worked.txt")) != w.text.String() {
		t.Errorf("worked.txt should be:\n%s", w.text.String())
	}
}
