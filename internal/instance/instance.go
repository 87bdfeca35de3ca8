// Package instance puts the parts together: it creates a store, opens one, and serves from it.
//
// Init and Restore each make a store in one transaction. Open unwraps the store key and returns an Instance,
// which is all that a command needs. Start checks that the store was not rolled back, loads it into memory
// and starts a replica's background work. Serve adds the listeners, which answer 503 until that is done.
package instance

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/voidkeys/voidkeys/internal/auth/session"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/delivery/webhook"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ops"
	"github.com/voidkeys/voidkeys/internal/server/metrics"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
	"github.com/voidkeys/voidkeys/internal/store/wrap"
)

// Config says where a store is and what wraps it.
type Config struct {
	DataDir     string
	DatabaseURL string   // empty for SQLite in DataDir
	KMSKeys     []string // empty for the key file in DataDir
	Log         *slog.Logger
	Now         func() time.Time // nil for the real clock
	// SimulatedClock says that Now is not meant to agree with the database's clock.
	SimulatedClock bool

	// PasswordSecret, if set, is the ARN of the Secrets Manager secret with the password for DatabaseURL.
	PasswordSecret string
	// Password, if set, fetches that password from elsewhere.
	Password db.Password

	metrics *metrics.Metrics // set by Serve, if it has a port for them
}

// The files in the data folder.
const (
	databaseFile = "voidkeys.db"
	keyFile      = "wrap.key"
	tokenFile    = "admin.token"
	lockFile     = "create.lock"
)

func (c Config) path(name string) string { return filepath.Join(c.DataDir, name) }

// allDefault reports whether this is the one kind of store that Serve may create.
func (c Config) allDefault() bool { return c.DatabaseURL == "" && len(c.KMSKeys) == 0 }

// Place names the database for a message. It never repeats the URL, which may hold a password.
func (c Config) Place() string {
	if c.DatabaseURL != "" {
		return "the database at --database-url"
	}
	return c.path(databaseFile)
}

// Name says which store this is, beyond doubt and without a password. It is for a store that has been opened:
// in a URL that does not work, part of the password may pass for the host.
func (c Config) Name() string {
	if c.DatabaseURL != "" {
		return db.NamePostgres(c.DatabaseURL)
	}
	path, err := filepath.Abs(c.path(databaseFile))
	if err != nil {
		return c.Place()
	}
	return path
}

// HasDatabaseFile reports whether the data folder holds a SQLite store.
func (c Config) HasDatabaseFile() bool { return exists(c.path(databaseFile)) }

func (c Config) clock() func() time.Time {
	if c.Now == nil {
		return time.Now
	}
	return c.Now
}

func (c Config) openDB(ctx context.Context, create bool) (*db.DB, error) {
	if c.DatabaseURL != "" {
		password, err := c.password(ctx)
		if err != nil {
			return nil, err
		}
		return db.OpenPostgres(ctx, c.DatabaseURL, password, create)
	}
	return db.OpenSQLite(ctx, c.path(databaseFile), create)
}

// Instance is an open store.
type Instance struct {
	Store    *store.Store
	Projects *project.Projects
	Tokens   *token.Tokens
	Sessions *session.Sessions
	Ledger   *ledger.Ledger
	Wrappers *wrap.Set
	// WrappedBy names the wrapping key, as it was when the store was opened.
	WrappedBy string

	metrics  *metrics.Metrics // may be nil
	upgraded bool             // by this process, which has yet to encrypt the older events
}

// Open opens a store that exists. Where there is none, the error is db.ErrEmpty.
func Open(ctx context.Context, c Config) (*Instance, error) {
	d, header, err := c.openStore(ctx)
	if errors.Is(err, db.ErrEmpty) {
		return nil, fmt.Errorf(`%s %w; check --data-dir and --database-url, or create one with "voidkeys init"`, c.Place(), err)
	}
	if err != nil {
		return nil, err
	}
	key, wrappers, err := c.unwrapKey(ctx, header)
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	in := c.assemble(d, key, wrappers, header)
	if err := in.upgradeIfDue(ctx); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return in, nil
}

// openStore opens the database if it holds a store.
func (c Config) openStore(ctx context.Context) (*db.DB, seal.Header, error) {
	d, err := c.openDB(ctx, false)
	if err != nil {
		return nil, seal.Header{}, err
	}
	header, err := db.Get(ctx, d, seal.PeekHeader)
	if err != nil {
		return nil, header, errors.Join(err, d.Close())
	}
	return d, header, nil
}

func (c Config) unwrapKey(ctx context.Context, header seal.Header) (*seal.Key, *wrap.Set, error) {
	specs := c.KMSKeys
	if len(specs) == 0 {
		if !wrap.IsFile(header.WrappedBy) {
			return nil, nil, fmt.Errorf("the store is wrapped by %q, and --kms-key is not set; set it to that key", header.WrappedBy)
		}
		if err := c.settleKeyFile(); err != nil {
			return nil, nil, err
		}
		specs = []string{"file:" + c.path(keyFile)}
	}
	wrappers, err := wrap.Open(ctx, specs, c.Log)
	if err != nil {
		return nil, nil, err
	}
	if c.metrics != nil {
		wrappers.Observe = c.metrics.ObserveKMS
	}
	key, err := seal.Unwrap(ctx, wrappers, header)
	if errors.Is(err, wrap.ErrConfig) {
		return nil, nil, errors.Unwrap(err) // the operator's message, without the one for API callers
	}
	return key, wrappers, err
}

func (c Config) assemble(d *db.DB, key *seal.Key, wrappers *wrap.Set, header seal.Header) *Instance {
	s := store.New(d, key, c.Log, store.Clock{Now: c.clock(), Simulated: c.SimulatedClock}, session.Admit)
	l := ledger.New(s, project.PublishedKeys)
	tokens := token.New(s, webhook.Trace)
	return &Instance{
		Store: s, Projects: project.New(s, wrappers, l), Ledger: l, Tokens: tokens, Sessions: session.New(s, tokens),
		Wrappers: wrappers, WrappedBy: header.WrappedBy, metrics: c.metrics,
	}
}

// Backend returns the store as operations need it, with nothing started: its recorder only reads. It needs none
// of a server's start checks, so it can revoke on a store from which no server would start.
func (in *Instance) Backend() *ops.Backend {
	return &ops.Backend{Store: in.Store, Projects: in.Projects, Tokens: in.Tokens, Sessions: in.Sessions, Ledger: ledger.NewRecorder(in.Ledger)}
}

// Close closes the database, once the changes that were made have their entries in the ledger.
func (in *Instance) Close() error {
	in.catchUpLedger()
	in.finishUpgrade()
	return in.Store.DB().Close()
}

// catchUpWait is how long a process that has done its work waits for the ledger.
const catchUpWait = 3 * time.Second

// catchUpLedger appends the audit entries that are due, and begins a ledger in a store that has none.
// It comes after a command's work, so that no change ever waits for the ledger.
func (in *Instance) catchUpLedger() {
	ctx, cancel := context.WithTimeout(context.Background(), catchUpWait)
	defer cancel()
	// Damage has been logged as it was found.
	if err := in.Ledger.CatchUp(ctx); err != nil && in.Ledger.Damage() == nil {
		in.Store.Log().Warn("the latest audit records may lack entries in the ledger until its next append", "error", err)
	}
}
