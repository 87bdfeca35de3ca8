package keyring_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
)

// listOf returns what receivers see of a ring.
func listOf(r keyring.Ring) (list []keyring.Key) {
	for _, k := range r.Keys {
		list = append(list, keyring.Key{ID: k.ID, Public: k.Public, ValidFrom: k.ValidFrom, ValidUntil: k.ValidUntil, RevokedAt: k.RevokedAt, Reason: k.Reason, Keeping: k.Keeping})
	}
	return list
}

// published reads keys with commas between them. An end of 0s is an open one.
func published(keys string) []keyring.Key {
	list := listOf(ring(strings.Split(keys, ", ")...))
	for i := range list {
		if list[i].ValidUntil.Equal(epoch) {
			list[i].ValidUntil = time.Time{}
		}
	}
	return list
}

func merge(r keyring.Ring, list []keyring.Key, now time.Time) (keyring.Outcome, error) {
	o, _, err := r.Merge([]keyring.List{{Keys: list}}, now)
	return o, err
}

func checkOutcome(t *testing.T, name string, o keyring.Outcome, err error, want string) {
	t.Helper()
	got := strings.Join(describe(filled(o).Ring), ", ")
	if phrase, refused := strings.CutPrefix(want, "refused: "); refused != (err != nil) || refused && !strings.Contains(err.Error(), phrase) || !refused && got != want {
		t.Errorf("%s:\n got %s (%v)\nwant %s", name, got, err, want)
	}
}

func TestAdoptionKeepsWindowsAndClosesOpenEnds(t *testing.T) {
	for _, tc := range []struct{ name, list, signer, want string }{
		{"overlap", "B 50d 500d, A 1d 450d", "B", "A 1d 450d keyless, B 50d 500d"},
		{"outranked", "B 50d 500d, A 1d 450d", "A", "A 1d 450d, B 50d 500d keyless"},
		{"open and young", "B 300d 0s, A 1d 0s", "B", "A 1d 300d keyless, B 300d 665d"},
		{"open and old", "A 1d 0s", "A", "A 1d 430d3h"},
		{"a key that never started ends none", "A 1d 0s, X 2d 9d revoked, B 9d 500d", "B", "A 1d 9d keyless, X 2d 9d revoked, B 9d 500d"},
		{"lost", "A 1d 0s", "", "A 1d 400d keyless, void-2027-07 400d 765d unannounced"},
		{"expired", "A 1d 400d", "A", "refused: never revived"},
		{"pending", "A 401d 500d", "A", "refused: does not start until"},
		{"revoked", "A 1d 500d revoked", "A", "refused: was revoked"},
		{"unlisted", "A 1d 500d", "B", "refused: no such key"},
	} {
		o, err := keyring.Adopt("void", keyring.DefaultPolicy(), published(tc.list), tc.signer, at("400d"))
		checkOutcome(t, tc.name, o, err, tc.want)
	}
}

func TestRevokedKeyIsNotAdoptedUnderAnotherName(t *testing.T) {
	list := published("A 1d 500d revoked, B 2d 500d")
	list[1].Public = list[0].Public
	o, err := keyring.Adopt("void", keyring.DefaultPolicy(), list, "B", at("400d"))
	checkOutcome(t, "twin", o, err, "refused: revoked as A")
}

func TestMergeTakesWindowsOnlyFromALaterListAndRevocationsFromAny(t *testing.T) {
	for _, tc := range []struct{ name, ring, list, want string }{
		{"same", "A 1d 500d", "A 1d 500d", "A 1d 500d"},
		{"open end", "A 1d 500d", "A 1d 0s", "A 1d 500d"},
		{"rotated", "A 1d 500d", "B 90d 455d, A 1d 90d", "A 1d 90d, B 90d 455d keyless"},
		{"hurried", "A 1d 500d, B 500d 865d", "A 1d 90d, B 90d 455d", "A 1d 90d, B 90d 455d unannounced"},
		{"revoked", "A 1d 500d", "A 1d 500d revoked", "A 1d 500d revoked"},
		{"extended in time", "A 1d 401d", "A 1d 402d", "A 1d 402d"},
		{"not revived", "A 1d 400d", "A 1d 402d", "A 1d 402d keyless"},
		{"lacks a key", "A 1d 90d, B 90d 455d", "A 1d 500d", "A 1d 90d, B 90d 455d"},
		{"lacks a key, and revokes", "A 1d 90d, B 90d 455d", "A 1d 500d revoked", "A 1d 90d revoked, B 90d 455d"},
		{"lacks a revocation", "A 1d 500d revoked", "A 1d 500d", "A 1d 500d revoked"},
		{"lacks a rotation", "A 1d 90d, B 90d 455d", "A 1d 500d, B 500d 865d", "A 1d 90d, B 90d 455d"},
	} {
		o, err := merge(ring(strings.Split(tc.ring, ", ")...), published(tc.list), at("400d"))
		checkOutcome(t, tc.name, o, err, tc.want)
	}
	foreign := published("A 1d 500d")
	foreign[0].Public = []byte("other")
	o, err := merge(ring("A 1d 500d"), foreign, at("400d"))
	checkOutcome(t, "foreign", o, err, "refused: another project's")
}

