package project

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"regexp"
	"strings"

	"github.com/voidkeys/voidkeys/internal/wire/secret"
	"github.com/voidkeys/voidkeys/internal/wire/textfile"
)

// These are fixed texts, so that no part of a key can reach an error.
var (
	errEncrypted = errors.New(`the private key is encrypted; decrypt it on the way in: "openssl pkey -in FILE | voidkeys … --adopt-private-key -"`)
	errOpenSSH   = errors.New("the private key is in OpenSSH's format; convert it to PKCS#8, as docs/adoption.md shows")
	errAlgorithm = errors.New("the private key is of another algorithm; voidkeys signs only with Ed25519, so give the Ed25519 key of the key list")
	errPublic    = errors.New(`this is a public key or a certificate; give the private key, which as PEM starts with "BEGIN PRIVATE KEY"`)
	errSeveral   = errors.New("the file holds several private keys; keep only the one that signs now")
	errNoKey     = errors.New("the private key is empty; check the file, or the command or variable that should have given it")
	errObject    = errors.New(`this is a JSON object, not a private key; pick the key out of it, as with "jq -r .SecretString", ` +
		"or, if it is a JWK, convert it as docs/adoption.md shows")
	errNotPKCS8 = errors.New("this is not a whole PKCS#8 private key in PEM, DER or base64; " +
		"if it is a bare seed or a JWK, convert it as docs/adoption.md shows")
)

// lineBreak includes the indentation that pasting into a message or a YAML file adds to a PEM block,
// and the byte order mark of a file that was joined to another.
var lineBreak = regexp.MustCompile(`[\r\n][\s\x{FEFF}]*`)

// pemEdge is the first or last line of a PEM block, which a variable may have joined to the rest with spaces.
var pemEdge = regexp.MustCompile(`[ \t]*(-----(?:BEGIN|END) [A-Z0-9 ]+-----)[ \t]*`)

// assignment is the start of a line of a .env file. Base64 may end with =, but nothing follows that.
var assignment = regexp.MustCompile(`^(?:export )?[A-Z_][A-Z0-9_]*=([^=\s])`)

// unescape undoes what JSON, and shells in its style, do to line breaks and slashes.
var unescape = strings.NewReplacer(`\\r`, "", `\\n`, "\n", `\r`, "", `\n`, "\n", `\/`, "/")

// ParsePrivateKey returns the seed of an Ed25519 key in PKCS#8: PEM, DER, or the base64 of either. The text
// may be as a variable or a secret store gives it: quoted, after NAME=, with \n or spaces for line breaks.
func ParsePrivateKey(data []byte) (secret.Value, error) {
	// DER goes first: decoding it as text would trim a last byte that looks like white space.
	if seed, err := parseDER(data); !errors.Is(err, errNotPKCS8) {
		return seed, err
	}
	decoded, err := textfile.Decode(data)
	if err != nil {
		return secret.Value{}, errNotPKCS8
	}
	text := strings.Trim(unescape.Replace(assignment.ReplaceAllString(string(decoded), "$1")), "\"' \r\n")
	switch {
	case text == "":
		return secret.Value{}, errNoKey
	case strings.HasPrefix(text, "{"):
		return secret.Value{}, errObject
	}
	unpadded := strings.TrimRight(strings.Join(strings.Fields(text), ""), "=")
	inner, err := base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/").Replace(unpadded))
	switch {
	case err != nil || strings.Contains(text, "-----"):
		return parsePEM(text)
	case bytes.Contains(inner, []byte("-----BEGIN")):
		return parsePEM(string(inner))
	}
	return parseDER(inner)
}

func parsePEM(text string) (secret.Value, error) {
	lines := lineBreak.ReplaceAllString(pemEdge.ReplaceAllString(text, "\n$1\n"), "\n")
	der, err := privateBlock([]byte(lines))
	if err != nil {
		return secret.Value{}, err
	}
	return parseDER(der)
}

// privateBlock returns the one private key among PEM blocks.
func privateBlock(text []byte) (der []byte, err error) {
	missing := errNotPKCS8
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		switch {
		case !strings.HasSuffix(block.Type, "PRIVATE KEY"):
			missing = errPublic
		case der != nil:
			return nil, errSeveral
		case block.Type == "OPENSSH PRIVATE KEY":
			return nil, errOpenSSH
		case block.Type == "PRIVATE KEY" || block.Type == "ENCRYPTED PRIVATE KEY":
			der = block.Bytes
		default:
			return nil, errAlgorithm
		}
	}
	if der == nil {
		return nil, missing
	}
	return der, nil
}

func parseDER(der []byte) (secret.Value, error) {
	parsed, _ := x509.ParsePKCS8PrivateKey(der)
	if private, ok := parsed.(ed25519.PrivateKey); ok {
		// x509 ignores what follows a key, which may be a line ending or another key.
		rest, _ := asn1.Unmarshal(der, new(asn1.RawValue))
		if _, err := x509.ParsePKCS8PrivateKey(bytes.TrimLeft(rest, "\r\n")); err == nil {
			return secret.Value{}, errSeveral
		}
		return secret.New(private.Seed()), nil
	}
	_, notRSA := x509.ParsePKCS1PrivateKey(der)
	_, notEC := x509.ParseECPrivateKey(der)
	var pkcs8 struct {
		Version   int
		Algorithm pkix.AlgorithmIdentifier
	}
	// Public keys and encrypted keys are both an algorithm and then a string, of bits or of bytes.
	var other struct {
		Algorithm pkix.AlgorithmIdentifier
		Data      asn1.RawValue
	}
	switch {
	case notRSA == nil, notEC == nil, fits(der, &pkcs8) && !pkcs8.Algorithm.Algorithm.Equal(oidEd25519):
		return secret.Value{}, errAlgorithm
	case !fits(der, &other):
		return secret.Value{}, errNotPKCS8
	case other.Data.Tag == asn1.TagOctetString:
		return secret.Value{}, errEncrypted
	}
	return secret.Value{}, errPublic
}

var oidEd25519 = asn1.ObjectIdentifier{1, 3, 101, 112}

func fits(der []byte, shape any) bool {
	_, err := asn1.Unmarshal(der, shape)
	return err == nil
}
