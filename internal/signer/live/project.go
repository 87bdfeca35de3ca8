package live

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store"
)

// The longest that receivers, and caches between them and us, are told to keep a list.
const (
	longestMaxAge = time.Hour
	sharedMaxAge  = time.Minute
)

// Project is one verified version of a project.
type Project struct {
	*project.Project
	*store.Entry[project.Project]

	published atomic.Pointer[Published]
}

// Document is a reply, built once.
type Document struct {
	Body []byte
	ETag string // strong, quoted, and equal on all replicas
}

// Published is a project's open replies, for a span in which the active key does not change.
type Published struct {
	Keys, JWKS   Document
	CacheControl string

	from, until time.Time
}

// Published returns the replies that hold at now. They are built when first asked for, and again
// when a key's window opens or closes.
func (p *Project) Published(now time.Time) *Published {
	if built := p.published.Load(); built != nil && !now.Before(built.from) && now.Before(built.until) {
		return built
	}
	list := p.KeyList(now)
	maxAge := min(time.Duration(p.Ring.Policy.KeysMaxAge), longestMaxAge)
	built := &Published{
		Keys: document(list.JSON()), JWKS: document(list.JWKS()),
		CacheControl: fmt.Sprintf("public, max-age=%d, s-maxage=%d", maxAge/time.Second, min(maxAge, sharedMaxAge)/time.Second),
	}
	built.from, built.until = p.Ring.Steady(now)
	p.published.Store(built)
	return built
}

func document(body []byte) Document {
	sum := sha256.Sum256(body)
	return Document{Body: body, ETag: `"` + base64.RawURLEncoding.EncodeToString(sum[:18]) + `"`}
}
