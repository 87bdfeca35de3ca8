package replicas

import (
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
)

// It is not parallel, because its load would starve the replicas of tests that allow no refusal.
func TestNothingIsSignedWithAKeyOrTokenOnceItsRevocationHasReturned(t *testing.T) {
	t.Run("SQLite", func(t *testing.T) { revokeUnderLoad(t, "") })
	t.Run("PostgreSQL", func(t *testing.T) { revokeUnderLoad(t, pgtest.URL(t)) })
}

// revokeUnderLoad leaves the first replica idle, so that only the request under test can tell it of a revocation.
func revokeUnderLoad(t *testing.T, databaseURL string) {
	t.Parallel()
	f := newFleet(t, databaseURL).add(3)
	busy := []*bintest.Client{f.client(1), f.client(2)}
	var revokedKeys atomic.Pointer[[]string]
	revokedKeys.Store(new([]string))
	signs := func(w way, c *bintest.Client) bool {
		revoked := *revokedKeys.Load()
		got, reply := w.ask(t, c)
		if got == nil && reply.Status != http.StatusServiceUnavailable {
			t.Errorf("%s answered %d: %s", w.path, reply.Status, reply.Body)
		}
		if slices.ContainsFunc(got, func(s signed) bool { return slices.Contains(revoked, s.KeyID) }) {
			t.Errorf("%s%s signed with a revoked key: %s", c.URL, w.path, reply.Body)
		}
		return got != nil
	}
	var answered atomic.Int64
	const clients = 16
	stop := repeat(t, clients, func(i int) {
		if signs(everyWay[i/len(busy)%len(everyWay)], busy[i%len(busy)]) {
			answered.Add(1)
		}
	})
	defer stop()

	for i, w := range everyWay {
		byCommand := i == 0 // once, since a process is slow to start under this load
		grows(t, "the load", &answered, clients)
		f.tokenDiesAtOnce(w, byCommand)

		key := f.client(0).Sign(snapshot).KeyID
		if byCommand {
			f.Run("revoke", key, "--reason", "stolen", "--yes").OK()
		} else {
			busy[0].Post(inProject+"/keys/"+key+"/revoke", `{"reason":"stolen"}`).Want(http.StatusOK)
		}
		revokedKeys.Store(new(append(slices.Clone(*revokedKeys.Load()), key)))
		for replica := range f.replicas {
			c := f.client(replica)
			bintest.Eventually(t, "the next key to sign", func() bool { return signs(w, c) || t.Failed() })
		}
	}
}

// tokenDiesAtOnce revokes a token that every replica has just accepted.
func (f *fleet) tokenDiesAtOnce(w way, byCommand bool) {
	id, token := f.newToken()
	everyReplica := func(wantSigned bool) {
		for i, r := range f.replicas {
			got, reply := w.ask(f.t, r.Client(token))
			if wantSigned && got == nil || !wantSigned && reply.Status != http.StatusUnauthorized {
				f.t.Errorf("%s on replica %d, with the token valid: %t, answered %d: %s", w.path, i, wantSigned, reply.Status, reply.Body)
			}
		}
	}
	everyReplica(true)
	if byCommand {
		f.Run("token", "revoke", id).OK()
	} else if reply := f.client(1).Do(http.MethodDelete, "/api/tokens/"+id, nil); reply.Status >= http.StatusMultipleChoices {
		f.t.Fatalf("the revocation failed: %s", reply.Body)
	}
	everyReplica(false)
}
