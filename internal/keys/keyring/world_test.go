package keyring_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"maps"
	"reflect"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
)

// replicaLag is the longest that a replica serves a list after it has changed.
const replicaLag = 2 * time.Second

// receiver is the unluckiest holder of one version of the key list. A shared cache fetched it from a
// lagging replica at the last moment and kept it for max-age; the receiver fetched it from there at
// the last moment, and keeps it for max-age again. Every other receiver of that version is better off.
type receiver struct {
	list    keyring.Ring
	expires time.Duration // in elapsed time
}

// world is a ring, a clock and receivers. It keeps its own account of what is allowed, and does not
// take the ring's word for it.
type world struct {
	t       *rapid.T
	ring    keyring.Ring
	clock   time.Time     // may step back
	elapsed time.Duration // never does

	lastWrite   time.Time
	oldLeadEnds time.Time
	receivers   []receiver
	excused     map[string]bool   // keys that were allowed to start without notice
	signatures  map[string][]byte // by key id, over that id
}

func newWorld(t *rapid.T, p keyring.Policy) *world {
	w := &world{t: t, clock: epoch, excused: map[string]bool{}, signatures: map[string][]byte{}}
	w.ring.Policy = p
	w.apply(keyring.New("void", p, w.clock), true)
	return w
}

func (w *world) require(ok bool, format string, args ...any) {
	if !ok {
		w.t.Helper()
		w.t.Logf("at %s the ring is %q", offset(w.clock), describe(w.ring))
		w.t.Fatalf(format, args...)
	}
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func (w *world) ringTime() time.Time { return latest(w.clock.Truncate(time.Second), w.lastWrite) }

// signerAt returns the one key that may sign at t, or the zero Key.
func (w *world) signerAt(t time.Time) (signer keyring.Key) {
	for _, k := range w.ring.Keys {
		if k.Wrapped != nil && k.RevokedAt.IsZero() && !t.Before(k.ValidFrom) && t.Before(k.ValidUntil) {
			w.require(signer.ID == "", "two keys may sign: %s and %s", signer.ID, k.ID)
			signer = k
		}
	}
	return signer
}

func (w *world) signable() bool { return w.signerAt(w.ringTime()).ID != "" }

func (w *world) nextBoundary() (next time.Time, ok bool) {
	for _, k := range w.ring.Keys {
		for _, t := range []time.Time{k.ValidFrom, k.ValidUntil} {
			if k.Wrapped != nil && t.After(w.clock) && (!ok || t.Before(next)) {
				next, ok = t, true
			}
		}
	}
	return next, ok
}

// pass lets time go by, signing at each boundary on the way: a key's first instant is its riskiest.
func (w *world) pass(d time.Duration) {
	for d > 0 {
		step := d
		if next, ok := w.nextBoundary(); ok {
			step = min(d, next.Sub(w.clock))
		}
		w.clock, w.elapsed, d = w.clock.Add(step), w.elapsed+step, d-step
		w.observe()
	}
}

// observe signs something now and shows it to every receiver.
func (w *world) observe() {
	key, ok := w.ring.Active(w.clock)
	w.require(key.ID == w.signerAt(w.clock).ID, "%q is wrongly active", key.ID)
	if !ok {
		return
	}
	if w.signatures[key.ID] == nil {
		w.signatures[key.ID] = ed25519.Sign(ed25519.NewKeyFromSeed(key.Wrapped), []byte(key.ID))
	}
	w.receivers = slices.DeleteFunc(w.receivers, func(r receiver) bool { return r.expires < w.elapsed })
	for _, r := range w.receivers {
		if known, ok := r.list.Find(key.ID); !ok || known.ValidFrom.After(w.clock) {
			w.require(w.excused[key.ID] && key.Unannounced, "a receiver does not expect %s", key.ID)
		}
	}
}

func (w *world) verifySignatures() {
	for _, id := range slices.Sorted(maps.Keys(w.signatures)) {
		key, ok := w.ring.Find(id)
		w.require(ok && ed25519.Verify(key.Public, []byte(id), w.signatures[id]), "the signature by %s no longer verifies", id)
	}
}

func (w *world) publish(r keyring.Ring) {
	w.receivers = append(w.receivers, receiver{w.ring, w.elapsed + replicaLag + 2*time.Duration(w.ring.Policy.KeysMaxAge)})
	w.ring = r
	w.observe()
}

func (w *world) adopt(k keyring.Key) {
	r := w.ring
	r.Keys = append(slices.Clone(r.Keys), k)
	w.publish(r)
}

func (w *world) setPolicy(p keyring.Policy) {
	w.lastWrite = w.ringTime()
	if old := w.ring.Policy.PublishLead; p.PublishLead < old {
		w.oldLeadEnds = latest(w.oldLeadEnds, w.lastWrite.Add(time.Duration(old)))
	}
	w.publish(must(w.ring.SetPolicy(p, w.clock)))
}

func (w *world) dueCheck() {
	w.apply(w.ring.RotateIfDue(w.clock), !w.signable())
	w.require(len(w.ring.RotateIfDue(w.clock).Changes) == 0, "a second due check changed the ring")
	_, pending := w.ring.Pending(w.ringTime())
	renewal := w.ringTime().Add(time.Duration(w.ring.Policy.RenewBefore))
	w.require(pending || w.signerAt(w.ringTime()).ValidUntil.After(renewal), "the due check left no successor")
}

// runJob runs the due check at intervals. Once a key signs, it is never followed by a gap.
func (w *world) runJob(runs int, interval time.Duration) {
	for range runs {
		w.dueCheck()
		signing := w.signable()
		// A pending key from an earlier, shorter policy can come and go between two runs.
		if next, ok := w.ring.Pending(w.ringTime()); ok && !next.ValidUntil.After(w.ringTime().Add(interval)) {
			signing = false
		}
		w.pass(interval)
		w.require(!signing || w.signable(), "signing stopped under a running job")
	}
}

func (w *world) revoke(id string, replace bool) {
	t := w.ringTime()
	signer := w.signerAt(t).ID
	pending, _ := w.ring.Pending(t)
	o := must(w.ring.Revoke(id, "stolen", w.clock, replace))
	w.apply(o, id == signer || signer == "")

	key, _ := w.ring.Find(id)
	w.require(!key.RevokedAt.IsZero(), "%s is still trusted", id)
	fresh, added := o.Fresh()
	w.require(added == (replace && (id == signer || id == pending.ID)), "revoking %s added a key: %v", id, added)
	if id != signer {
		w.require(signer == "" || w.signerAt(t).ID == signer, "revoking %s stopped %s", id, signer)
		return
	}
	for _, k := range w.ring.Keys {
		w.require(k.ID == fresh.ID || !k.RevokedAt.IsZero() || !k.ValidFrom.After(t), "%s outlived the stolen key before it", k.ID)
	}
	w.require(!w.signable() || w.signerAt(t).ID == fresh.ID, "an older key took over from %s", id)
}

// apply stores an outcome as the service would, and checks what must hold after any operation.
// With atOnce, the operation may give no notice, and must give none.
func (w *world) apply(o keyring.Outcome, atOnce bool) {
	if len(o.Changes) == 0 {
		w.require(reflect.DeepEqual(o.Ring, w.ring), "the ring changed with nothing to write")
		return
	}
	if fresh, ok := o.Fresh(); ok {
		seed := sha256.Sum256([]byte(fresh.ID))
		o = o.Fill(ed25519.NewKeyFromSeed(seed[:]).Public().(ed25519.PublicKey), seed[:])
	}
	t := w.ringTime()
	w.require(o.Ring.Time.Equal(t), "ring time is %s, want %s", offset(o.Ring.Time), offset(t))
	w.require(o.Ring.Follows(w.ring) == nil, "the ring forgot something")
	w.lastWrite = t

	reported, ids := map[string]keyring.Key{}, map[string]bool{}
	for _, c := range o.Changes {
		reported[c.Key.ID] = c.Key
	}
	for i, k := range o.Ring.Keys {
		w.require(!ids[k.ID], "id %s is reused", k.ID)
		ids[k.ID] = true
		var was keyring.Key
		if i < len(w.ring.Keys) {
			was = w.ring.Keys[i]
		}
		if !reflect.DeepEqual(k, was) {
			w.require(reflect.DeepEqual(reported[k.ID], k), "a change to %s is not reported", k.ID)
			w.checkChange(was, k, atOnce)
		}
	}
	w.publish(o.Ring)
	if next, ok := w.ring.Pending(t); ok && w.signable() {
		w.require(w.signerAt(t).ValidUntil.Equal(next.ValidFrom), "%s does not start as the active key ends", next.ID)
	}
}

// checkChange judges one key's change. For a new key, was is the zero Key.
func (w *world) checkChange(was, k keyring.Key, atOnce bool) {
	t, lead, isNew := w.ringTime(), time.Duration(w.ring.Policy.PublishLead), was.ID == ""
	w.require(isNew || was.ID == k.ID, "%s was renamed", was.ID)
	w.require(was.RevokedAt.IsZero(), "%s changed after its revocation", k.ID)
	w.require(k.ValidFrom.Before(k.ValidUntil), "%s has an empty window", k.ID)
	w.require(k.RevokedAt.IsZero() || k.Wrapped == nil, "revoked %s has its private half", k.ID)
	w.require(isNew || was.ValidUntil.After(t) || k.ValidUntil.Equal(was.ValidUntil), "%s was revived", k.ID)
	if was.Wrapped != nil && k.Wrapped == nil && k.RevokedAt.IsZero() {
		w.require(w.clock.Sub(k.ValidUntil) > lead, "%s was erased too soon", k.ID)
	}
	if k.ValidFrom.Equal(was.ValidFrom) {
		return
	}
	w.require(!k.ValidFrom.Before(t) && (isNew || was.ValidFrom.After(t)), "%s rewrites the past", k.ID)
	w.require(isNew || k.ValidFrom.Before(was.ValidFrom), "%s was put off", k.ID)
	w.require(k.ValidUntil.Sub(k.ValidFrom) == time.Duration(w.ring.Policy.KeyLifetime), "%s does not get one lifetime", k.ID)
	starts := map[int64]bool{}
	for _, other := range w.ring.Keys {
		starts[other.ValidFrom.Unix()] = true
		tie := other.ValidFrom.Equal(k.ValidFrom) && !other.ValidFrom.After(t) && other.RevokedAt.IsZero()
		w.require(!tie, "%s ties with %s", k.ID, other.ID)
	}
	w.excused[k.ID] = atOnce
	if !atOnce {
		notice := latest(t.Add(lead), w.oldLeadEnds)
		w.require(!k.ValidFrom.Before(notice) && !k.Unannounced, "%s gets less than a lead of notice", k.ID)
		return
	}
	for s := t.Unix(); s < k.ValidFrom.Unix(); s++ {
		w.require(starts[s], "%s could have started sooner", k.ID)
	}
}
