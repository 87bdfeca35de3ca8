package mirror

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// settleTime is how long a key list may take to follow the part that has its change.
const settleTime = time.Second

// Inspection is how a mirror compares with its store.
type Inspection struct {
	Size   int64   // the entries in its checkpoint
	Saved  Reach   // zero if it has no saved store
	Behind int64   // the audit records that its saved store has yet to get
	Damage []error // a *BadFile for each file that is lost or altered, and an error for each row that was not saved
}

// Inspect reads every file that a restore would, and writes nothing. It fails for a place that is empty, unreadable,
// another store's, or newer than the store.
func (p Place) Inspect(ctx context.Context, s *store.Store, l *ledger.Ledger) (in Inspection, err error) {
	st, err := p.state(ctx)
	if err != nil {
		return in, err
	}
	v := vault{p, s.Key()}
	saved, err := v.end(ctx)
	if err != nil {
		return in, err
	}
	tree, err := st.tree(ctx, l)
	labelled := st.labelled(s.Key())
	switch {
	case errors.Is(err, ledger.ErrUnsigned) && (labelled || saved.Number > 0), err == nil && st.badPQSignature(s.Key()):
		in.Damage = append(in.Damage, badFile(ledger.CheckpointFile, st.checkpoint))
	case st.checkpoint.version == "":
		return in, ErrEmpty
	case err != nil:
		return in, err
	}
	if err := saved.compare(ctx, s); err != nil {
		return in, err
	}
	if !labelled {
		in.Damage = append(in.Damage, badFile(ledger.LabelFile, st.labelFile))
	}
	if saved.exists() && !saved.headGood {
		in.Damage = append(in.Damage, badFile(headFile, saved.head))
	}
	if err := lacking(saved.Lacks); err != nil {
		in.Damage = append(in.Damage, err)
	}
	last, err := store.Get(ctx, s, store.LastAuditSeq)
	if err != nil {
		return in, err
	}
	in.Size, in.Saved, in.Behind = tree.N, saved.Reach, max(last-saved.Reach.AuditSeq, 0)

	err = p.checkTree(ctx, l, tree, func(want ledger.File, is stored) error {
		in.Damage = append(in.Damage, badFile(want.Path, is))
		return nil
	})
	if err != nil {
		return in, err
	}
	badSaved, err := v.checkSaved(ctx, saved)
	if err != nil {
		return in, err
	}
	badLists, err := p.checkLists(ctx, s, saved.Reach.Serial)
	if len(badLists) > 0 && wait.For(ctx, settleTime) {
		badLists, err = p.checkLists(ctx, s, saved.Reach.Serial)
	}
	in.Damage = slices.Concat(in.Damage, badSaved, badLists)
	return in, err
}

// checkLists returns an error for each key list that is not the store's. That of a project which changed after a serial
// may be absent, or any list.
func (p Place) checkLists(ctx context.Context, s *store.Store, serial int64) (bad []error, err error) {
	lists, err := storedLists(ctx, s)
	if err != nil {
		return nil, err
	}
	projects := slices.Sorted(maps.Keys(lists))
	files, failures := make([]stored, len(projects)), make([]error, len(projects))
	eachOf(projects, func(i int) { files[i], failures[i] = p.read(ctx, listPath(projects[i])) })
	changed, err := store.Get(ctx, s, func(tx *store.Tx) (map[string]int64, error) { return store.ChangedSince(tx, serial) })
	if err := errors.Join(append(failures, err)...); err != nil {
		return nil, err
	}
	for i, project := range projects {
		_, junk := wire.ParseKeyList(files[i].data)
		onItsWay := changed[project] > 0 && (junk == nil || files[i].version == "")
		if !onItsWay && !bytes.Equal(files[i].data, lists[project].JSON()) {
			bad = append(bad, badFile(listPath(project), files[i]))
		}
	}
	return bad, nil
}
