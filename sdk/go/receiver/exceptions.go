package receiver

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"regexp"
	"slices"
)

// exception withdraws the entries of one snapshot, or those of one actor from an index on.
type exception struct {
	sha256 string
	actor  string
	from   int64
}

type exceptions []exception

var (
	errSnapshotWithdrawn = errors.New("the sender has withdrawn this snapshot")
	errActorWithdrawn    = errors.New("the sender has withdrawn this signature, with others by the same caller")

	isDigest = regexp.MustCompile(`^[0-9a-f]{64}$`).MatchString
)

// readKeptLater accepts all of a "keptLater" or none, since what it does not know may withdraw something.
func readKeptLater(value any) (tree Tree, except exceptions, ok bool) {
	members, _ := value.(map[string]any)
	tree, isTree := readTree(members)
	listed, isList := members["except"].([]any)
	if !isTree || !isList || len(members) != 3 {
		return Tree{}, nil, false
	}
	for _, item := range listed {
		e, known := readException(item)
		if !known {
			return Tree{}, nil, false
		}
		except = append(except, e)
	}
	return tree, except, true
}

func readException(value any) (exception, bool) {
	members, _ := value.(map[string]any)
	if digest, _ := members["sha256"].(string); isDigest(digest) {
		return exception{sha256: digest}, len(members) == 1
	}
	actor, _ := members["actor"].(string)
	from, isIndex := readWholeNumber(members["from"])
	return exception{actor: actor, from: from}, actor != "" && isIndex && len(members) == 2
}

func (list exceptions) withdrawSnapshot(snapshot []byte) bool {
	digest := sha256.Sum256(snapshot)
	return slices.Contains(list, exception{sha256: hex.EncodeToString(digest[:])})
}

func (list exceptions) withdrawActor(actor string, index int64) bool {
	return actor != "" && slices.ContainsFunc(list, func(e exception) bool { return e.actor == actor && index >= e.from })
}
