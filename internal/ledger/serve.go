package ledger

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/voidkeys/voidkeys/internal/acl"
)

// Info describes the ledger.
type Info struct {
	Identity
	Size     int64      `json:"size"`
	Previous []Identity `json:"previous"` // oldest first
	// Witnesses names those that have cosigned a checkpoint.
	Witnesses []string `json:"witnesses,omitzero"`
}

// newInfo leaves out the salts of the earlier names, which are of no use to others.
func newInfo(present Identity, previous []Identity, size int64) Info {
	info := Info{Identity: present, Size: size, Previous: slices.Clone(previous)}
	for i := range info.Previous {
		info.Previous[i].Salt = ""
	}
	return info
}

// Info needs no permission.
func (l *Ledger) Info(ctx context.Context) (info Info, err error) {
	err = l.readWithin(ctx, l.anonymous, func(v *view) error {
		previous, err := v.head.earlierNames()
		if err != nil {
			return err
		}
		info = newInfo(v.key.identity, previous, v.head.size)
		info.Witnesses, err = witnessNames(v.tx)
		return err
	})
	return info, err
}

// Checkpoint signs the latest tree with both keys. It needs no permission.
func (l *Ledger) Checkpoint(ctx context.Context) (checkpoint []byte, err error) {
	err = l.readWithin(ctx, l.anonymous, func(v *view) (err error) {
		checkpoint, err = v.key.fullCheckpoint(v.head.tree())
		return err
	})
	return checkpoint, err
}

// checkpointOf signs a tree that this process has just committed.
func (l *Ledger) checkpointOf(ctx context.Context, tree Tree) (checkpoint []byte, err error) {
	err = l.readWithin(ctx, l.receipts, func(v *view) error {
		if err := v.follows(v.head.name, string(v.head.salt), tree); err != nil {
			return err
		}
		checkpoint, err = v.key.checkpoint(tree)
		return err
	})
	return checkpoint, err
}

var errNoTile = acl.Refuse(acl.TileNotFound, "the ledger has no such tile; a path is like tile/0/x001/234 or tile/0/005.p/17, "+
	"and /api/ledger/checkpoint gives the size")

// Tile returns a tile or a bundle of entries, by its path in c2sp.org/tlog-tiles. A partial one may have
// any width that the ledger has had. Hashes need no permission, and entries are for those who may read
// every project.
func (l *Ledger) Tile(ctx context.Context, caller acl.Caller, path string) (data []byte, err error) {
	b := l.anonymous
	if strings.HasPrefix(path, "tile/entries/") {
		if err := caller.May(acl.Read, acl.AllProjects); err != nil {
			return nil, err
		}
		b = l.authenticated
	}
	id, width, ok := parseTilePath(path)
	if !ok {
		return nil, errNoTile
	}
	err = l.readWithin(ctx, b, func(v *view) (err error) {
		data, err = v.tileData(id, width)
		return err
	})
	return data, err
}

func (v *view) tileData(id tileID, width int) (data []byte, err error) {
	if width > id.width(v.head.size) {
		return nil, errNoTile
	}
	if id.level != entriesLevel {
		t, err := v.tile(id)
		if err != nil {
			return nil, err
		}
		return t.bytes()[:width*tlog.HashSize], nil
	}
	lines, err := v.bundle(id.number)
	if err != nil {
		return nil, err
	}
	for _, line := range lines[:width] {
		data = appendToBundle(data, line)
	}
	return data, nil
}
