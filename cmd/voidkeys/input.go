package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/voidkeys/voidkeys/internal/archive/evidence"
	"github.com/voidkeys/voidkeys/internal/archive/verify"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ledger/proof"
	"github.com/voidkeys/voidkeys/internal/wire/bounded"
	"github.com/voidkeys/voidkeys/internal/wire/textfile"
	"github.com/voidkeys/voidkeys/sdk/go/client"
)

// readInput reads a file, or standard input for "-". Its errors do not repeat the name.
func readInput(con *console, name string, limit int64) ([]byte, error) {
	if name == "-" {
		return bounded.Read(con.in, limit)
	}
	content, err := bounded.ReadFile(name, limit)
	return content, bounded.WithoutPath(err)
}

// readSnapshot holds a snapshot whole, since a retry sends it again.
func readSnapshot(con *console, name string) ([]byte, error) {
	if info, err := os.Stat(name); name != "-" && err == nil && info.IsDir() {
		return nil, errors.New("this is a folder; name the files in it, or add --manifest")
	}
	return readInput(con, name, bounded.Document)
}

// parseFile reads the short text that a flag names.
func parseFile[T any](con *console, flag, name string, parse func([]byte) (T, error)) (T, error) {
	return parseUpTo(bounded.Text, con, flag, name, parse)
}

func parseUpTo[T any](limit int64, con *console, flag, name string, parse func([]byte) (T, error)) (parsed T, err error) {
	data, err := readInput(con, name, limit)
	if errors.Is(err, bounded.ErrTooLarge) {
		return parsed, fmt.Errorf("%s: %w", flag, err)
	}
	if err != nil {
		return parsed, fmt.Errorf("%s: %w; give the path of a file", flag, err)
	}
	parsed, err = parse(data)
	if err != nil {
		err = fmt.Errorf("%s: %w", flag, err)
	}
	return parsed, err
}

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
	text, err := textfile.Read(value)
	if err == nil {
		key, err = proof.ParseKey(string(text))
	}
	if err != nil {
		return key, usagef("the file of --ledger-key: %w", err)
	}
	return key, nil
}

func readSignature(path string) (client.Signature, error) {
	saved, err := bounded.ReadFile(path, bounded.Text)
	if err != nil {
		return client.Signature{}, bounded.WithoutPath(err)
	}
	signature, err := evidence.ReadSignature(saved)
	return client.Signature(signature), err
}

// parseTree returns the tree of a checkpoint, or of a receipt in any form that verify takes.
func parseTree(saved []byte) (ledger.Tree, error) {
	text, err := verify.ReadReceipt(saved)
	if err != nil {
		return ledger.Tree{}, err
	}
	return ledger.ParseTree(text)
}
