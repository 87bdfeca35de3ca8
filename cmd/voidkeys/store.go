package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// storeFlags belong to the root of the grammar, so they work before or after the command.
type storeFlags struct {
	DataDir     string   `default:"./voidkeys-data" placeholder:"DIR" help:"The folder of the SQLite store and the default key file."`
	DatabaseURL string   `placeholder:"URL" help:"A PostgreSQL database to use instead of SQLite."`
	KMSKey      []string `name:"kms-key" placeholder:"KEY" help:"What wraps the keys: KMS ARNs, ids or alias/NAME, or file:PATH. Default: a key file in the data folder."`

	DatabasePasswordSecret string `placeholder:"ARN" help:"A Secrets Manager secret with the password for --database-url. Its rotation is followed."`
	DatabasePasswordFile   string `placeholder:"FILE" help:"A file with that password, such as a mounted secret. Its rotation is followed."`
}

func (s *storeFlags) Validate(call *kong.Context) error {
	if command := call.Selected(); command == nil || storeless(command) {
		return nil
	}
	// A secret that failed to load leaves an empty value. Taken for the default, it would name another store.
	for _, flag := range call.Flags() {
		if flag.Group != nil && flag.Group.Key == "store" {
			if name := givenEmpty(call, flag); name != "" {
				return fmt.Errorf("%s is empty; give it a value, or leave it out altogether for the default", name)
			}
		}
	}
	switch {
	case strings.Contains(s.DataDir, "://"):
		return errors.New("--data-dir takes a folder; a database goes in --database-url")
	case s.DatabasePasswordSecret != "" && s.DatabasePasswordFile != "":
		return errors.New("give --database-password-secret or --database-password-file, not both")
	case s.DatabasePasswordSecret != "" && s.DatabaseURL == "":
		return errors.New("--database-password-secret is set and --database-url is not; name the database too")
	case s.DatabasePasswordFile != "" && s.DatabaseURL == "":
		return errors.New("--database-password-file is set and --database-url is not; name the database too")
	}
	return nil
}

func storeless(command *kong.Node) bool {
	return command.Parent != nil && (command.Tag.Has("storeless") || storeless(command.Parent))
}

func (s *storeFlags) config(log *slog.Logger) instance.Config {
	c := instance.Config{DataDir: s.DataDir, DatabaseURL: s.DatabaseURL, PasswordSecret: s.DatabasePasswordSecret, KMSKeys: s.KMSKey, Log: log}
	if s.DatabasePasswordFile != "" {
		c.Password = func(context.Context) (secret.Value, error) {
			text, err := readSecret("--database-password-file", s.DatabasePasswordFile)
			return secret.New(text), err
		}
	}
	return c
}
