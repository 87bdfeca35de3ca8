package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/alecthomas/kong"
	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/auth/sso"
	"github.com/voidkeys/voidkeys/internal/host/newfile"
	"github.com/voidkeys/voidkeys/internal/wire/textfile"
)

// loginFile is named for a server's scheme, host and port, so that its login is sent to no other.
func loginFile(address string) (string, error) {
	var server origin
	if err := server.UnmarshalText([]byte(address)); err != nil {
		return "", err
	}
	folder, err := os.UserConfigDir()
	return filepath.Join(folder, "voidkeys", "logins", url.QueryEscape(server.plain())+".json"), err
}

// readLogin returns nil if there is none for the server.
func readLogin(address string) (*sso.Credential, error) {
	path, noPlace := loginFile(address)
	text, err := textfile.Read(path)
	if noPlace != nil || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the saved login: %w", err)
	}
	var login sso.Credential
	if json.Unmarshal(text, &login) != nil || login.Token == "" {
		return nil, fmt.Errorf(`%s is damaged; run "voidkeys login" again`, path)
	}
	return &login, nil
}

func isLive(login *sso.Credential) bool { return login != nil && time.Now().Before(login.ExpiresAt) }

func saveLogin(address string, login sso.Credential) error {
	path, err := loginFile(address)
	if err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), removeLogin(address)); err != nil {
		return err
	}
	return newfile.Create(path, func(w io.Writer) error { return json.MarshalWrite(w, login) })
}

func removeLogin(address string) error {
	path, err := loginFile(address)
	if err == nil {
		err = os.Remove(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// loginToken returns the token that "voidkeys login" saved for a server.
func loginToken(call *kong.Context, address string) (string, error) {
	// A script whose variable came out empty must not go on with a person's rights.
	if typed(call, "token") || typed(call, "token-file") || typed(call, "token-id") {
		return "", errNoToken
	}
	login, err := readLogin(address)
	switch {
	case err != nil:
		return "", err
	case login == nil:
		return "", errNoToken
	case !isLive(login):
		return "", fmt.Errorf(`your login ended at %s; run "voidkeys login --url %s", or give a token`, stamp(login.ExpiresAt), address)
	}
	return login.Token, nil
}
