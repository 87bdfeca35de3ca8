package main

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/voidkeys/voidkeys/internal/wire"
)

func TestVerifyReadsFilesAsPeopleSaveThem(t *testing.T) {
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	key := wire.Key{ID: "k", Public: private.Public().(ed25519.PublicKey), ValidFrom: time.Unix(1, 0), ValidUntil: time.Unix(2, 0)}
	snapshot := "\xff\xfe \r\nnot text\n"
	sig := wire.SignSnapshot(key.ID, private, wire.SnapshotOf([]byte(snapshot))).Sig
	signature := fmt.Sprintf(`{"alg":"ed25519","keyId":"k","sig":%q}`, sig)
	body := fmt.Sprintf(`{"document":{"snapshotBytes":%q,"snapshotSignature":%s}}`, base64.StdEncoding.EncodeToString([]byte(snapshot)), signature)

	utf16 := func(order unicode.Endianness) func(string) string {
		return func(s string) string {
			encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(s + "\r\n")
			if err != nil {
				t.Fatal(err)
			}
			return encoded
		}
	}
	for name, save := range map[string]func(string) string{
		"byte order mark":    func(s string) string { return "\uFEFF" + s + "\n" },
		"indented with CRLF": func(s string) string { return strings.ReplaceAll(s, ",", ",\r\n\t") + "\r\n\r\n" },
		"UTF-16LE":           utf16(unicode.LittleEndian),
		"UTF-16BE":           utf16(unicode.BigEndian),
	} {
		write := func(text string) string {
			path := filepath.Join(t.TempDir(), "file")
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			return path
		}
		keys := write(save(string(wire.NewKeyList("", []wire.Key{key}).JSON())))
		for _, command := range []verifyCmd{
			{Keys: keys, Paths: []string{write(save(body))}},
			{Keys: keys, Paths: []string{write(snapshot)}, Signature: write(save(signature))},
		} {
			var out bytes.Buffer
			err := command.Run(t.Context(), &console{out: &out, err: io.Discard})
			if want := fmt.Sprintf("of %d bytes", len(snapshot)); err != nil || !strings.Contains(out.String(), want) {
				t.Errorf("%s: got %q, %v", name, out.String(), err)
			}
		}
	}
}
