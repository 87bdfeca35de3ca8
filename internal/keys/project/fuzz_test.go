package project

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"slices"
	"testing"
)

// keyFiles returns a seed's key in each form that is read.
func keyFiles(t testing.TB, seed []byte) [][]byte {
	der, err := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(seed))
	if err != nil {
		t.Fatal(err)
	}
	block := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
	return [][]byte{
		der, block, base64.StdEncoding.AppendEncode(nil, der),
		append([]byte("\ufeff  "), bytes.ReplaceAll(block, []byte("\n"), []byte("\r\n  "))...),
	}
}

func FuzzPrivateKeyFileGivesItsOneSeedOrAFixedError(f *testing.F) {
	for _, file := range keyFiles(f, bytes.Repeat([]byte(" "), ed25519.SeedSize)) {
		f.Add(file)
		f.Add(bytes.Repeat(file, 2))
		f.Add(bytes.ReplaceAll(file, []byte("PRIVATE"), []byte("ENCRYPTED PRIVATE")))
	}
	fixed := []error{errEncrypted, errOpenSSH, errAlgorithm, errPublic, errSeveral, errNoKey, errObject, errNotPKCS8}
	f.Fuzz(func(t *testing.T, file []byte) {
		seed, err := ParsePrivateKey(file)
		if err != nil {
			if !slices.Contains(fixed, err) || !seed.Empty() {
				t.Errorf("%q is no fixed error, or comes with a seed", err)
			}
			return
		}
		for _, form := range keyFiles(t, seed.Reveal()) {
			if again, err := ParsePrivateKey(form); err != nil || !bytes.Equal(again.Reveal(), seed.Reveal()) {
				t.Errorf("%q gives another seed (%v)", form, err)
			}
			if _, err := ParsePrivateKey(bytes.Repeat(form, 2)); err == nil {
				t.Errorf("one of two keys was picked from %q twice over", form)
			}
		}
	})
}
