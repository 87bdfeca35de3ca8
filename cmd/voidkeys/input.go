package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/voidkeys/voidkeys/internal/wire/bounded"
)

// readInput reads a file, or standard input for "-". Its errors do not repeat the name.
func readInput(con *console, name string, limit int64) ([]byte, error) {
	if name == "-" {
		return bounded.Read(con.in, limit)
	}
	content, err := bounded.ReadFile(name, limit)
	return content, withoutPath(err)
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
