package project

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"strconv"
	"strings"
	"testing"
)

func TestKeyFromAVariableOrASecretStoreIsReadOrTheCauseIsNamed(t *testing.T) {
	seed := bytes.Repeat([]byte{0xff, 0xfb}, ed25519.SeedSize/2) // its base64 has + and /
	files := keyFiles(t, seed)
	der, block := files[0], string(files[1])
	quoted := strconv.Quote(block)
	for name, text := range map[string]string{
		"a JSON string":         quoted,
		"with escaped slashes":  strings.ReplaceAll(quoted, "/", `\/`),
		"with escaped CRLF":     strings.ReplaceAll(block, "\n", `\r\n`),
		"escaped twice":         strings.ReplaceAll(block, "\n", `\\n`),
		"echoed without quotes": strings.ReplaceAll(block, "\n", " "),
		"without line breaks":   strings.ReplaceAll(block, "\n", ""),
		"in single quotes":      "'" + block + "'\n",
		"a line of .env":        "export SIGNING_KEY=" + quoted + "\n",
		"the base64 of PEM":     base64.StdEncoding.EncodeToString([]byte(block)),
		"base64url":             "KEY=" + base64.RawURLEncoding.EncodeToString(der),
	} {
		if got, err := ParsePrivateKey([]byte(text)); err != nil || !bytes.Equal(got.Reveal(), seed) {
			t.Errorf("%s: %v", name, err)
		}
	}
	for text, want := range map[string]error{
		"\n":                              errNoKey,
		`{"SecretString":` + quoted + `}`: errObject,
		strconv.Quote(block + block):      errSeveral,
		quoted[:len(quoted)/2]:            errNotPKCS8,
	} {
		if _, err := ParsePrivateKey([]byte(text)); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
