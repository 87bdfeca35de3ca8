package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/receivertest"
)

// keyWriters are scripts that write a new key as key.pem, key.der and locked.pem, its public half as
// public.der, and its signature of the snapshot "hello" as hello.sig.
var keyWriters = map[string]string{
	"openssl": `openssl genpkey -algorithm ed25519 -out key.pem
openssl pkey -in key.pem -outform DER -out key.der
openssl pkey -in key.pem -aes256 -passout pass:sesame -out locked.pem
openssl pkey -in key.pem -pubout -outform DER -out public.der
printf 'void-snapshot-v1\000hello' > message
openssl pkeyutl -sign -rawin -inkey key.pem -in message -out hello.sig`,
	"node": `node -e '
const {privateKey, publicKey} = crypto.generateKeyPairSync("ed25519")
for (const format of ["pem", "der"]) fs.writeFileSync("key." + format, privateKey.export({type: "pkcs8", format}))
fs.writeFileSync("locked.pem", privateKey.export({type: "pkcs8", format: "pem", cipher: "aes-256-cbc", passphrase: "sesame"}))
fs.writeFileSync("public.der", publicKey.export({type: "spki", format: "der"}))
fs.writeFileSync("hello.sig", crypto.sign(null, Buffer.from("void-snapshot-v1\0hello"), privateKey))
const jwk = privateKey.export({format: "jwk"})
fs.writeFileSync("key.jwk", JSON.stringify(jwk))
fs.writeFileSync("seed.hex", Buffer.from(jwk.d, "base64url").toString("hex") + "\n")'`,
	"python3": `python3 -c '
from pathlib import Path
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import *
key = Ed25519PrivateKey.generate()
Path("key.pem").write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
Path("key.der").write_bytes(key.private_bytes(Encoding.DER, PrivateFormat.PKCS8, NoEncryption()))
Path("locked.pem").write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(b"sesame")))
Path("id_ed25519").write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()))
Path("public.der").write_bytes(key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo))
Path("hello.sig").write_bytes(key.sign(b"void-snapshot-v1\0hello"))'`,
}

// oldService is the folder of a service that is being left: its key files, and its list as keys.json.
type oldService struct {
	*bintest.Site
	t    *testing.T
	path string
}

func newOldService(t *testing.T, program string) oldService {
	tool := testenv.Program(t, program)
	if program == "python3" {
		tool = receivertest.PythonWith(t, "cryptography")
	}
	s := oldService{bintest.New(t), t, filepath.Dir(bintest.Binary(t)) + ":" + filepath.Dir(tool)}
	s.sh(keyWriters[program]).OK()
	s.Write("keys.json", fmt.Appendf(nil, `{"active":"Old_2.b","keys":[
		{"keyId":"Old_2.b","algorithm":"ed25519","publicKey":%q,"validFrom":"2021-05-29T02:00:00.123456+02:00","validUntil":null},
		{"keyId":"old-1","algorithm":"ed25519","publicKey":"MCowBQYDK2VwAyEA11qYAYKxCrfVS/7TyWQHOg7hcvPapiMlrwIaaPcHURo=",
		 "validFrom":"2020-05-29T00:00:00.000Z","validUntil":"2021-06-29T00:00:00.500Z"}]}`, s.base64("public.der")))
	return s
}

func (s oldService) sh(script string) *bintest.Process {
	return s.Exec(testenv.Program(s.t, "sh"), "-ec", "PATH='"+s.path+"':$PATH\n"+script).Wait()
}

func (s oldService) base64(name string) string {
	data, err := os.ReadFile(s.Path(name))
	if err != nil {
		s.t.Fatal(err)
	}
	return base64.StdEncoding.EncodeToString(data)
}

// refuses requires a failure that names the cause, shows nothing of the key and leaves no data folder.
func (s oldService) refuses(status int, phrase string, args ...string) {
	s.t.Helper()
	p := s.Run(append([]string{"init"}, args...)...)
	p.Exits(status, phrase)
	if encoded := s.base64("key.der"); strings.Contains(p.Output(), encoded[22:30]) || strings.Contains(p.Output(), encoded[56:]) {
		s.t.Errorf("the private key is in %q", p.Output())
	}
	if _, err := os.Stat(s.Data()); err == nil {
		s.t.Fatalf("%s left a data folder", p)
	}
}

