package token

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/store/seal"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
	"github.com/voidkeys/voidkeys/internal/wire/times"
)

const (
	// accessLife is the longest that an access token lasts.
	accessLife = 15 * time.Minute

	accessPrefix = "vka_"
	timeSize     = 8
	idEnd        = "\x00"
)

var textEncoding = base64.RawURLEncoding.Strict()

// Access is what an access token holds: the right to act as a token until a time. It is sealed under
// the store key and not stored, so every replica can read it, and it is worth nothing once its token ends.
type Access struct {
	TokenID  string
	Until    time.Time
	Workload string // the subject of the JWT that was exchanged
}

// NewAccess returns the access that a workload gets now.
func (t Token) NewAccess(now time.Time) Access {
	return Access{TokenID: t.ID, Until: times.Earlier(now.Add(accessLife).UTC().Truncate(time.Millisecond), t.ExpiresAt)}
}

// SealAccess makes an access token.
func (ts *Tokens) SealAccess(a Access) secret.Value {
	plain := binary.BigEndian.AppendUint64(nil, uint64(a.Until.UnixMilli()))
	return sealText(ts.access, accessPrefix, append(plain, a.TokenID+idEnd+a.Workload...))
}

// OpenAccess reports false for anything that SealAccess did not make. The access may have ended.
func (ts *Tokens) OpenAccess(presented []byte) (Access, bool) {
	plain, ok := openText(ts.access, accessPrefix, presented)
	if !ok {
		return Access{}, false
	}
	id, workload, _ := strings.Cut(string(plain[timeSize:]), idEnd)
	return Access{TokenID: id, Workload: workload, Until: time.UnixMilli(int64(binary.BigEndian.Uint64(plain))).UTC()}, true
}

// sealText returns a secret that a header or a URL can carry. Its prefix says what it is, and is sealed with it.
func sealText(box seal.Box, prefix string, plain []byte) secret.Value {
	return secret.Text(prefix + textEncoding.EncodeToString(box.Seal(secret.New(plain), prefix)))
}

func openText(box seal.Box, prefix string, presented []byte) (plain []byte, ok bool) {
	encoded, found := bytes.CutPrefix(presented, []byte(prefix))
	if !found {
		return nil, false
	}
	sealed, err := textEncoding.AppendDecode(nil, encoded)
	opened, ok := box.Open(sealed, prefix)
	return opened.Reveal(), ok && err == nil
}
