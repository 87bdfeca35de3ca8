package portal_test

import (
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

func TestKeysPageWarnsAsTheLastKeyRunsOut(t *testing.T) {
	const day = 24 * time.Hour
	s := oneStore(t)
	r := start(t, s)
	r.as("void", acl.Admin).get(void+"/keys").want(200, "Not made yet").lacks(`class="message`)
	s.Advance(360 * day)
	r.as("void", acl.Admin).get(void+"/keys").want(200, "rotation is overdue")
	s.Advance(10 * day)
	v := r.as("void", acl.Admin)
	v.get(void+"/signatures").want(200, "No key is active")
	v.get(void+"/keys").want(200, "No key is active").lacks("ends soon").open("/keys/rotate").want(200, "it starts at once")
	v.post(void+"/keys/rotate", "mode", "with-notice").leadsTo("The rotation is done").lacks("No key is active")

	Must(r.projects.Update(t.Context(), acl.Operator, "void", keyring.PolicyChange{KeysMaxAge: new(keyring.Duration(time.Second))}))
	v.get(void+"/keys").want(200, "suits only a drill")
}

func TestPendingKeyIsRevokedInOneStep(t *testing.T) {
	r := onSQLite(t)
	v, active := r.as("void", acl.Admin), r.activeKey()
	v.get(void+"/keys/"+active+"/revoke").want(200, "From when is the key distrusted?")
	v.post(void+"/keys/rotate", "mode", "with-notice").leadsTo("is scheduled")
	pending := active + "-2"
	target := void + "/keys/" + pending + "/revoke"
	seen := v.get(target).want(200, "This key has signed nothing").lacks("distrusted").hidden("seen")
	v.post(target, "seen", seen, "confirm", pending, "reason", "Made by mistake").leadsTo("will never sign", "Was to end")
	if r.activeKey() != active {
		t.Fatal("the active key has changed")
	}
}

func TestSignatureOfAKeyThatKeepsAnotherLedgersTreeIsNotJudged(t *testing.T) {
	s := oneStore(t)
	r := start(t, s)
	v, sig := r.as("void", acl.Admin), r.sign(acl.Operator, "a snapshot")
	key := project.PublicKey(Must(s.Projects.Get(t.Context(), acl.Operator, "void")).Ring.Keys[0])
	key.RevokedAt, key.Reason, key.Kept = s.Now(), "Stolen", &wire.Kept{Until: s.Now(), Size: 1000}
	lists := []project.Published{{Project: "void", List: wire.KeyList{Revoked: []wire.Key{key}}}}
	Must(0, s.Store.Change(t.Context(), acl.Operator, func(c *store.Change) error {
		_, _, err := s.Projects.CatchUp(t.Context(), c, lists, 0)
		return err
	}))
	v.await(void+"/signatures", ">unknown<")
	v.check(sig).want(200, "This server cannot tell").lacks("It stands", "It is void")
}

func TestKeysPageSaysThatItShowsTheLastGoodVersion(t *testing.T) {
	s := oneStore(t)
	v := start(t, s).as("void", acl.Admin)
	s.SQL(`UPDATE keys SET reason = 'altered'`)
	v.await(void+"/keys", "the last good version").lacks("altered")
}