func TestAdoptedKeySignsExactlyAsTheToolThatWroteIt(t *testing.T) {
	t.Parallel()
	for program := range keyWriters {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			old := newOldService(t, program)
			old.refuses(1, "encrypted; decrypt it", "--adopt-keys", "keys.json", "--adopt-private-key", "locked.pem")
			for _, file := range []string{"key.pem", "key.der"} {
				site := bintest.New(t)
				made := site.Run("init", "--adopt-keys", old.Path("keys.json"), "--adopt-private-key", old.Path(file))
				made.Exits(0, "Old_2.b had no validUntil", "signs with Old_2.b until its first rotation, at 2")
				client := site.Serve().Ready().Client(strings.TrimSpace(made.Stdout()))
				if sig := client.Sign([]byte("hello")); sig.KeyID != "Old_2.b" || base64.StdEncoding.EncodeToString(sig.Sig) != old.base64("hello.sig") {
					t.Errorf("%s signs %+v", file, sig)
				}
				list := site.Run("keys", "--json").OK()
				for _, want := range []string{`"validFrom":"2021-05-29T00:00:00Z"`, `"validUntil":"2021-06-29T00:00:01Z"`} {
					if !strings.Contains(list, want) {
						t.Errorf("%s lacks %s", list, want)
					}
				}
			}
		})
	}
}

func TestWrongKeyOrCallSaysWhatToDoAndCreatesNothing(t *testing.T) {
	t.Parallel()
	old := newOldService(t, "openssl")
	old.sh(`openssl genpkey -algorithm ed25519 -out other.pem
openssl pkcs8 -topk8 -in key.pem -passout pass:sesame -outform DER -out locked.der
openssl pkey -in key.pem -pubout -out public.pem
for algorithm in ed448 x25519; do openssl genpkey -algorithm $algorithm -out $algorithm.pem; done
openssl genpkey -algorithm rsa -pkeyopt rsa_keygen_bits:1024 -outform DER -out rsa.der
openssl ecparam -name prime256v1 -genkey -out ec.pem`).OK()
	for file, phrase := range map[string]string{
		"other.pem": "matches no key of the list", "locked.der": "encrypted", "public.pem": "give the private key", "public.der": "give the private key",
		"ed448.pem": "another algorithm", "x25519.pem": "another algorithm", "rsa.der": "another algorithm", "ec.pem": "another algorithm",
		"keys.json": "a JSON object, not a private key", old.base64("key.der"): "give the path",
	} {
		old.refuses(1, phrase, "--adopt-keys", "keys.json", "--adopt-private-key", file)
	}
	old.refuses(1, "--adopt-keys: the key list", "--adopt-keys", "key.pem", "--adopt-private-key", "keys.json")
	old.refuses(1, "names no key", "--adopt-keys", "keys.json", "--adopt-private-key", "key.pem", "--adopt-key-id", old.base64("key.der"))
	old.refuses(2, "--adopt-private-key is empty", "--adopt-keys", "keys.json", "--adopt-private-key", "")
	old.refuses(2, "--adopt-keys is empty", "--adopt-keys", "", "--adopt-private-key", "")
	old.refuses(2, "--adopt-private-key", "--adopt-keys", "keys.json")
	old.refuses(2, "--adopt-keys", "--adopt-private-key", "key.pem")
	old.refuses(2, "--adopt-keys", "--accept-loss")
	old.refuses(2, "leave out", "--adopt-keys", "keys.json", "--adopt-private-key", "key.pem", "--accept-loss")
	old.refuses(2, "[hidden]", "--adopt-keys", "keys.json", "--adopt-private-key", "-----BEGIN PRIVATE KEY-----\n"+old.base64("key.der"))
}

func TestConversionsOnTheAdoptionPageWork(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "adoption.md"))
	if err != nil {
		t.Fatal(err)
	}
	for _, tc := range [][]string{{"python3", "id_ed25519", "OpenSSH"}, {"node", "key.jwk", "a JWK"}, {"node", "seed.hex", "bare seed"}} {
		t.Run(tc[1], func(t *testing.T) {
			t.Parallel()
			old := newOldService(t, tc[0])
			old.refuses(1, tc[2], "--adopt-keys", "keys.json", "--adopt-private-key", tc[1])
			convert := regexp.MustCompile(`(?m)^ +.* < ` + tc[1] + `$`).Find(page)
			old.sh(string(convert)+" | voidkeys init --adopt-keys keys.json --adopt-private-key -").Exits(0, "signs with Old_2.b")
		})
	}
}

func TestListWithoutItsPrivateKeyIsKeptBesideANewKey(t *testing.T) {
	t.Parallel()
	old := newOldService(t, "openssl")
	old.Run("init").OK()
	old.Run("init", "--adopt-keys", "keys.json", "--accept-loss").Exits(0, "adopted no keys")
	old.Run("project", "create", "news", "--adopt-keys", "keys.json", "--accept-loss").Exits(0, "WARNING: no private key")
	old.Write("hello", []byte("hello"))
	old.Write("hello.json", fmt.Appendf(nil, `{"alg":"ed25519","keyId":"Old_2.b","sig":%q}`, old.base64("hello.sig")))
	list := old.Run("keys", "--project", "news", "--json").OK()
	if !strings.HasPrefix(list, `{"active":"news-`) {
		t.Errorf("no new key is active in %s", list)
	}
	old.Run("verify", "--keys", old.Write("new.json", []byte(list)), "--signature", "hello.json", "hello").OK()
}
