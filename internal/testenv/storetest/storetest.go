// Package storetest gives a test a real store in its own process, on each database in turn, with a
// clock that it can move. The package's TestMain must call pgtest.Main.
package storetest

import (
	"bytes"
	"crypto/rand"
	"log/slog"
	"math"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

const (
	sqlite   = "sqlite"
	postgres = "postgres"
)

// Databases runs a parallel subtest for each database, with the configuration of an empty one.
func Databases(t *testing.T, test func(*testing.T, instance.Config)) {
	t.Helper()
	eachDatabase(t, []string{sqlite, postgres}, func(t *testing.T, c instance.Config, database string) {
		if database == postgres {
			c.DatabaseURL = pgtest.URL(t)
		}
		test(t, c)
	})
}

// Each is Databases with a new store. With -short it takes only PostgreSQL, on which the race detector
// sees more, since writers do not take turns.
func Each(t *testing.T, test func(*testing.T, *Fixture)) {
	t.Helper()
	databases := []string{sqlite, postgres}
	if testing.Short() {
		databases = []string{postgres}
	}
	eachDatabase(t, databases, func(t *testing.T, c instance.Config, database string) {
		test(t, New(t, migrated(t, c, database)))
	})
}

func eachDatabase(t *testing.T, databases []string, test func(t *testing.T, c instance.Config, database string)) {
	t.Helper()
	t.Parallel()
	for _, database := range databases {
		t.Run(database, func(t *testing.T) {
			t.Parallel()
			test(t, instance.Config{DataDir: filepath.Join(t.TempDir(), "data"), Log: slog.New(slog.DiscardHandler)}, database)
		})
	}
}

// Fixture is a store, opened as a command would open it.
type Fixture struct {
	*instance.Instance
	Config     instance.Config
	AdminToken secret.Value

	t      testing.TB
	ahead  atomic.Int64
	frozen atomic.Pointer[time.Time]
	log    lockedBuffer
}

// New creates a store in an empty database.
func New(t testing.TB, c instance.Config) *Fixture {
	t.Helper()
	s := &Fixture{t: t}
	c.Now, c.SimulatedClock = s.Now, true
	c.Log = slog.New(slog.NewJSONHandler(&s.log, nil))
	made, err := instance.Init(t.Context(), c, instance.InitOptions{})
	if err != nil {
		t.Fatal(err)
	}
	s.Config, s.AdminToken = c, made.AdminToken
	s.Instance = s.Open()
	s.Advance(time.Second) // so that an immediate rotation need not wait out the first key's first second
	return s
}

// Now reads the store's clock, which runs like the real one.
func (s *Fixture) Now() time.Time {
	now := time.Now()
	if frozen := s.frozen.Load(); frozen != nil {
		now = *frozen
	}
	return now.Add(time.Duration(s.ahead.Load()))
}

// Freeze stops the clock, but for Advance. It stops at the next whole second, so that every run meets the
// seconds' boundaries at the same steps.
func (s *Fixture) Freeze() {
	now := time.Now()
	s.frozen.Store(new(now.Add(time.Second - time.Duration(now.Nanosecond()))))
}

// Advance moves the clock.
func (s *Fixture) Advance(d time.Duration) { s.ahead.Add(int64(d)) }

// Open opens the store once more, as another process would.
func (s *Fixture) Open() *instance.Instance {
	s.t.Helper()
	in, err := instance.Open(s.t.Context(), s.Config)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = in.Close() })
	return in
}

// Replica starts a replica that does not rotate by itself.
func (s *Fixture) Replica() api.Backend {
	s.t.Helper()
	opts := instance.DefaultRunOptions()
	opts.AutoRotate = false
	return s.Run(opts)
}

// Run starts a replica.
func (s *Fixture) Run(opts instance.RunOptions) api.Backend {
	s.t.Helper()
	backend, stop, err := s.Open().Start(s.t.Context(), opts)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(stop)
	return backend
}

// Token makes a token, and returns whom it stands for and its secret.
func (s *Fixture) Token(maker acl.Caller, project string, scopes ...acl.Scope) (acl.Caller, []byte) {
	s.t.Helper()
	made, presented, err := s.Tokens.Create(s.t.Context(), maker, token.Spec{Name: "test", Project: project, Scopes: scopes}, project)
	if err != nil {
		s.t.Fatal(err)
	}
	caller, err := made.Caller(s.Now())
	if err != nil {
		s.t.Fatal(err)
	}
	return caller, presented.Reveal()
}

// SQL changes the database behind the back of voidkeys, all statements at once.
func (s *Fixture) SQL(statements ...string) {
	s.t.Helper()
	err := s.Store.DB().Write(s.t.Context(), func(tx *db.Tx) error {
		for _, statement := range statements {
			if _, err := tx.Exec(statement); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		s.t.Fatal(err)
	}
}

// Keep copies tables aside, and returns a function that puts the copies back.
func (s *Fixture) Keep(tables ...string) (putBack func()) {
	s.t.Helper()
	var back []string
	for _, table := range tables {
		kept := "kept_" + strings.ToLower(rand.Text())
		s.SQL("CREATE TABLE " + kept + " AS SELECT * FROM " + table)
		back = append(back, "DELETE FROM "+table, "INSERT INTO "+table+" SELECT * FROM "+kept)
	}
	return func() { s.SQL(back...) }
}

// Log returns the JSON lines that the store and its replicas have logged.
func (s *Fixture) Log() string {
	s.log.mu.Lock()
	defer s.log.mu.Unlock()
	return s.log.buf.String()
}

type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

// Unchecked is a request to record made-up signatures, which no change to the store makes stale.
func Unchecked(signatures []ledger.Signature) ledger.Request {
	return ledger.Request{Signatures: signatures, Checked: math.MaxInt64}
}

// Refused fails the test unless err is a refusal with the code, whose text has each phrase.
func Refused(t testing.TB, err error, code acl.Code, phrases ...string) {
	t.Helper()
	if acl.CodeOf(err) != code {
		t.Fatalf("got %q (%v), want %s", acl.CodeOf(err), err, code)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Fatalf("%q does not say %q", err, phrase)
		}
	}
}

// Must returns a result, and panics on an error.
func Must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}
