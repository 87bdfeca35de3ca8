package ledger

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// head is the one row from which the rest of the ledger is authenticated.
type head struct {
	id       int64
	name     string
	salt     []byte
	previous string // a JSON list of Identity, oldest first
	namedAt  int64  // the size when the ledger took its present name
	size     int64
	root     []byte
	lastAt   time.Time // of the last entry
	auditSeq int64     // of the last audit record that has an entry
	untiled  int64     // how many of the last entries have hashes that are not in a tile yet

	unused []byte // format 2 kept the index's root here, and the MAC covers it
}

var heads = seal.NewTable("ledger", 1, func(h *head) []seal.Column {
	return []seal.Column{
		seal.Col("id", &h.id), seal.Col("name", &h.name), seal.Col("salt", &h.salt), seal.Col("previous", &h.previous),
		seal.Col("named_at", &h.namedAt), seal.Col("size", &h.size), seal.Col("root", &h.root), seal.Col("unused", &h.unused),
		seal.Col("last_at", db.Time(&h.lastAt)), seal.Col("audit_seq", &h.auditSeq), seal.Added("untiled", &h.untiled),
	}
})

func (h *head) tree() Tree { return Tree{N: h.size, Hash: [sha256.Size]byte(h.root)} }

// nextAt returns the time of an entry that is appended now.
func (h *head) nextAt(now time.Time) string { return max(formatTime(now), formatTime(h.lastAt)) }

// errNoLedger means that the store comes from a release without a ledger, and has yet to be given one.
var errNoLedger = errors.New("the store has no ledger")

func readHead(tx *store.Tx) (head, error) {
	rows, err := heads.Select(tx, `WHERE id = 1`)
	if err != nil {
		return head{}, err
	}
	return headIn(tx, rows)
}

// soundHead is readHead for callers that can do without. It returns nil if the head is damaged or gone, and with an error.
func soundHead(tx *store.Tx) (*head, error) {
	h, err := readHead(tx)
	if err == nil {
		return &h, nil
	}
	if errors.Is(err, errNoLedger) || acl.CodeOf(err) == acl.IntegrityFailure {
		return nil, nil
	}
	return nil, err
}

// headIn returns the head among the rows that a query for it gave.
func headIn(tx *store.Tx, rows []seal.Row[head]) (h head, err error) {
	if len(rows) > 0 && rows[0].Err != nil {
		return rows[0].Value, broken(tx.Key, "the row of table ledger fails authentication")
	}
	if len(rows) > 0 {
		return rows[0].Value, nil
	}
	// The statement looks at the head again, since another process may have begun a ledger just now.
	orphans, err := db.Value[int](tx, `
		SELECT count(*) FROM (SELECT 1 FROM ledger_entries LIMIT 1) AS first
		WHERE NOT EXISTS (SELECT 1 FROM ledger WHERE id = 1)`)
	switch {
	case err != nil:
		return h, err
	case orphans > 0:
		return h, broken(tx.Key, "the row of table ledger is gone")
	}
	return h, errNoLedger
}

// newHead returns an empty ledger, which has yet to be named.
func newHead() head {
	h := head{id: 1, salt: []byte{}, previous: "[]", unused: make([]byte, sha256.Size)}
	h.empty()
	return h
}

// empty forgets every entry.
func (h *head) empty() {
	nothing := sha256.Sum256(nil)
	h.size, h.root, h.auditSeq, h.untiled = 0, nothing[:], 0, 0
}

// Create gives a store a ledger, unless it has one. An empty name has one made up.
func Create(tx *store.Tx, name string) error {
	h := newHead()
	if err := h.rename(tx.Key, name); err != nil {
		return err
	}
	return heads.InsertAll(tx, []*head{&h})
}

// rename gives the ledger a name and a key that it has never had.
func (h *head) rename(storeKey *seal.Key, name string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	if err := h.retireName(storeKey, nil); err != nil {
		return err
	}
	previous, err := h.earlierNames()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(previous, Identity{Name: name}.sameName) {
		return acl.Refuse(acl.InvalidRequest, "the ledger has had the name %q, and others may have seen entries under it that it now lacks; "+
			"give --ledger-name a new one, or leave it out", name)
	}
	if name == "" {
		name = "voidkeys/" + strings.ToLower(rand.Text())
	}
	h.name, h.namedAt, h.salt = name, h.size, make([]byte, sha256.Size)
	_, _ = rand.Read(h.salt) // never fails
	return h.handOver(storeKey, previous)
}

func (h *head) earlierNames() (previous []Identity, err error) {
	err = json.Unmarshal([]byte(h.previous), &previous)
	return previous, err
}

// validName is printable ASCII without the space and the plus sign, which the formats use as separators.
var validName = regexp.MustCompile(`^[!-*,-~]{0,200}$`)

// CheckName refuses what cannot be a ledger's name. The empty name stands for one that is made up.
func CheckName(name string) error {
	if !validName.MatchString(name) || strings.Contains(name, "://") {
		return acl.Refuse(acl.InvalidRequest, "%.64q cannot be a ledger's name; use up to 200 ASCII characters with no space, plus sign or scheme, "+
			"such as keys.example.com/2026", name)
	}
	return nil
}
