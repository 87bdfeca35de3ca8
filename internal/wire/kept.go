package wire

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
)

// Kept names the tree of the ledger in which a revoked key's signatures still count.
type Kept struct {
	Until time.Time // no entry of the tree is later
	Size  int64
	Root  [sha256.Size]byte
}

// Equal reports whether two trees are the same. Either may be nil.
func (k *Kept) Equal(other *Kept) bool {
	if k == nil || other == nil {
		return k == other
	}
	return k.Until.Equal(other.Until) && k.Size == other.Size && k.Root == other.Root
}

// MaxExceptions is the most that a key list shows for one key.
const MaxExceptions = 1000

// Exception withdraws the entries of one snapshot, or those of one actor from an index on.
type Exception struct {
	SHA256 string // in lower-case hex
	Actor  string
	From   int64
}

// Matches reports whether the exception withdraws an entry.
func (e Exception) Matches(index int64, actor, sha256 string) bool {
	if e.SHA256 != "" {
		return e.SHA256 == sha256
	}
	return e.Actor == actor && index >= e.From
}

func (e Exception) String() string {
	if e.SHA256 != "" {
		return "the snapshot " + e.SHA256
	}
	return fmt.Sprintf("%s from entry %d", e.Actor, e.From)
}

// KeptTree is a tree of the ledger, less the entries that were withdrawn.
type KeptTree struct {
	Size   int64
	Root   [sha256.Size]byte
	Except []Exception
}

// Holds reports whether one of a revoked key's entries stands. A signature stands if any of its entries does.
func (t KeptTree) Holds(index int64, actor, sha256 string) bool {
	return index < t.Size && !slices.ContainsFunc(t.Except, func(e Exception) bool { return e.Matches(index, actor, sha256) })
}

// Tree returns all that a revoked key keeps. It is empty if that is nothing.
func (k Key) Tree() KeptTree {
	switch {
	case k.KeptLater != nil:
		return *k.KeptLater
	case k.Kept != nil:
		return KeptTree{Size: k.Kept.Size, Root: k.Kept.Root}
	}
	return KeptTree{}
}

type listedKept struct {
	Until string `json:"until"`
	Size  *int64 `json:"size"`
	Root  string `json:"root"`
}

// MarshalJSON writes the member as the key list has it.
func (k Kept) MarshalJSON() ([]byte, error) { return json.Marshal(k.listed()) }

func (k Kept) listed() *listedKept {
	return &listedKept{Until: k.Until.UTC().Format(time.RFC3339Nano), Size: &k.Size, Root: base64.StdEncoding.EncodeToString(k.Root[:])}
}

// UnmarshalJSON reads the member as the key list has it.
func (k *Kept) UnmarshalJSON(text []byte) error {
	var entry listedKept
	if err := json.Unmarshal(text, &entry); err != nil {
		return err
	}
	parsed, err := entry.parse()
	if err == nil {
		*k = *parsed
	}
	return err
}

func (e listedKept) parse() (*Kept, error) {
	until, timeErr := time.Parse(time.RFC3339, e.Until)
	root, rootErr := base64.StdEncoding.DecodeString(e.Root)
	validTime := timeErr == nil && !until.Before(firstTime) && !until.After(lastTime)
	if !validTime || e.Size == nil || *e.Size < 0 || rootErr != nil || len(root) != sha256.Size {
		return nil, errors.New(`"kept" needs a time in "until", a whole number in "size" and 32 bytes of base64 in "root"; save the list again, unchanged`)
	}
	return &Kept{Until: until.UTC().Truncate(time.Millisecond), Size: *e.Size, Root: [sha256.Size]byte(root)}, nil
}

type listedTree struct {
	Size   any          `json:"size"`
	Root   []byte       `json:"root"`
	Except *[]Exception `json:"except"`
}

// MarshalJSON writes the member as the key list has it.
func (t KeptTree) MarshalJSON() ([]byte, error) {
	return json.Marshal(listedTree{t.Size, t.Root[:], &t.Except})
}

// UnmarshalJSON refuses a member that it does not know, since that may withdraw something.
func (t *KeptTree) UnmarshalJSON(text []byte) error {
	var listed listedTree
	if err := json.Unmarshal(text, &listed, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	size, isSize := wholeNumber(listed.Size)
	if !isSize || len(listed.Root) != sha256.Size || listed.Except == nil {
		return errors.New(`"keptLater" needs a size, a root and a list of exceptions`)
	}
	*t = KeptTree{size, [sha256.Size]byte(listed.Root), *listed.Except}
	return nil
}

type listedException struct {
	SHA256 string `json:"sha256,omitzero"`
	Actor  string `json:"actor,omitzero"`
	From   *int64 `json:"from,omitzero"`
}

// MarshalJSON writes the exception as the key list has it.
func (e Exception) MarshalJSON() ([]byte, error) {
	if e.SHA256 != "" {
		return json.Marshal(listedException{SHA256: e.SHA256})
	}
	return json.Marshal(listedException{Actor: e.Actor, From: &e.From})
}

// Digest returns a SHA-256 as entries, exceptions and manifests have it.
func Digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// ValidDigest reports whether a text is a SHA-256 as entries and exceptions have it.
var ValidDigest = regexp.MustCompile(`^[0-9a-f]{64}$`).MatchString

// UnmarshalJSON accepts exactly the two kinds of exception.
func (e *Exception) UnmarshalJSON(text []byte) error {
	var members map[string]any
	if err := json.Unmarshal(text, &members); err != nil {
		return err
	}
	digest, _ := members["sha256"].(string)
	actor, _ := members["actor"].(string)
	from, isIndex := wholeNumber(members["from"])
	switch {
	case len(members) == 1 && ValidDigest(digest):
		*e = Exception{SHA256: digest}
	case len(members) == 2 && actor != "" && isIndex:
		*e = Exception{Actor: actor, From: from}
	default:
		return errors.New(`an exception needs either "sha256", or "actor" and "from"`)
	}
	return nil
}

// wholeNumber reads a size or an index as the receiver libraries do, which is as JavaScript can.
func wholeNumber(value any) (int64, bool) {
	n, isNumber := value.(float64)
	return int64(n), isNumber && n == math.Trunc(n) && n >= 0 && n < 1<<53
}
