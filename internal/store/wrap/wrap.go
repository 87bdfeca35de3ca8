// Package wrap encrypts small secrets under a key that the store does not hold: an AWS KMS key,
// or an AES-256-GCM key in a file.
//
// Every blob is bound to a Context, which KMS receives as this encryption context:
//
//	voidkeys:purpose  signing-key or store-key
//	voidkeys:version  1
//	voidkeys:project  the project, for a signing key
//	voidkeys:key-id   the key's id, for a signing key
//
// Key policies and CloudTrail queries are written against these names, and a blob opens only under
// the context that made it, so they never change.
package wrap

import (
	"context"
	"errors"
	"fmt"

	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// Every error of Open, a Set or a Wrapper is exactly one of these, by errors.Is.
var (
	// ErrUnavailable means that KMS gave no verdict: it is unreachable, slow or throttling, or
	// there are no usable credentials. What is already unwrapped may stay in use.
	ErrUnavailable = errors.New("KMS is unavailable")
	// ErrRefused means that KMS said no: the key is disabled or gone, or access is denied.
	ErrRefused = errors.New("KMS refused")
	// ErrBadBlob means that the blob is damaged, or was made under another key or context.
	ErrBadBlob = errors.New("the wrapped secret does not open")
	// ErrConfig means that waiting will not help: the operator must change the configuration.
	ErrConfig = errors.New("the wrapping key is misconfigured")
)

// A Wrapper is one wrapping key. It is safe for concurrent use, and no call blocks for more than a
// few seconds.
type Wrapper interface {
	// Name is what the store records: the key's ARN, or "file:" and a fingerprint. It is no secret.
	Name() string
	// Wrap encrypts a secret of 1 to 4,096 bytes.
	Wrap(ctx context.Context, plain secret.Value, c Context) ([]byte, error)
	// Unwrap opens only what this key wrapped under an equal Context. It caches nothing.
	Unwrap(ctx context.Context, blob []byte, c Context) (secret.Value, error)
}

// Context says what a secret is for, so that its blob is useless in any other row.
type Context struct{ Purpose, Project, KeyID string }

// SigningKey is the context of a signing key's seed.
func SigningKey(project, keyID string) Context {
	return Context{Purpose: "signing-key", Project: project, KeyID: keyID}
}

// StoreKey is the context of the key that authenticates the store's rows.
func StoreKey() Context { return Context{Purpose: "store-key"} }

func (c Context) pairs() map[string]string {
	pairs := map[string]string{"voidkeys:purpose": c.Purpose, "voidkeys:version": "1"}
	if c.Project != "" {
		pairs["voidkeys:project"] = c.Project
	}
	if c.KeyID != "" {
		pairs["voidkeys:key-id"] = c.KeyID
	}
	return pairs
}

func (c Context) String() string {
	if c.KeyID == "" {
		return "the store key"
	}
	return "signing key " + c.KeyID
}

// A fault is an error of one kind whose text is written for the operator.
type fault struct {
	kind error
	error
}

func (f fault) Unwrap() []error { return []error{f.kind, f.error} }

func failf(kind error, format string, args ...any) error {
	return fault{kind, fmt.Errorf(format, args...)}
}

func badBlob(c Context, name string) error {
	return failf(ErrBadBlob, "%s does not open under %s: its row was altered or holds another row's secret; restore it from a backup", c, name)
}
