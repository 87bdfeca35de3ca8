package project

import (
	"context"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// Report is a Result with nothing private in it: a project's keys, and what an operation did to them.
type Report struct {
	Project Summary                  `json:"project"`
	KeyList wire.KeyList             `json:"keyList"`
	States  map[string]keyring.State `json:"states"` // by key id
	Changes []KeyChange              `json:"changes"`

	Unreplaced string `json:"unreplaced,omitzero"`
	Unkept     string `json:"unkept,omitzero"`
}

// KeyChange is one thing that an operation did to a key.
type KeyChange struct {
	Kind       keyring.Kind `json:"kind"`
	KeyID      string       `json:"keyId"`
	ValidFrom  time.Time    `json:"validFrom"`
	ValidUntil time.Time    `json:"validUntil"`
	Kept       *wire.Kept   `json:"kept,omitzero"`
	Keeps      string       `json:"keeps,omitzero"` // in words, for a change to that
	// WithoutNotice says that this change made the key sign before receivers could know it.
	WithoutNotice bool `json:"withoutNotice,omitzero"`
}

// Inspect returns a project as the result of an operation that changed nothing.
func (ps *Projects) Inspect(ctx context.Context, caller acl.Caller, name string) (Result, error) {
	if err := caller.May(acl.Read, name); err != nil {
		return Result{}, err
	}
	p, err := ps.read(ctx, name)
	return Result{Project: p, At: ps.store.Now()}, err
}

// Report describes the result. explain puts an error into words that its reader may see.
func (r Result) Report(explain func(error) string) Report {
	p := r.Project
	report := Report{Project: p.Summary(r.At), KeyList: p.KeyList(r.At), States: map[string]keyring.State{}}
	for _, k := range p.Ring.Keys {
		report.States[k.ID] = p.Ring.State(k, r.At)
	}
	for _, change := range r.Changes {
		k := change.Key
		shown := KeyChange{
			Kind: change.Kind, KeyID: k.ID, ValidFrom: k.ValidFrom, ValidUntil: k.ValidUntil,
			Kept: k.Kept, WithoutNotice: r.startsWithoutNotice(change),
		}
		if change.Kind == keyring.KeptChanged {
			shown.Keeps = DescribeKeeping(k.Keeping)
		}
		report.Changes = append(report.Changes, shown)
	}
	if r.Unreplaced != nil {
		report.Unreplaced = explain(r.Unreplaced)
	}
	if r.Unkept != nil {
		report.Unkept = explain(r.Unkept)
	}
	return report
}

// startsWithoutNotice reports whether this change is what made a key sign at once. A key that began
// a moment ago and was only cut short for its successor does not count.
func (r Result) startsWithoutNotice(change keyring.Change) bool {
	k := change.Key
	cutShort := change.Kind == keyring.Rescheduled && slices.ContainsFunc(r.Changes, func(other keyring.Change) bool {
		return other.Key.RevokedAt.IsZero() && other.Key.ValidFrom.After(k.ValidFrom)
	})
	return k.Unannounced && k.RevokedAt.IsZero() && !cutShort && k.ValidFrom.After(r.At.Add(-time.Second))
}

// Reports describes several results.
func Reports(results []Result, explain func(error) string) []Report {
	reports := make([]Report, len(results))
	for i, r := range results {
		reports[i] = r.Report(explain)
	}
	return reports
}

// OtherIDs returns the other ids under which an unrevoked key is listed. They are revoked with it.
func (r Report) OtherIDs(keyID string) (ids []string) {
	keys := r.KeyList.Keys
	i := slices.IndexFunc(keys, func(k wire.Key) bool { return k.ID == keyID })
	if i < 0 {
		return nil
	}
	for _, k := range keys {
		if k.ID != keyID && k.Public.Equal(keys[i].Public) {
			ids = append(ids, k.ID)
		}
	}
	return ids
}
