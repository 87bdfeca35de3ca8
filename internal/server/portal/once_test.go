package portal_test

import (
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/server/portal"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func TestEveryFormCarriesTheFieldThatMakesItActOnce(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		ids, v := r.fill(), r.as("*", acl.Admin)
		r.named("missed-the-event", "*", "*")
		Must(r.webhooks.PauseTenant(t.Context(), acl.Operator, "void", "acme", "unpaid"))
		forms := regexp.MustCompile(`(?s)<form[^>]* method="post" action="/portal/projects.*?</form>`)
		var found int
		for _, path := range portal.Paths("GET") {
			for _, form := range forms.FindAllString(v.get(ids.Replace(path)+"?distrust=always&since=2001-01-01&include=failed").Body.String(), -1) {
				if found++; !strings.Contains(form, `name="once"`) {
					t.Errorf("%s has the form %s", path, form)
				}
			}
		}
		if found < len(portal.Paths("POST")) {
			t.Errorf("only %d forms were found", found)
		}
	})
}

func TestFormSentToEveryReplicaAtOnceActsOnceAndTellsEachTheSame(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		v := start(t, s).as("void", acl.Admin)
		replicas := []visitor{v, {start(t, s), v.cookies}}
		fields := []string{"once", v.get(void + "/tokens/new").hidden("once"), "name", "twice", "scopes", "read"}
		replies := make([]reply, 6)
		var clicks sync.WaitGroup
		for i := range replies {
			clicks.Go(func() { replies[i] = replicas[i%2].post(void+"/tokens/new", fields...) })
		}
		clicks.Wait()
		made := replies[0].secret()
		for _, r := range replies {
			if r.secret() != made {
				t.Error("two sendings show different tokens")
			}
		}
		v.get(replies[0].Header().Get("Location")).want(200).lacks(made, "is created")

		s.Advance(time.Hour)
		replies[0].leadsTo().lacks(made)
		v.post(void+"/tokens/new", fields...).leadsTo("sent before").lacks(made)
		if found := Must(s.Tokens.Search(t.Context(), acl.Operator, "void", "TWICE", db.Page{})).Items; len(found) != 1 {
			t.Errorf("%d tokens were made", len(found))
		}
	})
}

func TestPageAfterAFormShowsItsChangeOnEveryReplica(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		v := start(t, s).as("void", acl.Admin)
		other := portal.New(s.Config.Log, portal.Site{})
		other.Attach(instance.ForPortal(s.Replica(), api.New(api.DefaultLimits(), s.Config.Log)))
		sent := v.post(void+"/keys/rotate", "mode", "with-notice")
		sent.to.portal = other
		sent.leadsTo("is scheduled", "state pending")
	})
}

func TestFormOpenedBeforeAnothersChangeDoesNothing(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		v, e := r.as("void", acl.Admin), r.endpoint(http.StatusOK)
		page := void + "/endpoints/" + e.ID
		seen := v.get(page).hidden("seen")
		Must(r.webhooks.UpdateEndpoint(t.Context(), acl.Operator, "void", e.ID, endpoint.Spec{URL: new(e.URL + "/moved")}))
		before := Must(s.Store.VerifyAudit(t.Context(), acl.Operator))
		for _, action := range []string{"/secret", "/delete", "/resume"} {
			v.post(page+action, "seen", seen, "url", e.URL, "format", "void", "environment", "development", "retryLimit", "1").leadsTo("changed this endpoint", "/moved")
		}
		if after := Must(s.Store.VerifyAudit(t.Context(), acl.Operator)); after != before {
			t.Errorf("the audit log went from %v to %v", before, after)
		}
		v.post(page+"/pause", "seen", seen).leadsTo("The endpoint is paused")
	})
}

func TestSecondRevocationSaysThatItsReasonWasDropped(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		v, key := r.as("void", acl.Admin), r.activeKey()
		revoke := func(reason string) reply {
			return v.post(void+"/keys/"+key+"/revoke", "seen", "active", "distrust", "always", "confirm", key, "reason", reason)
		}
		revoke("Leaked").leadsTo("The key is revoked")
		revoke("Leaked").leadsTo("The key is revoked") // a double click
		revoke("Something else").leadsTo("revoked already", "not recorded").lacks("Something else")
	})
}

