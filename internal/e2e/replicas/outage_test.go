package replicas

import (
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
)

const (
	rotatePath = "/api/projects/void/keys/rotate"
	outageLog  = "the database is not answering; serving from memory"
)

// proxied returns a fleet with two replicas that reach the database through a proxy.
func proxied(t *testing.T) (*fleet, *pgtest.Proxy) {
	url := pgtest.URL(t)
	proxy := pgtest.NewProxy(t, url)
	return newFleet(t, url).add(2, "--database-url", proxy.URL), proxy
}

func unavailable(t *testing.T, reply bintest.Reply) {
	t.Helper()
	if reply.Want(http.StatusServiceUnavailable).Text("code") != "store_unavailable" {
		t.Fatalf("%s", reply.Body)
	}
}

func TestDatabaseCrashFailsNoUnrecordedSignatureAndLosesNoAcknowledgedKey(t *testing.T) {
	t.Parallel()
	postgres := pgtest.Start(t)
	f := newFleet(t, postgres.URL(t)).withLedgerOff().add(2)
	loads := f.loadAll()
	acknowledged := f.client(0).Post(rotatePath, `{"now":true}`).Want(http.StatusOK).Text("active")

	postgres.Crash()
	f.logs(outageLog)
	goOn(loads)
	f.client(0).Get("/readyz").Want(http.StatusOK)
	unavailable(t, f.client(0).Post(rotatePath, `{}`))
	cold := f.StartServe().Listening()
	cold.Client("").Get("/api/keys").Want(http.StatusServiceUnavailable)

	postgres.Recover(t)
	f.replicas = append(f.replicas, cold.Ready())
	if list := f.agrees(); list.Active != acknowledged || len(list.Keys) != 2 {
		t.Errorf("after the crash the list is %+v", list)
	}
	f.healed()
	goOn(loads)
}

func TestFrozenConnectionsFailOnlyRecordedSignaturesAndAreReplaced(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	proxy := pgtest.NewProxy(t, url)
	f := newFleet(t, url).withLedgerOff()
	f.Run("project", "create", "recorded").OK()
	f.add(2, "--database-url", proxy.URL)
	loads := f.loadAll()

	proxy.Freeze()
	cold := f.StartServe("--database-url", proxy.URL)
	refusesInTime(t, f.client(1), "recorded")
	unavailable(t, f.client(0).Post(rotatePath, `{}`))
	f.logs(outageLog)
	goOn(loads)
	f.client(1).Get("/readyz").Want(http.StatusOK)
	f.Run("rotate", "--now").OK()

	proxy.Thaw()
	f.replicas = append(f.replicas, cold.Listening().Ready())
	f.agrees()
	f.healed()
	c := f.client(1)
	bintest.Eventually(t, "recording to resume", func() bool { return c.Post("/api/projects/recorded/sign", snapshot).Status == http.StatusOK })
	goOn(loads)
}

func TestUnrecordedSigningEndsAfterMaxStaleAndResumesWithTheDatabase(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	proxy := pgtest.NewProxy(t, url)
	c := newFleet(t, url).withLedgerOff().add(1, "--database-url", proxy.URL, "--max-stale", "3s").client(0)
	proxy.Freeze()
	bintest.Eventually(t, "signing to stop", func() bool { return c.Post("/api/sign", snapshot).Text("code") == "store_unavailable" })
	unavailable(t, c.Get("/readyz"))
	c.Get("/api/keys").Want(http.StatusOK)
	proxy.Thaw()
	bintest.Eventually(t, "signing to resume", func() bool { return c.Post("/api/sign", snapshot).Status == http.StatusOK })
}

func TestRollingRestartFailsNoRequest(t *testing.T) {
	t.Parallel()
	f := newFleet(t, pgtest.URL(t)).add(3)
	loads := f.loadAll()
	for i, old := range f.replicas {
		loads[i].leaving.Store(true)
		old.Stop()
		loads[i].stop()
		f.Run("rotate", "--now").OK()
		f.replicas[i] = f.Serve()
		loads[i] = f.load(i)
		goOn(loads)
	}
	if list := f.agrees(); len(list.Keys) != 4 {
		t.Errorf("three rotations and three restarts left %+v", list)
	}
}

func TestReplicaThatFreezesHoldingTheWriteLockLosesIt(t *testing.T) {
	t.Parallel()
	f, proxy := proxied(t)
	loads := f.loadAll()
	proxy.FailNextCommit(pgtest.Stall)
	unavailable(t, f.client(0).Post(rotatePath, `{}`))
	if list := f.agrees(); len(list.Keys) != 1 {
		t.Errorf("a key that was never committed is in %+v", list)
	}
	f.healed()
	goOn(loads)
}

func TestWriteThatCommitsButReportsFailureDoesNoHarm(t *testing.T) {
	t.Parallel()
	f, proxy := proxied(t)
	c := f.client(0)
	lose := func(method, path string, body any) {
		t.Helper()
		proxy.FailNextCommit(pgtest.LoseReply)
		reply := c.Do(method, path, body)
		unavailable(t, reply)
		if !strings.Contains(reply.Text("detail"), "may have been made") {
			t.Fatalf("%s", reply.Body)
		}
	}
	loads := f.loadAll()

	lose(http.MethodPost, rotatePath, `{}`)
	unconfirmed := f.agrees()
	c.Post(rotatePath, `{}`).Want(http.StatusOK)
	if again := f.agrees(); len(unconfirmed.Keys) != 2 || !reflect.DeepEqual(again, unconfirmed) {
		t.Fatalf("the rotation left %+v, and its repeat %+v", unconfirmed, again)
	}
	for _, l := range loads {
		l.goesOn()
		l.stop() // a signature made just before the revocation would rightly fail to verify
	}

	made := c.Post("/api/tokens", `{"name":"producer","scopes":["sign"]}`).Want(http.StatusCreated)
	lose(http.MethodDelete, "/api/tokens/"+made.Text("id"), nil)
	revokePath := "/api/projects/void/keys/" + unconfirmed.Active + "/revoke"
	lose(http.MethodPost, revokePath, `{"reason":"stolen"}`)
	revoked := f.agrees()
	c.Post(revokePath, `{"reason":"stolen"}`).Want(http.StatusOK)
	if again := f.agrees(); len(revoked.Keys) != 1 || len(revoked.Revoked) != 2 || !reflect.DeepEqual(again, revoked) {
		t.Fatalf("the revocation left %+v, and its repeat %+v", revoked, again)
	}
	for i, r := range f.replicas {
		r.Client(made.Text("token")).Post("/api/sign", snapshot).Want(http.StatusUnauthorized)
		if err := revoked.Verify(snapshot, f.client(i).Sign(snapshot)); err != nil {
			t.Errorf("the key of the unconfirmed write: %v", err)
		}
	}
	f.Run("audit", "verify").OK()
}
