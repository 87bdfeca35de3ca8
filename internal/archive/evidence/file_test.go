package evidence_test

import (
	"bytes"
	"encoding/hex"
	"encoding/pem"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/voidkeys/voidkeys/internal/archive/evidence"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// fixture is the manual's worked example. Files like it are in customers' archives, so it must never change.
const fixture = "testdata/v1/evidence.txt"

func rewrite(f *evidence.File) []byte {
	var text bytes.Buffer
	w := evidence.NewWriter(&text, f.Header)
	for _, checkpoint := range f.Checkpoints {
		w.Checkpoint(checkpoint)
	}
	for _, list := range f.Lists {
		w.List(list)
	}
	for _, s := range all(f) {
		w.Signed(s)
	}
	Must(0, w.Flush())
	return text.Bytes()
}

func block(label, body string) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "VOIDKEYS " + label, Bytes: []byte(body)}))
}

func TestMailAndEditorsDoNoHarm(t *testing.T) {
	t.Parallel()
	text := string(Must(os.ReadFile(fixture)))
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	for name, saved := range map[string]string{
		"as written":       text,
		"CRLF and a BOM":   "\uFEFF" + crlf[strings.Index(crlf, "-----"):],
		"UTF-16LE":         Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)),
		"UTF-16BE":         Must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(crlf)),
		"quoted in a mail": "Dear Sir, caf\xe9\n" + strings.ReplaceAll(text, "\n", " \u00A0\n> > ") + "\n-----BEGIN PGP SIGNATURE-----\n",
		"double spaced":    strings.ReplaceAll(text, "\n", "\n\n"),
		"wrapped again":    regexp.MustCompile(`(?m)^[\w+/]{50}`).ReplaceAllString(text, "$0\n"),
		"no last newline":  strings.TrimSpace(text),
	} {
		if got := string(rewrite(parse([]byte(saved)))); got[strings.Index(got, "-----"):] != text[strings.Index(text, "-----"):] {
			t.Errorf("%s: it reads differently", name)
		}
	}
	if long := regexp.MustCompile(`[^\n]{77}|[^\n -~]`).FindString(string(rewrite(parse([]byte(text))))); long != "" {
		t.Errorf("mail may alter %q", long)
	}
}

func TestUnreadableFileIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	text := string(Must(os.ReadFile(fixture)))
	for cause, saved := range map[string]string{
		"not a file that":        "",
		"use a later release":    block("EVIDENCE", `{"version":2,"more":1}`),
		"lacks its version":      block("EVIDENCE", `{"project":"void"}`),
		"block before it":        block("KEY LIST", `{}`) + text,
		"a second file":          text + text,
		"unknown kind":           text + block("OTHER", "{}"),
		"is damaged":             text + block("KEY LIST", `{"list":"","more":1}`),
		"names no snapshot":      text + block("SIGNATURE", `{"sha256":"00"}`),
		"cut short":              text[:len(text)-50],
		"is not base64":          strings.Replace(text, "CHECKPOINT-----\n", "CHECKPOINT-----\n?", 1),
		"has lost its end":       strings.Replace(text, "-----END VOIDKEYS KEY LIST", "", 1),
		"has lost its beginning": strings.Replace(text, "-----BEGIN VOIDKEYS KEY LIST", "", 1),
		"over 16 MiB":            strings.Repeat("A", 17<<20),
	} {
		if _, err := evidence.Parse(strings.NewReader(saved)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

// FuzzParse has the fuzzer write both the text and the inside of a block, which it could hardly reach through base64.
func FuzzParse(f *testing.F) {
	text := Must(os.ReadFile(fixture))
	header := block("EVIDENCE", `{"version":1,"project":"void"}`)
	for b, rest := pem.Decode(text); b != nil; b, rest = pem.Decode(rest) {
		f.Add(header, strings.TrimPrefix(b.Type, "VOIDKEYS "), string(b.Bytes))
	}
	f.Add("\xff\xfe", "EVIDENCE", `{"version":1,"project":"void"}`)
	f.Fuzz(func(t *testing.T, before, label, body string) {
		file, err := evidence.Parse(strings.NewReader(before + block(label, body)))
		if err != nil {
			return
		}
		for _, s := range all(file) {
			if !file.Has(evidence.Digest(Must(hex.DecodeString(s.SHA256)))) {
				t.Errorf("%s cannot be found", s.SHA256)
			}
			for _, r := range s.Receipts {
				_, _ = r.Prove()
			}
		}
		if once := rewrite(file); !reflect.DeepEqual(rewrite(parse(once)), once) {
			t.Errorf("it changes when it is written again: %s", once)
		}
	})
}
