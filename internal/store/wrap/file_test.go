package wrap

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

const keyText = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=" // the bytes 0 to 31

var (
	quiet   = slog.New(slog.DiscardHandler)
	seed    = secret.Text("0123456789abcdef0123456789abcdef")
	seedCtx = SigningKey("void", "void-2026-05")
)

// must is for steps whose failure is not what the test is about.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func wantKind(t *testing.T, err, want error, phrases ...string) {
	t.Helper()
	for _, kind := range []error{ErrUnavailable, ErrRefused, ErrBadBlob, ErrConfig} {
		if errors.Is(err, kind) != errors.Is(want, kind) {
			t.Fatalf("got %v, want only %q", err, want)
		}
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("%q does not mention %q", err, phrase)
		}
	}
}

func keyFile(t *testing.T, content string) (spec string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "wrap.key")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return "file:" + path
}

func open(t *testing.T, specs ...string) *Set {
	t.Helper()
	s, err := Open(t.Context(), specs, quiet)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func first(t *testing.T, specs ...string) Wrapper {
	t.Helper()
	return must(open(t, specs...).First(t.Context()))
}

func wantSeed(t *testing.T, w Wrapper, blob []byte) {
	t.Helper()
	got, err := w.Unwrap(t.Context(), blob, seedCtx)
	if err != nil || !bytes.Equal(got.Reveal(), seed.Reveal()) {
		t.Fatalf("Unwrap = %q, %v", got.Reveal(), err)
	}
}

// keepsWrapperPromises is the suite for every kind of Wrapper; other is a different key.
func keepsWrapperPromises(t *testing.T, w, other Wrapper) {
	ctx := t.Context()
	blob := must(w.Wrap(ctx, seed, seedCtx))
	wantSeed(t, w, blob)
	if bytes.Contains(blob, seed.Reveal()) || bytes.Equal(blob, must(w.Wrap(ctx, seed, seedCtx))) {
		t.Error("the blob shows the secret, or is the same twice")
	}
	for _, c := range []Context{
		StoreKey(), SigningKey("void", "void-2026-06"), SigningKey("other", "void-2026-05"),
		SigningKey("voidv", "oid-2026-05"), {Purpose: "store-key", Project: "void", KeyID: "void-2026-05"},
	} {
		_, err := w.Unwrap(ctx, blob, c)
		wantKind(t, err, ErrBadBlob, c.String(), w.Name())
	}
	flipped := bytes.Clone(blob)
	flipped[len(flipped)-1] ^= 1
	for _, bad := range [][]byte{nil, blob[:len(blob)-1], flipped, make([]byte, maxBlobSize+1), must(other.Wrap(ctx, seed, seedCtx))} {
		_, err := w.Unwrap(ctx, bad, seedCtx)
		wantKind(t, err, ErrBadBlob)
	}
}

func TestKeyFileOpensOnlyItsOwnBlobUnderItsOwnContext(t *testing.T) {
	keepsWrapperPromises(t, first(t, keyFile(t, keyText)), first(t, keyFile(t, "B"+keyText[1:])))
}

func TestKeyFileFormatNeverChanges(t *testing.T) {
	w := first(t, keyFile(t, keyText))
	// printf 'voidkeys key file fingerprint' | openssl mac -digest sha256 -macopt hexkey:0001…1f HMAC
	if want := "file:6039ae1035007147"; w.Name() != want {
		t.Errorf("name %s, want %s", w.Name(), want)
	}
	gcm := must(cipher.NewGCM(must(aes.NewCipher(must(base64.StdEncoding.DecodeString(keyText))))))
	nonce := []byte("twelve bytes")
	wantSeed(t, w, gcm.Seal(nonce, nonce, seed.Reveal(), []byte(""+
		"\x00\x00\x00\x0fvoidkeys:key-id\x00\x00\x00\x0cvoid-2026-05"+
		"\x00\x00\x00\x10voidkeys:project\x00\x00\x00\x04void"+
		"\x00\x00\x00\x10voidkeys:purpose\x00\x00\x00\x0bsigning-key"+
		"\x00\x00\x00\x10voidkeys:version\x00\x00\x00\x011")))
}

func TestKeyFileAsPeopleSaveItIsTheSameKey(t *testing.T) {
	want := first(t, keyFile(t, keyText)).Name()
	for name, content := range map[string]string{
		"newline": keyText + "\n",
		"CRLF":    keyText + "\r\n",
		"BOM":     "\ufeff" + keyText,
		"spaces":  "  " + keyText + " \n\n",
		"wrapped": keyText[:20] + "\r\n" + keyText[20:] + "\r\n",
		"UTF-16":  must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(keyText + "\r\n")),
	} {
		if got := first(t, keyFile(t, content)).Name(); got != want {
			t.Errorf("%s: %s, want %s", name, got, want)
		}
	}
}