// adoptedWorld starts from a list with ties, overlaps, open ends, revocations, keys yet to start, and
// ids that the ring would like to use.
func adoptedWorld(t *rapid.T, p keyring.Policy) *world {
	span := func(label string, choices ...time.Duration) time.Duration {
		return rapid.SampledFrom(choices).Draw(t, label)
	}
	draw := func(id string, from time.Time, until time.Time) keyring.Key {
		if rapid.Bool().Draw(t, "open end") {
			until = time.Time{}
		}
		seed := sha256.Sum256([]byte(id))
		return keyring.Key{ID: id, Public: ed25519.NewKeyFromSeed(seed[:]).Public().(ed25519.PublicKey), ValidFrom: from, ValidUntil: until}
	}
	list := []keyring.Key{draw("void-2026-05", epoch.Add(-span("age", 0, time.Second, 700*day)), epoch.Add(span("left", time.Second, day, 300*day)))}
	for i := range rapid.IntRange(0, 4).Draw(t, "others") {
		from := epoch.Add(span("start", -800*day, -700*day, -day, 0, time.Second, day, 300*day))
		k := draw(fmt.Sprint("void-2026-05-", i+2), from, from.Add(span("window", time.Second, 365*day, 2000*day)))
		if rapid.Bool().Draw(t, "revoked") {
			k.RevokedAt = epoch.Add(-time.Hour)
		}
		list = append(list, k)
	}
	signer := rapid.SampledFrom([]string{list[0].ID, ""}).Draw(t, "signer")
	o := must(keyring.Adopt("void", p, list, signer, epoch))
	fresh, _ := o.Fresh()
	seed := sha256.Sum256([]byte(fresh.ID))
	o = o.Fill(ed25519.NewKeyFromSeed(seed[:]).Public().(ed25519.PublicKey), seed[:])

	w := &world{t: t, clock: epoch, lastWrite: epoch, excused: map[string]bool{fresh.ID: signer == ""}, signatures: map[string][]byte{}}
	w.ring = keyring.Ring{Policy: p, Keys: list} // what receivers have cached
	w.require(o.Ring.Follows(w.ring) == nil, "the adoption forgot something")
	w.publish(o.Ring)
	for _, listed := range list {
		k, _ := w.ring.Find(listed.ID)
		w.require(k.ValidFrom.Equal(listed.ValidFrom) && k.ValidUntil.After(k.ValidFrom), "%s has the wrong start, or no window", k.ID)
		w.require(listed.ValidUntil.IsZero() || k.ValidUntil.Equal(listed.ValidUntil), "the end of %s moved", k.ID)
		w.require((k.Wrapped != nil) == (k.ID == signer), "%s wrongly has or lacks a private half", k.ID)
	}
	w.require(w.signerAt(epoch).ID == signer || signer == "", "%s does not sign", signer)
	return w
}

// restore goes back to an earlier ring, and merges the latest list into it.
func (w *world) restore(backup keyring.Ring) {
	w.pass(w.ringTime().Sub(w.clock))
	// A list does not carry the policy; the operator sets it again.
	backup.Policy, backup.NoticeUntil, backup.Time = w.ring.Policy, w.ring.NoticeUntil, w.ring.Time
	list, before := listOf(w.ring), slices.Clone(backup.Keys)
	o := must(merge(backup, list, w.clock))
	_, made := o.Fresh()
	w.require(!made && reflect.DeepEqual(backup.Keys, before), "the merge made a key, or changed its ring in place")
	w.require(len(must(merge(o.Ring, list, w.clock)).Changes) == 0, "a second merge changed the ring")
	w.require(len(o.Ring.Keys) == len(list), "the merge has %d keys, want %d", len(o.Ring.Keys), len(list))
	for _, k := range listOf(o.Ring) {
		w.require(slices.ContainsFunc(list, func(l keyring.Key) bool { return reflect.DeepEqual(k, l) }), "%s is not as published", k.ID)
	}
	if key, ok := o.Ring.Active(w.clock); ok {
		was, _ := backup.Find(key.ID)
		w.require(key.ID == w.signerAt(w.clock).ID && was.ValidUntil.After(w.clock), "the merge revived %s", key.ID)
	}
	w.lastWrite = o.Ring.Time
	w.publish(o.Ring)
}
