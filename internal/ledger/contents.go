package ledger

import (
	"encoding/hex"
	"fmt"
	"time"

	"github.com/voidkeys/voidkeys/internal/store"
)

// Contents is what the entries of a tree say about the store that wrote them.
type Contents struct {
	Tree   Tree
	LastAt time.Time
	// Audit is the head in the last audit entry. Its Seq is 0 if there is none.
	Audit store.AuditHead
	// Signers has, for each project, the ids of the keys that made a signature.
	Signers map[string]map[string]bool
}

// Contents reads the tree that would be adopted, and checks its root.
func (a *Adoption) Contents() (c Contents, err error) {
	c.Signers = map[string]map[string]bool{}
	c.Tree, err = a.tree()
	if err != nil {
		return c, err
	}
	var lastAudit Entry
	err = a.Source.bundles(c.Tree.N).scan(c.Tree, func(_ int64, line []byte) error {
		e, err := parseLeaf(line)
		c.LastAt = e.Time()
		switch e.Type {
		case typeAudit:
			lastAudit = e.Entry
		case typeSnapshot:
			if c.Signers[e.Project] == nil {
				c.Signers[e.Project] = map[string]bool{}
			}
			c.Signers[e.Project][e.KeyID] = true
		}
		return err
	})
	if err != nil {
		return c, fmt.Errorf("%w; if the mirror was damaged or rewritten, give an export, its older versions in S3, or an earlier --checkpoint", err)
	}
	c.Audit.Seq = lastAudit.Seq
	c.Audit.MAC, err = hex.DecodeString(lastAudit.Head)
	return c, err
}

// Keys returns the public keys that the old ledger has had, oldest first. Only Key is more than the mirror's word.
func (a *Adoption) Keys() (keys []string) {
	for _, name := range a.names() {
		keys = append(keys, name.Key)
	}
	return keys
}
