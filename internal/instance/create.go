package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
	"github.com/voidkeys/voidkeys/internal/store/wrap"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// InitOptions describes a new store.
type InitOptions struct {
	Policy      keyring.PolicyChange // of the default project
	Adopt       *project.Adoption    // its keys; nil to start with a new one
	AdminToken  secret.Value         // empty to have one made
	LedgerName  string               // likewise
	AdoptLedger *ledger.Adoption     // nil to start with an empty one
	Mirror      *mirror.Place        // if set, it must hold no other history
	Until       time.Time            // if set, no store is created from then on

	saveToken bool // keep a token that was made in the data folder
}

// InitResult is what Init did. Unless Created is set, it found a store and changed nothing.
type InitResult struct {
	NewStore
	Project project.Project

	AdoptedLedger *ledger.Info // nil unless one was
	Unprovable    []project.Unprovable
}

// NewStore is a store that was made, if Created is set.
type NewStore struct {
	Created    bool
	WrappedBy  string
	AdminToken secret.Value // empty unless one was made
}

// contents is what a new store begins with, beside its store key.
type contents struct {
	adminToken secret.Value // empty to have one made
	saveToken  bool

	prepare func(wrap.Wrapper, time.Time) error  // the slow work, before there is a database
	fill    func(*Instance, *store.Change) error // adds projects and a ledger
}

var errExists = errors.New("the store exists")

// Init creates a store with the default project, its first key and an admin token. It is safe to
// repeat, to race and to kill: the store appears in one transaction, or not at all.
func Init(ctx context.Context, c Config, opts InitOptions) (InitResult, error) {
	exists, err := c.hasStore(ctx)
	if err != nil {
		return InitResult{}, err
	}
	if exists {
		return InitResult{}, c.checkSameHistory(ctx, opts.Mirror)
	}
	if err := c.checkFirstHistory(ctx, opts); err != nil {
		return InitResult{}, err
	}
	spec := project.Spec{Name: project.Default, Policy: opts.Policy, Adopt: opts.Adopt}
	if err := spec.Check(c.clock()()); err != nil {
		return InitResult{}, err
	}
	if err := opts.checkLedger(); err != nil {
		return InitResult{}, err
	}
	if opts.AdoptLedger != nil {
		var cancel context.CancelFunc
		ctx, cancel = db.WithLongTimeout(ctx)
		defer cancel()
	}
	var result InitResult
	var draft project.Draft
	made, err := c.create(ctx, contents{
		adminToken: opts.AdminToken, saveToken: opts.saveToken,
		prepare: func(wrapper wrap.Wrapper, now time.Time) (err error) {
			draft, err = project.Prepare(ctx, wrapper, spec, now)
			return err
		},
		fill: func(in *Instance, change *store.Change) (err error) {
			result.Project, err = in.Projects.Insert(change, draft)
			if err != nil {
				return err
			}
			return beginLedger(change, opts, &result)
		},
	})
	if !made.Created {
		return InitResult{}, err
	}
	result.NewStore = made
	return result, err
}

func (c Config) hasStore(ctx context.Context) (bool, error) {
	d, _, err := c.openStore(ctx)
	if errors.Is(err, db.ErrEmpty) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, d.Close()
}

// create makes a store in one transaction, unless there is one.
func (c Config) create(ctx context.Context, with contents) (NewStore, error) {
	if !with.adminToken.Empty() {
		if err := token.CheckSecret(with.adminToken); err != nil {
			return NewStore{}, err
		}
	}
	unlock, err := c.lockFolder(ctx)
	if err != nil {
		return NewStore{}, err
	}
	defer unlock()
	if exists, err := c.hasStore(ctx); exists || err != nil {
		return NewStore{}, err
	}
	made, err := c.createLocked(ctx, with)
	if errors.Is(err, errExists) {
		return NewStore{}, nil
	}
	return made, err
}

