package wrap

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/kms/types"
)

// Set is the wrapping keys that --kms-key lists. It is safe for concurrent use.
type Set struct {
	// Observe, if set before first use, hears of each KMS call: Encrypt, Decrypt or DescribeKey.
	// The error is nil or one of this package's kinds.
	Observe func(op string, err error, took time.Duration)

	entries []*entry
	client  *kms.Client
	timeout time.Duration
}

// An entry is one item of the list: a key file or a KMS key.
type entry struct {
	spec string
	file *fileKey
	name kmsName
	// arn is set once, so repointing an alias cannot move a running process to another key.
	arn atomic.Pointer[kmsName]
}

// Open checks the list and reads its key files. It makes no network call, and reads the AWS
// configuration only if the list has a KMS key.
func Open(ctx context.Context, specs []string, log *slog.Logger) (*Set, error) {
	if len(specs) == 0 {
		return nil, failf(ErrConfig, "--kms-key is empty; give a KMS key's ARN, id or alias/NAME, or file:PATH")
	}
	s := &Set{timeout: callTimeout}
	var names []kmsName
	for i, spec := range specs {
		e, err := newEntry(strings.TrimSpace(spec), i+1)
		if err != nil {
			return nil, err
		}
		s.entries = append(s.entries, e)
		if e.file == nil {
			names = append(names, e.name)
		}
	}
	if len(names) > 0 {
		var err error
		s.client, err = newClient(ctx, names, log)
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

func newEntry(spec string, position int) (*entry, error) {
	if path, ok := strings.CutPrefix(spec, filePrefix); ok && path != "" {
		file, err := openKeyFile(path)
		return &entry{spec: spec, file: file}, err
	}
	name, ok := parseKMSName(spec)
	if !ok {
		// The text is not repeated: it may be a key, pasted in place of its path.
		return nil, failf(ErrConfig, "entry %d of --kms-key names no key; give arn:aws:kms:REGION:ACCOUNT:key/ID, a key id, alias/NAME, or file:PATH", position)
	}
	e := &entry{spec: spec, name: name}
	if name.isKeyARN() {
		e.arn.Store(&name)
	}
	return e, nil
}

// First returns the key that wraps a new store. An alias or a bare id costs one DescribeKey.
func (s *Set) First(ctx context.Context) (Wrapper, error) {
	e := s.entries[0]
	if e.file != nil {
		return e.file, nil
	}
	arn, err := s.resolve(ctx, e)
	if err != nil {
		return nil, err
	}
	return &kmsKey{set: s, name: arn.text, target: arn}, nil
}

// Find returns the listed key that a store recorded as name. It calls KMS only to resolve an alias,
// and only if nothing else in the list matches.
//
// Whoever can write the database chooses name, so it only picks from the list. What is sent to KMS
// always comes from the configuration.
func (s *Set) Find(ctx context.Context, name string) (Wrapper, error) {
	wanted, _ := parseKMSName(name)
	for _, e := range s.entries {
		if e.file != nil && e.file.name == name {
			return e.file, nil
		}
		if e.name.means(wanted) {
			return &kmsKey{set: s, name: name, target: e.name}, nil
		}
	}
	var undecided error
	for _, e := range s.entries {
		if e.file != nil || !e.name.isAlias() || !wanted.isKeyARN() {
			continue
		}
		arn, err := s.resolve(ctx, e)
		if err == nil && arn.means(wanted) {
			return &kmsKey{set: s, name: name, target: arn}, nil
		}
		// An alias that does not exist is known not to match. After any other failure, it still may.
		if _, absent := errors.AsType[*types.NotFoundException](err); !absent && undecided == nil {
			undecided = err
		}
	}
	if undecided != nil {
		return nil, undecided
	}
	return nil, s.lacks(name)
}

func (s *Set) lacks(name string) error {
	var listed []string
	for _, e := range s.entries {
		switch arn := e.arn.Load(); {
		case e.file != nil:
			listed = append(listed, fmt.Sprintf("%s, which is %s", e.spec, e.file.name))
		case arn != nil && arn.text != e.spec:
			listed = append(listed, fmt.Sprintf("%s, which is %s", e.spec, arn.text))
		default:
			listed = append(listed, e.spec)
		}
	}
	cure := "add it to --kms-key"
	if IsFile(name) {
		cure = "put the original key file back, or add it to --kms-key as file:PATH"
	}
	return failf(ErrConfig, "the store is wrapped by %q, which --kms-key does not list (it has %s); %s",
		name, strings.Join(listed, "; "), cure)
}

func (s *Set) resolve(ctx context.Context, e *entry) (kmsName, error) {
	if e.arn.Load() == nil {
		arn, err := s.describe(ctx, e.name)
		if err != nil {
			return kmsName{}, err
		}
		e.arn.CompareAndSwap(nil, &arn)
	}
	return *e.arn.Load(), nil
}
