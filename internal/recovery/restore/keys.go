package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
)

// recordedSource names a list that the mirror's ledger vouches for.
const recordedSource = "the mirror's key list"

// restoreKeys applies the mirror's key lists and the operator's.
func (r *run) restoreKeys(ctx context.Context) error {
	lists, err := r.mirroredLists(ctx)
	if err != nil {
		return err
	}
	rowsBefore := int64(math.MaxInt64)
	if ahead := r.Ledger.Ahead; ahead != nil {
		rowsBefore = ahead.FirstIndex
	}
	var damage []error
	r.Projects, damage, err = r.Keys.CatchUp(ctx, r.change, append(lists, r.Lists...), rowsBefore)
	if err != nil {
		return err
	}
	if len(damage) > 0 && !r.AcceptLoss {
		return fmt.Errorf("a project was already damaged when the backup was made (%w); use an earlier one, give its mirror as --ledger, "+
			"or add --accept-loss to restore the others", damage[0])
	}
	if lacking := r.unlisted(); len(lacking) > 0 && !r.AcceptLoss {
		return fmt.Errorf("no key list was given for %s, which may have made or revoked a key since the backup; "+
			"add --keys with the latest public list of each, or --accept-loss", strings.Join(lacking, ", "))
	}
	r.Unprovable, err = project.FindUnprovable(r.change.Tx)
	if len(r.Unprovable) > 0 && !r.AcceptLedgerLoss {
		return fmt.Errorf("%s; use a later backup, give a mirror as --ledger, or add --accept-ledger-loss", r.Unprovable[0])
	}
	return err
}

// vouched reports whether the mirror or the operator says that the rows have the latest keys.
func (r *run) vouched() bool {
	return !r.behind() && (r.Current || r.rows.Saved != nil && r.rows.Flaw == nil || r.Mirror != nil && r.Ledger.Damage == nil)
}

// unlisted returns the projects whose latest keys nothing tells.
func (r *run) unlisted() (names []string) {
	for _, p := range r.Projects {
		if len(p.Lists) == 0 && !r.vouched() {
			names = append(names, p.Project.Name())
		}
	}
	return names
}

// listsAdded reports whether a list knew of something that the rows did not.
func (r *run) listsAdded() bool {
	return slices.ContainsFunc(r.Projects, func(p project.Restored) bool { return p.Added > 0 })
}

// mirroredLists returns those of the mirror's lists that count. A list that the ledger names is authentic, and counts if
// the rows are behind. Nothing vouches for the one that is published under the project's name. That counts if the mirror
// has no other kind that is as new as the rows. Otherwise it can only revoke, since whoever can write the mirror could add a key.
func (r *run) mirroredLists(ctx context.Context) (lists []project.Published, err error) {
	if r.Mirror == nil {
		return nil, nil
	}
	recorded, failure := r.recordedLists(ctx)
	if failure != nil {
		r.Report.Warn("The key lists that the mirror's ledger names cannot be read: %v.", failure)
	}
	rows, err := project.All(r.change.Tx)
	if err != nil {
		return nil, err
	}
	rings := map[string]keyring.Ring{}
	for _, name := range slices.Concat(r.Ledger.Projects, slices.Collect(maps.Keys(recorded))) {
		if r.behind() && project.CheckName(name) == nil {
			rings[name] = keyring.Ring{}
		}
	}
	for _, row := range rows {
		rings[row.Value.Name()] = row.Value.Ring
	}
	for _, name := range slices.Sorted(maps.Keys(rings)) {
		named, isNamed := recorded[name]
		if isNamed {
			lists = append(lists, named)
		}
		published := r.publishedList(ctx, name, rings[name])
		useless := !isNamed || rings[name].Outdates(named.Keys())
		onlyKind := useless && failure == nil && !r.rows.Taken && r.behind()
		if published != nil && !onlyKind {
			published = r.revocationsIn(*published, slices.Concat(rings[name].Keys, named.Keys().Keys))
		}
		if published != nil {
			lists = append(lists, *published)
		}
	}
	return lists, nil
}

// recordedLists returns each project's last list in the mirror's ledger, if the rows are behind.
func (r *run) recordedLists(ctx context.Context) (map[string]project.Published, error) {
	if !r.behind() {
		return nil, nil
	}
	if r.Ledger.MirrorTree == nil {
		return nil, errors.New("it is damaged")
	}
	return RecordedLists(r.Mirror.Source(ctx), *r.Ledger.MirrorTree, r.isNewer)
}

// RecordedLists returns each project's last list within a trusted tree of a mirror. isNewer says which are known to be
// newer than the store's rows.
func RecordedLists(source *ledger.Source, tree ledger.Tree, isNewer func(project string, list ledger.KeyList) bool) (map[string]project.Published, error) {
	found, err := source.KeyLists(tree)
	lists := map[string]project.Published{}
	for name, list := range found {
		published, err := project.ParseRecorded(list)
		if err != nil {
			return nil, err
		}
		published.Source, published.Project, published.Newer = recordedSource, name, isNewer(name, list)
		lists[name] = published
	}
	return lists, err
}

// isNewer reports whether a list was recorded after the last change to its project that the store has.
func (r *run) isNewer(name string, list ledger.KeyList) bool {
	if ahead := r.Ledger.Ahead; ahead != nil && list.Index > ahead.FirstIndex {
		return true
	}
	return (r.past.gap || r.past.stale != nil) && !list.At.Before(r.past.changedAt[name])
}

// publishedList returns nil for a list that cannot be read.
func (r *run) publishedList(ctx context.Context, name string, ring keyring.Ring) *project.Published {
	if project.CheckName(name) != nil {
		return nil // the name of a damaged row
	}
	list, err := r.Mirror.PublishedList(ctx, name)
	published := &project.Published{Source: "the mirror's keys/" + name + ".json", List: list, Project: name}
	if err = cmp.Or(err, ring.Accepts(published.Keys())); err != nil {
		r.Report.Warn("The mirror's keys/%s.json was not used: %v.", name, err)
		return nil
	}
	return published
}

// revocationsIn cuts a list down to its revocations of keys that are known and would be trusted. It returns nil if there are none.
func (r *run) revocationsIn(list project.Published, known []keyring.Key) *project.Published {
	isKnown, isRevoked := map[string]bool{}, map[string]bool{}
	for _, k := range known {
		isKnown[k.ID], isRevoked[k.ID] = true, isRevoked[k.ID] || !k.RevokedAt.IsZero()
	}
	revocations := list.Revoking(func(id string) bool { return isKnown[id] && !isRevoked[id] })
	if len(revocations.List.Revoked) == 0 {
		return nil
	}
	for _, k := range list.List.Keys {
		if !isKnown[k.ID] {
			r.Report.Warn("Key %.80q is left out, since nothing vouches for %s. If it is yours, restore with that list as --keys.", k.ID, list.Source)
		}
	}
	return &revocations
}