func (c Config) createLocked(ctx context.Context, with contents) (NewStore, error) {
	specs, err := c.newWrappers()
	if err != nil {
		return NewStore{}, err
	}
	wrappers, err := wrap.Open(ctx, specs, c.Log)
	if err != nil {
		return NewStore{}, err
	}
	wrapper, err := wrappers.First(ctx)
	if err != nil {
		return NewStore{}, err
	}
	key, now := seal.NewKey(), c.clock()()
	header, err := key.Wrap(ctx, wrapper, now)
	if err != nil {
		return NewStore{}, err
	}
	if err := key.Recheck(ctx, wrappers, header); err != nil { // a store that cannot be opened must not appear
		return NewStore{}, err
	}
	if err := with.prepare(wrapper, now); err != nil {
		return NewStore{}, err
	}
	result := NewStore{Created: true, WrappedBy: header.WrappedBy}
	admin := with.adminToken
	if admin.Empty() {
		admin = token.NewSecret()
		result.AdminToken = admin
	}
	if with.saveToken {
		if err := c.saveToken(result.AdminToken); err != nil {
			return NewStore{}, err
		}
	}
	d, err := c.openDB(ctx, true)
	if err != nil {
		return NewStore{}, err
	}
	in := c.assemble(d, key, wrappers, header)
	defer func() { _ = d.Close() }()
	// The commit point. Before it nothing was published, and the next start begins again.
	err = in.Store.Change(ctx, acl.Operator, func(change *store.Change) error {
		if err := c.requireEmpty(change); err != nil {
			return err
		}
		change.Record(acl.AllProjects, "store.created", "store", store.Detail{"wrappedBy": header.WrappedBy})
		if err := seal.SaveHeader(change.Tx, header); err != nil {
			return err
		}
		if err := with.fill(in, change); err != nil {
			return err
		}
		return in.Tokens.InsertFirst(change, admin)
	})
	if err != nil {
		return NewStore{}, err
	}
	in.catchUpLedger()
	if c.allDefault() {
		err = c.settleKeyFile()
	}
	return result, err
}

// requireEmpty stops a creation that lost a race, or that would bury what is left of a store.
func (c Config) requireEmpty(change *store.Change) error {
	switch _, err := seal.PeekHeader(change.Tx.Tx); {
	case err == nil:
		return errExists
	case !errors.Is(err, db.ErrEmpty):
		return err
	case change.Serial != 1:
		return fmt.Errorf("%s held a store, and has lost the row with its store key; restore a backup into an empty database", c.Place())
	}
	return nil
}

// checkLedger refuses what it can before a store is made.
func (opts InitOptions) checkLedger() error {
	if opts.AdoptLedger != nil {
		return cmp.Or(ledger.CheckName(opts.LedgerName), opts.AdoptLedger.Check())
	}
	return cmp.Or(ledger.CheckName(opts.LedgerName), opts.Adopt.CheckWithoutLedger())
}

// beginLedger gives a new store its ledger, which is empty unless one is adopted. The store has its project already.
func beginLedger(change *store.Change, opts InitOptions, result *InitResult) error {
	if opts.AdoptLedger == nil {
		return ledger.Create(change.Tx, opts.LedgerName)
	}
	adopted, err := ledger.Adopt(change.Tx, opts.LedgerName, opts.AdoptLedger)
	if err != nil {
		return err
	}
	result.AdoptedLedger = &adopted
	change.Record(acl.AllProjects, "ledger.adopted", "ledger", store.Detail{"ledgerName": adopted.Name, "ledgerSize": strconv.FormatInt(adopted.Size, 10)})
	result.Unprovable, err = project.FindUnprovable(change.Tx)
	if len(result.Unprovable) > 0 && !opts.Adopt.AcceptLedgerLoss {
		return fmt.Errorf("%s; use a later mirror or checkpoint, or add --accept-ledger-loss", result.Unprovable[0])
	}
	return err
}
