package rebuild

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
)

// known is all that is said of one project's keys.
type known struct {
	name    string
	trusted []project.SalvagedKey   // none for a project that is younger than the trusted tree
	claims  [][]project.SalvagedKey // the mirror's latest lists
}

// readLists finds every project, in order of name.
func (p *Plan) readLists(ctx context.Context) (all []known, err error) {
	vouched, err := p.Ledger.Source.KeyLists(p.Tree)
	if err != nil {
		return nil, err
	}
	p.namesNoList = len(vouched) == 0
	latest := vouched
	if p.Theft() {
		latest = p.latestLists()
	}
	names := slices.Concat([]string{project.Default}, namesIn(vouched), namesIn(latest), namesIn(p.Signers), namesIn(p.Lists))
	if p.old != nil {
		names = append(names, namesIn(p.old.policies)...)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if project.CheckName(name) != nil {
			p.report.Warn("The mirror has a key list under %.64q, which no project can be called. It is left out.", name)
			continue
		}
		k := known{name: name, claims: p.claims(ctx, name, latest)}
		if named, has := vouched[name]; has {
			k.trusted, err = keysIn(named)
			if _, given := p.Lists[name]; given {
				k.claims = append(k.claims, project.SalvagedKeys(p.Lists[name], nil))
			}
		} else {
			k.trusted, err = p.unnamedList(k)
		}
		if err != nil {
			return nil, fmt.Errorf("project %s: %w", name, err)
		}
		all = append(all, k)
	}
	return all, nil
}

func namesIn[T any](byProject map[string]T) []string { return slices.Collect(maps.Keys(byProject)) }

// latestLists returns the last lists that the mirror's own checkpoint names. A thief cannot stop a rebuild by spoiling them.
func (p *Plan) latestLists() map[string]ledger.KeyList {
	_, tree, err := p.Ledger.Source.Checkpoint()
	if err == nil && tree.N > p.Tree.N {
		p.report.Lose("The mirror's %d entries after the checkpoint, which may be the thief's.", tree.N-p.Tree.N)
	}
	if err == nil && tree.N < p.Tree.N {
		err = errors.New("its checkpoint is older than the saved one")
	}
	var lists map[string]ledger.KeyList
	if err == nil {
		lists, err = p.Ledger.Source.KeyLists(tree)
	}
	if err != nil {
		p.report.Warn("The mirror's later key lists cannot be read, so later projects, revocations and withdrawals may be missing: %v.", err)
	}
	return lists
}

// claims returns the list that the mirror names last, and the one that it publishes, which may be ahead of the ledger.
func (p *Plan) claims(ctx context.Context, name string, latest map[string]ledger.KeyList) (claims [][]project.SalvagedKey) {
	add := func(keys []project.SalvagedKey, err error) {
		if err != nil {
			p.report.Warn("A later key list of project %s cannot be read, so later revocations and withdrawals may be missing: %v.", name, err)
			return
		}
		claims = append(claims, keys)
	}
	if named, has := latest[name]; has {
		add(keysIn(named))
	}
	published, err := p.Mirror.PublishedList(ctx, name)
	recorded, _ := project.ParseRecorded(latest[name]) // for the exceptions that neither shows; a failure has been reported
	add(project.SalvagedKeys(published, recorded.Hidden), err)
	return claims
}

func keysIn(named ledger.KeyList) ([]project.SalvagedKey, error) {
	recorded, err := project.ParseRecorded(named)
	return project.SalvagedKeys(recorded.List, recorded.Hidden), err
}

// unnamedList returns the keys of a project for which the trusted tree names no list: the tree is from before
// ledgers named them, or the project is younger.
func (p *Plan) unnamedList(k known) ([]project.SalvagedKey, error) {
	list, given := p.Lists[k.name]
	keys := project.SalvagedKeys(list, nil)
	switch {
	case given:
	case p.Theft() && len(p.Signers[k.name]) == 0:
		return nil, nil // whatever its keys were, they have nothing to keep
	case len(k.claims) == 0:
		return nil, fmt.Errorf("the mirror has no key list for it; add --keys %s=FILE with a copy of your own", k.name)
	case p.Theft() && !p.AcceptLoss:
		return nil, fmt.Errorf("the checkpoint vouches for no key list, and the thief may have added a key to the mirror's or dropped a revocation; "+
			"add --keys %s=FILE with a list that was saved before the theft, or --accept-loss", k.name)
	default:
		keys, p.unvouched = slices.Clone(k.claims[0]), append(p.unvouched, k.name)
	}
	for i := range keys {
		if key := &keys[i]; p.Theft() && (!given || key.Size > p.Tree.N) {
			p.holdToTree(key, k.name, !given)
		}
	}
	return keys, nil
}

// holdToTree lets a key keep only a start of the trusted tree, whatever root was claimed. If the claim may be the
// thief's, so may the key and its window, so it is revoked however old it looks.
func (p *Plan) holdToTree(key *project.SalvagedKey, name string, thiefs bool) {
	key.Was.Keeping, key.Size = keyring.Keeping{}, min(key.Size, p.Tree.N)
	if thiefs && !key.Revoked() {
		p.revoke(key, name, stolenReason)
	}
}