func TestSecondRevocationSaysThatItsChoiceOfWhatToKeepWasDropped(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		v, key := r.as("void", acl.Admin), r.activeKey()
		revoke := func(distrust, from string) reply {
			return v.post(void+"/keys/"+key+"/revoke", "seen", "active", "distrust", distrust, "from", from, "confirm", key, "reason", "Leaked")
		}
		revoke("from", "2001-01-01T00:00").leadsTo("The key is revoked")
		revoke("from", "2001-01-01T00:00").leadsTo("The key is revoked") // a double click
		revoke("always", "").leadsTo("revoked already", "not recorded", "until 2000-12-31 23:59:59.999")
	})
}

func TestStaleFormCannotKeepWhatAnotherHasVoided(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		v, key := r.as("void", acl.Admin), r.activeKey()
		// keepUntil changes what is kept, and returns the version that the page's form then carries.
		keepUntil := func(year int) string {
			keep := project.Keep{Until: new(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC))}
			Must(r.projects.Revoke(t.Context(), acl.Operator, "void", project.Revocation{KeyID: key, Reason: "Leaked", Keep: keep}))
			return v.get(void+"/keys/"+key+"/revoke?distrust=from&from=2003-01-01T00:00").want(200, "count ledger entries").hidden("seen")
		}
		widen := func(seen string) reply {
			return v.post(void+"/keys/"+key+"/revoke", "seen", seen, "distrust", "from", "from", "2003-01-01T00:00", "confirm", key)
		}
		stale, current := keepUntil(2002), keepUntil(2001)
		widen(stale).leadsTo("nothing was done")
		if k, _ := Must(s.Projects.Get(t.Context(), acl.Operator, "void")).Ring.Find(key); k.Kept.Until.Year() != 2001 {
			t.Errorf("the key keeps its signatures until %s", k.Kept.Until)
		}
		widen(current).leadsTo("until 2002-12-31 23:59:59.999")
		widen(current).leadsTo("until 2002-12-31 23:59:59.999").lacks("nothing was done") // a double click
	})
}

func TestDoubleClickOnTheSessionsOwnTokenDoesNotDenyTheRevocation(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		own, presented := r.Token(acl.Operator, "void", acl.Admin)
		v, target := r.signIn(presented), void+"/tokens/"+own.ID+"/revoke"
		other := visitor{start(t, s), v.cookies}
		v.post(target).leadsTo("The token is revoked")
		other.post(target).leadsTo("The token is revoked").lacks("Nothing was done")
		visitor{replica: r}.post(target).leadsTo("Nothing was done").lacks("is revoked")
	})
}

func TestFormThatFailedOnTheServerIsNotActedOnAgainLater(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		v, pause := r.as("void", acl.Admin), void+"/endpoints/"+r.endpoint(http.StatusOK).ID+"/pause"
		setRetries := func(n int) {
			Must(0, s.Store.Write(t.Context(), func(tx *store.Tx) error {
				_, err := tx.Exec(`UPDATE endpoints SET retry_limit = $1`, n)
				return err
			}))
		}
		setRetries(1) // which damages the row
		v.post(pause, "once", "a").follow().want(503)
		setRetries(0)
		s.Advance(time.Hour)
		v.post(pause, "once", "a").leadsTo("sent before")
	})
}

func TestRefusedFormsCannotFillTheStore(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		v, query := r.as("void", acl.Endpoints), "?pad="+strings.Repeat("x", 30_000)
		v.post(void+"/endpoints/new"+query, "description", strings.Repeat("x", 60_000)).want(200, "shorten it")
		v.post(void+"/endpoints/"+r.endpoint(http.StatusOK).ID+"/delete"+query, "seen", "stale").leadsTo("changed this endpoint")
		stored := Must(store.Get(t.Context(), s.Store, func(tx *store.Tx) (int64, error) {
			return db.Value[int64](tx, `SELECT sum(length(result)) FROM used_tickets`)
		}))
		if stored > 2000 {
			t.Errorf("two refusals take %d bytes", stored)
		}
	})
}
