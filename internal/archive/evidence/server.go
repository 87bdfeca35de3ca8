package evidence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/sdk/go/client"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

const requestTimeout = 2 * time.Minute

// keysURL matches the URL at which a server publishes a key list, and picks out the server and the project.
var keysURL = regexp.MustCompile(`^(https?://.+)/api(?:/projects/([^/]+))?/keys$`)

// Server is one project on a server, of which only the open routes are used.
type Server struct {
	Project string
	Client  *client.Client
}

// ServerOf returns the server that publishes a key list.
func ServerOf(url string) (*Server, error) {
	parts := keysURL.FindStringSubmatch(url)
	if parts == nil {
		return nil, errors.New("give the URL of a server's key list, which ends in /api/keys or /api/projects/NAME/keys")
	}
	name := cmp.Or(parts[2], project.Default)
	c, err := client.New(parts[1], client.Options{Project: name, Timeout: requestTimeout})
	return &Server{name, c}, err
}

func (s *Server) get(ctx context.Context, path string) ([]byte, error) {
	return s.Client.Send(ctx, client.Request{Method: http.MethodGet, Path: path, Open: true})
}

func (s *Server) getJSON(ctx context.Context, path string, into any) error {
	reply, err := s.get(ctx, path)
	if err == nil && json.Unmarshal(reply, into) != nil {
		return fmt.Errorf("the answer to %s is not that of a voidkeys server; check the URL", path)
	}
	return err
}

// Info returns the ledger's names and keys, as the server gives them.
func (s *Server) Info(ctx context.Context) (info ledger.Info, err error) {
	err = s.getJSON(ctx, "/api/ledger", &info)
	return info, err
}

// latest asks for the list first, since that may append its entry.
func (s *Server) latest(ctx context.Context) (v view, err error) {
	var recorded ledger.RecordedList
	if err := s.getJSON(ctx, "/api/projects/"+s.Project+"/keys/recorded", &recorded); err != nil {
		return v, err
	}
	v.listText = recorded.List
	v.listReceipt, _, err = ParseReceipt(recorded.Receipt)
	if err != nil {
		return v, fmt.Errorf("the key list is not proved: %w", err)
	}
	v.info, err = s.Info(ctx)
	if err != nil {
		return v, err
	}
	v.checkpoint, err = s.get(ctx, "/api/ledger/checkpoint")
	if err != nil {
		return v, err
	}
	v.tree, err = ledger.ParseTree(v.checkpoint)
	if err != nil || v.tree.N <= v.listReceipt.Size {
		return v, err
	}
	// The ledger has grown meanwhile, and only this checkpoint has a post-quantum signature.
	v.listReceipt.Size, v.listReceipt.Root = v.tree.N, v.tree.Hash
	v.listReceipt.Hashes, err = tlog.ProveRecord(v.tree.N, v.listReceipt.Index, s.hashes(ctx, v.tree.N))
	return v, err
}

// hashes reads the tiles of the tree of a size. Whatever is made of them must be checked against its root.
func (s *Server) hashes(ctx context.Context, size int64) tlog.HashReader {
	const height = 8
	tiles := map[tlog.Tile][]byte{}
	return tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, err error) {
		for _, index := range indexes {
			tile := tlog.TileForIndex(height, index)
			tile.W = int(min(size>>(height*tile.L)-tile.N<<height, 1<<height))
			if tiles[tile] == nil {
				tiles[tile], err = s.get(ctx, "/api/ledger/tile/"+strings.TrimPrefix(tile.Path(), "tile/8/"))
				if err != nil {
					return nil, err
				}
			}
			hash, err := tlog.HashFromTile(tile, tiles[tile], index)
			if err != nil {
				return nil, err
			}
			hashes = append(hashes, hash)
		}
		return hashes, nil
	})
}

func (s *Server) receipts(ctx context.Context, signatures []receiver.Signature, tree wire.KeptTree) ([]string, error) {
	asked := make([]client.Signature, len(signatures))
	for i, signature := range signatures {
		asked[i] = client.Signature(signature)
	}
	return s.Client.Receipts(ctx, asked, new(uint64(tree.Size)))
}

// witnessed returns the receipt for the earliest checkpoint that holds a signature and that a witness has cosigned, or "".
func (s *Server) witnessed(ctx context.Context, signature receiver.Signature, witness string) (string, error) {
	receipt, err := s.Client.Receipt(ctx, client.Signature(signature), client.ReceiptOptions{Witness: witness})
	if failed, ok := errors.AsType[*client.Error](err); ok && failed.Code == string(acl.NotRecorded) {
		return "", nil
	}
	return receipt, err
}
