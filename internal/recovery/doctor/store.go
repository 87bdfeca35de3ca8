package doctor

import (
	"context"
	"fmt"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/session"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/recovery/rollback"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
	"github.com/voidkeys/voidkeys/internal/store/wrap"
)

// wrappingKey unwraps each key that signs or will. The store key was unwrapped to open the store.
func (e exam) wrappingKey(ctx context.Context) (findings []Finding) {
	header, err := store.Get(ctx, e.Store, seal.ReadHeader)
	if err != nil {
		return unfinished(err)
	}
	wrapper, err := e.Wrappers.Find(ctx, header.WrappedBy)
	if err != nil {
		return faults("", err)
	}
	projects, err := e.soundProjects(ctx)
	if err != nil {
		return unfinished(err)
	}
	for _, p := range projects {
		for _, key := range p.Ring.Keys {
			if len(key.Wrapped) == 0 || key.ValidUntil.Before(e.Store.Now()) {
				continue
			}
			private, err := project.Unwrap(ctx, wrapper, p.Name(), key)
			clear(private)
			if err != nil {
				findings = append(findings, failed("check the wrapping key and its policy", "key %s of project %s does not unwrap: %v", key.ID, p.Name(), err)...)
			}
		}
	}
	switch {
	case len(findings) > 0:
		return findings
	case wrap.IsFile(header.WrappedBy):
		return passed("the key file opens the store and its signing keys; a restore needs a copy of it")
	}
	return passed("%s opens the store and its signing keys", header.WrappedBy)
}

// soundProjects leaves out the damaged ones, which the check of the rows names.
func (e exam) soundProjects(ctx context.Context) ([]*project.Project, error) {
	rows, err := store.Get(ctx, e.Store, project.All)
	return seal.Good(rows), err
}

func (e exam) clock(ctx context.Context) []Finding {
	const cure = "set whichever clock is wrong"
	off, err := e.Store.ClockError(ctx)
	if err != nil {
		return unfinished(err)
	}
	if off != 0 {
		return failed(cure, "this host's clock is %s from the database's", off.Abs().Round(time.Second))
	}
	// SQLite has no clock of its own, but its changes have times.
	projects, err := e.soundProjects(ctx)
	if err != nil {
		return unfinished(err)
	}
	now := e.Store.Now()
	for _, p := range projects {
		if p.Ring.Ahead(now) {
			return failed(cure, "it is %s here, and project %s was changed later than that", stamp(now), p.Name())
		}
	}
	return passed("%s agrees with the store", stamp(now))
}

func (e exam) room(ctx context.Context) []Finding {
	const cure = "enlarge its volume, raise --max-store-size or shorten --retention"
	space, err := e.Store.DB().Space(ctx)
	if err != nil {
		return unfinished(err)
	}
	room, known := store.RoomIn(space, e.MaxStoreSize)
	switch {
	case !known:
		return warned("give --max-store-size, as to the servers", "the store takes %s, and PostgreSQL does not tell how much is free", mebibytes(space.Used))
	case room <= 0:
		return failed(cure, "the store is full at %s, so it takes no events and records no signatures", mebibytes(space.Used))
	case room < space.Used/4:
		return warned(cure, "the store takes %s, and has room for only %s more", mebibytes(space.Used), mebibytes(room))
	}
	return passed("the store takes %s, and has room for %s more", mebibytes(space.Used), mebibytes(room))
}

func mebibytes(n int64) string { return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20)) }

// DamagedRows returns an error for each project that fails authentication, and for the first bad rows of every other table.
func DamagedRows(ctx context.Context, s *store.Store) (found []error) {
	ctx, cancel := db.WithLongTimeout(ctx)
	defer cancel()
	for _, check := range []func(*store.Tx) ([]error, error){
		project.Damage, token.Damage, session.Damage, queue.Damage, ledger.CosignatureDamage, ledger.KeyListDamage, store.SuspensionDamage, store.AuditDamage,
	} {
		more, err := store.Get(ctx, s, check)
		found = append(found, more...)
		if err != nil {
			found = append(found, err)
		}
	}
	return found
}

func (e exam) rows(ctx context.Context) []Finding {
	findings := faults("check the database, and try again", DamagedRows(ctx, e.Store)...)
	missing, err := store.Get(ctx, e.Store, token.Missing)
	if err != nil {
		return append(findings, unfinished(err)...)
	}
	// Such a token works for nobody, and stays missing in every later backup, so it is no failure.
	for _, id := range missing {
		findings = append(findings, warned("find out who did that, and give its owner a new one", "the row of token %s was deleted outside voidkeys", id)...)
	}
	if len(findings) > 0 {
		return findings
	}
	return passed("every row is authentic")
}

func (e exam) ledger(ctx context.Context) []Finding {
	verified, err := e.Ledger.Verify(ctx, acl.Operator, func(_, _ int64) {})
	if acl.CodeOf(err) == acl.IntegrityFailure {
		return failed(`run "voidkeys ledger repair"`, "%v", err)
	}
	if err != nil {
		return unfinished(err)
	}
	unprovable, err := store.Get(ctx, e.Store, project.FindUnprovable)
	if err != nil {
		return unfinished(err)
	}
	findings := passed("%s is intact, with %d entries", verified.Name, verified.Size)
	for _, u := range unprovable {
		findings = append(findings, warned("", "%s", u)...)
	}
	return findings
}

func (e exam) rollback(ctx context.Context) []Finding {
	if _, err := rollback.Check(ctx, e.Store, e.Ledger); err != nil {
		return unfinished(err)
	}
	chain, err := e.Store.VerifyAudit(ctx, acl.Operator)
	if err != nil {
		return unfinished(err)
	}
	return passed("keys and tokens are as the %d audit records say", chain.Records)
}

func (e exam) suspension(ctx context.Context) []Finding {
	suspension, err := store.Get(ctx, e.Store, store.ReadSuspension)
	if err != nil {
		return unfinished(err)
	}
	if suspension.Active() {
		return failed(`run "voidkeys resume"`, "tokens are suspended and endpoints held since %s (%s)", stamp(suspension.Since), suspension.Reason)
	}
	return passed("nothing is suspended")
}

func (e exam) rotation(ctx context.Context) (findings []Finding) {
	projects, err := e.soundProjects(ctx)
	if err != nil {
		return unfinished(err)
	}
	now := e.Store.Now()
	var first *project.Project
	for _, p := range projects {
		if p.Ring.Overdue(now) {
			findings = append(findings, failed(`run "voidkeys rotate --if-due" daily, or a server`, "the key of project %s is at or near its end, and has no successor", p.Name())...)
		}
		if first == nil || p.Ring.NextRotation(now).Before(first.Ring.NextRotation(now)) {
			first = p
		}
	}
	switch {
	case len(findings) > 0:
		return findings
	case first == nil:
		return warned("see to the damaged rows first", "no project can be read")
	}
	return passed("the next is at %s, in project %s", stamp(first.Ring.NextRotation(now)), first.Name())
}