func TestBadKeyFileIsNamedAndNotShown(t *testing.T) {
	for _, content := range []string{"", keyText[:24], keyText + keyText, strings.Repeat("0a", 32), "KEY=" + keyText, strings.Repeat("A", 1<<20)} {
		spec := keyFile(t, content)
		_, err := Open(t.Context(), []string{spec}, quiet)
		wantKind(t, err, ErrConfig, strings.TrimPrefix(spec, "file:"), "base64 of 32 bytes")
		if content != "" && strings.Contains(err.Error(), content[:12]) {
			t.Errorf("%q shows the file", err)
		}
	}
	dir := t.TempDir()
	_, err := Open(t.Context(), []string{"file:" + dir}, quiet)
	wantKind(t, err, ErrConfig, dir)

	missing := filepath.Join(dir, "absent.key")
	_, err = Open(t.Context(), []string{"file:" + missing}, quiet)
	wantKind(t, err, ErrConfig, missing, "missing")
	if _, statErr := os.Stat(missing); statErr == nil || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Open made the file, or its error is not ErrNotExist: %v", err)
	}
}

func TestBadSpecIsRefusedAndNotEchoed(t *testing.T) {
	good := keyFile(t, keyText)
	for _, spec := range []string{
		"", "file:", keyText, "./wrap.key", "alias/", "arn:aws:s3:::bucket", "arn:aws:kms:eu-west-2:111122223333:key/short",
		"arn:aws:kms:example.test/x:111122223333:alias/a",
	} {
		_, err := Open(t.Context(), []string{good, spec}, quiet)
		wantKind(t, err, ErrConfig, "entry 2 of --kms-key")
		if strings.Contains(err.Error(), keyText) {
			t.Errorf("%q shows a pasted key", err)
		}
	}
	_, err := Open(t.Context(), nil, quiet)
	wantKind(t, err, ErrConfig, "empty")
}

func TestFindPicksTheRecordedFileWhereverItIsListed(t *testing.T) {
	old, fresh := keyFile(t, keyText), keyFile(t, "B"+keyText[1:])
	w := first(t, old)
	blob := must(w.Wrap(t.Context(), seed, seedCtx))
	wantSeed(t, must(open(t, fresh, " "+old).Find(t.Context(), w.Name())), blob)

	_, err := open(t, fresh).Find(t.Context(), w.Name())
	wantKind(t, err, ErrConfig, w.Name(), fresh)
}

func TestKeyFilesNeedNoAWSConfiguration(t *testing.T) {
	t.Setenv("AWS_PROFILE", "no-such-profile")
	if open(t, keyFile(t, keyText)).client != nil {
		t.Error("a KMS client was made")
	}
}

func TestRacingCreatorsMakeOnePrivateKeyFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "wrap.key")
	var wg sync.WaitGroup
	var made atomic.Int32
	names := make([]string, 8)
	for i := range names {
		wg.Go(func() {
			if err := CreateKeyFile(path); err == nil {
				made.Add(1)
			} else if !errors.Is(err, fs.ErrExist) {
				t.Error(err)
			}
			names[i] = must(openKeyFile(path)).name
		})
	}
	wg.Wait()
	for _, name := range names {
		if name != names[0] {
			t.Fatalf("the key changed: %v", names)
		}
	}
	mode, files := must(os.Stat(path)).Mode(), must(os.ReadDir(filepath.Dir(path)))
	if made.Load() != 1 || mode != 0o600 || len(files) != 1 {
		t.Errorf("%d creators succeeded, mode %v, files %v", made.Load(), mode, files)
	}
}
