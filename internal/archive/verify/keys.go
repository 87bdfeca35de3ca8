package verify

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/voidkeys/voidkeys/internal/store/backup"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/textfile"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// maxListReply is more than the receiver library takes, so that it is the one to refuse a longer reply.
const maxListReply = 8 << 20

// Keys is a key list, read as adoption reads one. The receiver library knows only the spelling that voidkeys
// publishes, and skips an entry in any other, so the list is respelt for it.
type Keys struct {
	set     receiver.Keys
	refusal atomic.Pointer[error] // why the list could not be respelt
	url     string                // empty if the list is a saved one

	// Who vouches for the list. At most one of these is set.
	readAt     time.Time // its server, which was asked no earlier than this
	recordedAt time.Time // the ledger's key, which signed an entry of this time
	name       string    // only whoever gave this file

	once    sync.Once
	text    []byte
	list    wire.KeyList
	listErr error
}

// SavedKeys reads a saved key list.
func SavedKeys(saved File) (k *Keys, err error) {
	k = &Keys{name: saved.Name}
	k.text, err = textfile.Decode(saved.Content)
	if err == nil {
		k.set, err = receiver.ParseKeyList(k.respell(k.text))
	}
	return k, withName(saved.Name, err)
}

// PublishedKeys fetches nothing until a claim is checked, so its error is one of the URL.
func PublishedKeys(url string) (k *Keys, err error) {
	k = &Keys{url: url, readAt: time.Now()}
	k.set, err = receiver.NewKeySet(url, receiver.KeySetOptions{Transport: respelling{k}})
	return k, err
}

// revokedKey returns the zero key unless the list revokes this one.
func (k *Keys) revokedKey(ctx context.Context, id string) (wire.Key, error) {
	revoked, err := k.revoked(ctx)
	if i := slices.IndexFunc(revoked, func(key wire.Key) bool { return key.ID == id }); i >= 0 {
		return revoked[i], err
	}
	return wire.Key{}, err
}

// revoked returns the revoked keys as they were when it was first called.
func (k *Keys) revoked(ctx context.Context) ([]wire.Key, error) {
	k.once.Do(func() {
		if k.url != "" {
			k.text, k.listErr = backup.ReadKeyList(ctx, k.url)
		}
		if k.listErr == nil {
			k.list, k.listErr = wire.ParseKeyList(k.text)
		}
	})
	return k.list.Revoked, k.listErr
}

// respell returns a list in the published spelling. One that adoption would refuse is returned as it is,
// since the library may still find the key in it.
func (k *Keys) respell(text []byte) []byte {
	list, err := wire.ParseKeyList(text)
	if err != nil {
		k.refusal.Store(&err)
		return text
	}
	return list.JSON()
}

// respelling respells a list that is fetched. A receipt, which is asked for as text, passes as it is.
type respelling struct{ keys *Keys }

func (r respelling) RoundTrip(req *http.Request) (*http.Response, error) {
	reply, err := http.DefaultTransport.RoundTrip(req)
	if err != nil || reply.StatusCode != http.StatusOK || req.Header.Get("Accept") != "application/json" {
		return reply, err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(io.LimitReader(reply.Body, maxListReply))
	if err != nil {
		return nil, err
	}
	respelt := *reply
	respelt.Body, respelt.ContentLength = io.NopCloser(bytes.NewReader(r.keys.respell(text))), -1
	return &respelt, nil
}

// explain adds to the error for an unknown key what is wrong with the list, which may be why.
func (k *Keys) explain(err error) error {
	if refusal := k.refusal.Load(); refusal != nil && hasCode(err, receiver.CodeUnknownKey) {
		return fmt.Errorf("%w\n--keys has an entry that cannot be read: %w", err, *refusal)
	}
	return err
}
