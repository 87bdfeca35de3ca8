package main

import (
	"io"
	"os"

	"github.com/voidkeys/voidkeys/internal/ledger/proof"
	"github.com/voidkeys/voidkeys/internal/wire/textfile"
)

// maxKeyFileBytes leaves room for a whole mail around a key.
const maxKeyFileBytes = 1 << 20

// readLedgerKey takes the value of --ledger-key, which is either of a ledger's keys or a file that holds one.
// Its errors do not repeat the value, which may be a private key.
func readLedgerKey(value string) (proof.Key, error) {
	key, notKey := proof.ParseKey(value)
	if notKey == nil {
		return key, nil
	}
	if _, err := os.Stat(value); err != nil {
		return key, usagef("--ledger-key: %w, or the path of a file that holds it", notKey)
	}
	text, err := readKeyFile(value)
	if err == nil {
		key, err = proof.ParseKey(string(text))
	}
	if err != nil {
		return key, usagef("the file of --ledger-key: %w", err)
	}
	return key, nil
}

func readKeyFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(textfile.NewReader(file), maxKeyFileBytes))
}
