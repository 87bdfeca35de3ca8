package project

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// WithRevocation is set in the detail of a key.kept record if the same change revoked the key.
const WithRevocation = "withRevocation"

// KeepsMore is set in the detail of a key.kept record if a key that was revoked already keeps more than it did.
const KeepsMore = "keepsMore"

// LedgerTurnedOff is set in the detail of a project.updated record if the ledger was on before it.
const LedgerTurnedOff = "ledgerTurnedOff"

func recordChanges(c *store.Change, before keyring.Ring, outcome keyring.Outcome) {
	for _, change := range outcome.Changes {
		k := change.Key
		detail := store.Detail{"validFrom": k.ValidFrom.Format(time.RFC3339), "validUntil": k.ValidUntil.Format(time.RFC3339)}
		if change.Kind == keyring.Created || change.Kind == keyring.Adopted || change.Kind == keyring.Imported {
			detail["publicKeyRaw"] = base64.RawURLEncoding.EncodeToString(k.Public)
		}
		if change.Kind == keyring.KeptChanged {
			detail = keptDetail(k.Keeping)
			if slices.ContainsFunc(outcome.Changes, func(other keyring.Change) bool { return other.Kind == keyring.Withdrawn && other.Key.ID == k.ID }) {
				detail[WithRevocation] = "true"
			}
			if was, _ := before.Find(k.ID); !was.RevokedAt.IsZero() && k.MoreThan(was.Keeping) {
				detail[KeepsMore] = "true"
			}
		} else if k.Reason != "" {
			detail["reason"] = k.Reason
		}
		c.Record(outcome.Ring.Project, "key."+string(change.Kind), k.ID, detail)
	}
}

// keptDetail says what a key keeps, in words and then exactly.
func keptDetail(k keyring.Keeping) store.Detail {
	detail := store.Detail{"keeps": DescribeKeeping(k)}
	if kept := k.Kept; kept != nil {
		detail["until"] = kept.Until.Format(time.RFC3339Nano)
		detail["size"], detail["root"] = strconv.FormatInt(kept.Size, 10), base64.StdEncoding.EncodeToString(kept.Root[:])
	}
	if later := k.Later; later != nil {
		detail["laterSize"], detail["laterRoot"] = strconv.FormatInt(later.Size, 10), base64.StdEncoding.EncodeToString(later.Root[:])
	}
	if len(k.Except) > 0 {
		digest := sha256.New()
		for _, e := range k.Except {
			_, _ = fmt.Fprintf(digest, "%s %s %d\n", e.SHA256, e.Actor, e.From)
		}
		detail["exceptDigest"] = base64.StdEncoding.EncodeToString(digest.Sum(nil))
	}
	if k.Unfinished {
		detail["unfinished"] = "true"
	}
	return detail
}

// keeps reports whether a key keeps what a record says.
func keeps(k keyring.Keeping, recorded store.Detail) bool {
	stored, exact := keptDetail(k), []string{"size", "root", "laterSize", "laterRoot", "exceptDigest", "unfinished"}
	return !slices.ContainsFunc(exact, func(name string) bool { return stored[name] != recorded[name] })
}

// keepingIn returns what the detail of an authentic key.kept record says. That has only a digest of the exceptions,
// so they come from one of some versions. If none fits, the result is not whole, and ends before the first withdrawn entry.
func keepingIn(detail store.Detail, versions ...keyring.Keeping) (k keyring.Keeping, whole bool) {
	plain := keyring.Keeping{Kept: keptIn(detail)}
	for _, k := range append(versions, plain) {
		k.Unfinished = detail["unfinished"] == "true" // which no list shows
		if keeps(k, detail) {
			return k, true
		}
	}
	return plain, false
}

// keptIn returns the tree in the detail of an authentic key.kept record, or nil.
func keptIn(detail store.Detail) *keyring.Kept {
	if detail["root"] == "" {
		return nil
	}
	var kept keyring.Kept
	kept.Until, _ = time.Parse(time.RFC3339Nano, detail["until"])
	kept.Size, _ = strconv.ParseInt(detail["size"], 10, 64)
	root, _ := base64.StdEncoding.DecodeString(detail["root"])
	copy(kept.Root[:], root)
	return &kept
}

// DescribeKeeping completes the sentence "The key keeps".
func DescribeKeeping(k keyring.Keeping) string {
	text := "nothing"
	if tree := k.Tree(); tree != nil {
		text = "its signatures until " + tree.Until.UTC().Format(time.RFC3339Nano)
	}
	if len(k.Except) > 0 {
		text += "; withdrawn: " + DescribeExceptions(k.Except)
	}
	return text
}

// DescribeExceptions names the first few.
func DescribeExceptions(except []wire.Exception) string {
	const most = 5
	var names []string
	for _, e := range except[:min(most, len(except))] {
		names = append(names, e.String())
	}
	if len(except) > most {
		names = append(names, fmt.Sprintf("and %d more", len(except)-most))
	}
	return strings.Join(names, ", ")
}

// recordRotation names the successor, if the operation made one or moved its start.
func recordRotation(c *store.Change, mode Mode, before keyring.Ring, outcome keyring.Outcome) {
	var successor keyring.Key
	for _, change := range outcome.Changes {
		if was, _ := before.Find(change.Key.ID); !was.ValidFrom.Equal(change.Key.ValidFrom) {
			successor = change.Key
		}
	}
	if mode != "" && successor.ID != "" {
		c.Record(outcome.Ring.Project, "key.rotated", successor.ID,
			store.Detail{"mode": string(mode), "validFrom": successor.ValidFrom.Format(time.RFC3339)})
	}
}
