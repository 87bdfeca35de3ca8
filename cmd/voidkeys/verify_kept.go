package main

import (
	"context"
	"regexp"

	"github.com/voidkeys/voidkeys/internal/archive/manifest"
	"github.com/voidkeys/voidkeys/internal/store/backup"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/sdk/go/client"
)

// keysURL matches the URL at which a server publishes a key list, and picks out the server and the project.
var keysURL = regexp.MustCompile(`^(https?://.+)/api(?:/projects/([^/]+))?/keys$`)

// keptSource returns where a manifest's kept receipts are looked up, or nil if --keys names no server.
// It is nil too if the list cannot be read, which the check of the first file then reports.
func keptSource(ctx context.Context, keys string) *manifest.KeptSource {
	parts := keysURL.FindStringSubmatch(keys)
	if parts == nil {
		return nil
	}
	server, err := newClient(parts[1], client.Options{Project: parts[2]})
	if err != nil {
		return nil
	}
	list, err := readKeyList(ctx, keys)
	if err != nil {
		return nil
	}
	return &manifest.KeptSource{Server: server, Revoked: list.Revoked}
}

func readKeyList(ctx context.Context, source string) (wire.KeyList, error) {
	text, err := backup.ReadKeyList(ctx, source)
	if err != nil {
		return wire.KeyList{}, withoutPath(err)
	}
	return wire.ParseKeyList(text)
}
