//go:build deploy

package deploy

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/witnesstest"
)

const portalOrigin = "https://keys.example.com"

// The steps share one apply, because that is where the time goes.
func TestExampleDeploysAWorkingServiceAndIsDestroyed(t *testing.T) {
	t.Parallel()
	a, witness := newAccount(t), witnesstest.Start(t)
	a.configure(`public_portal = %q
		portal_name = "Example keys"
		witnesses = [{ key = %q, url = %q }]
		witness_interval = "1s"`, portalOrigin, witness.Key, witness.URL)
	a.terraform("example", "apply").OK()
	a.terraform("example", "plan", "-detailed-exitcode").OK()
	if started := a.aws("ecs", "list-tasks", "--cluster", "voidkeys", "--family", "voidkeys-init", "--query", "length(taskArns)"); started != "1" {
		t.Errorf("an apply and a plan started init %s times", started)
	}

	c := newCluster(a)
	token := c.adminToken(t)
	if strings.Contains(read(t, a.Path("example", "terraform.tfstate")), token) {
		t.Error("the state holds the admin token")
	}
	if !c.keyIs(t, "multi_region") {
		t.Error("a new key is not multi-Region")
	}

	onlyInitStartsAHistory(t, c, token)
	theJobRotatesAndAlarmsHearOfIt(t, c)
	serversSignOnlyOnTheInternalPort(t, c, token)
	thePublicPortServesTheLedgerAndTenants(t, c, token)
	anAlarmHearsOfAPausedEndpoint(t, c, token)
	alarmsHearOfEachFault(t, c, token, witness)
	theRunbookRestoresIntoANewDatabase(t, c, token)
	outputsStartTasks(t, a)

	a.terraform("example", "plan", "-destroy", "-refresh=false").Exits(1, "aws_kms_key.wrap[0]", "prevent_destroy")
	a.terraform("example", "state", "rm", "module.voidkeys.aws_kms_key.wrap").OK()
	aMigrationRestoresFromS3(t, c)

	a.terraform("example", "destroy", "-auto-approve", "-refresh=false", "-parallelism=30").OK()
	if left := a.state(); len(left) > 0 {
		t.Errorf("the destroy left %s", slices.Collect(maps.Keys(left)))
	}
}

func (c *cluster) keyIs(t *testing.T, attribute string) bool {
	var key map[string]any
	decode(t, string(c.resources["aws_kms_key.wrap[0]"]), &key)
	return key[attribute] == true
}

func onlyInitStartsAHistory(t *testing.T, c *cluster, token string) {
	c.task(t, "serve").start().Exits(1, "voidkeys init")
	backup := c.task(t, "backup")
	if p := backup.start().Wait(); !c.counts(t, "BackupFailed", backup, p) || c.counts(t, "BackupFinished", backup, p) {
		t.Error("the alarms would miss a failed backup")
	}
	rotate := c.task(t, "rotate")
	failed := rotate.start()
	failed.Exits(1)
	if !c.counts(t, "DueCheckFailed", rotate, failed) || c.counts(t, "DueCheckFinished", rotate, failed) {
		t.Error("the alarms would miss a failed job")
	}

	// The first key lives so briefly that the steps below find it in need of a successor.
	first := c.task(t, "init").with("VOIDKEYS_KEY_LIFETIME=9s", "VOIDKEYS_RENEW_BEFORE=8s", "VOIDKEYS_PUBLISH_LEAD=7s", "VOIDKEYS_KEYS_MAX_AGE=1s")
	c.watchKMS(t, first, func() {
		p := first.start()
		p.OK()
		if strings.Contains(p.Output(), token) {
			t.Error("init logs the admin token")
		}
	})
	first.site.Run("project", "update", "void", "--key-lifetime=365d").OK()
}

func theJobRotatesAndAlarmsHearOfIt(t *testing.T, c *cluster) {
	serve, rotate := c.task(t, "serve"), c.task(t, "rotate")
	// A server looks when it starts, and then not for a minute.
	bintest.Eventually(t, "the warning that the alarm counts", func() bool {
		server := serve.start()
		server.Listening().Ready().Stop()
		return c.counts(t, "KeyNearItsEnd", serve, server)
	})
	if keys := serve.site.Keys().Keys; len(keys) != 1 {
		t.Fatalf("the server rotated by itself: %v", keys)
	}

	c.watchKMS(t, rotate, func() {
		p := rotate.start()
		p.OK()
		if !c.counts(t, "DueCheckFinished", rotate, p) || c.counts(t, "DueCheckFailed", rotate, p) {
			t.Error("the alarms would miss a job that succeeded")
		}
	})
	if keys := serve.site.Keys().Keys; len(keys) != 2 {
		t.Fatalf("the job made no successor: %v", keys)
	}
}

func serversSignOnlyOnTheInternalPort(t *testing.T, c *cluster, token string) {
	serve := c.task(t, "serve")
	c.watchKMS(t, serve, func() {
		server := serve.start().Listening().Ready()
		defer server.Stop()
		clients := map[string]*bintest.Client{"internal": server.Client(token), "public": bintest.NewClient(t, server.ListenerURL("public"), token)}
		for name, client := range clients {
			var group struct {
				HealthCheck []struct{ Path string } `json:"health_check"`
			}
			decode(t, string(c.resources[fmt.Sprintf("aws_lb_target_group.this[%q]", name)]), &group)
			client.Get(group.HealthCheck[0].Path).Want(http.StatusOK)
		}
		serve.site.With("VOIDKEYS_LISTEN=" + strings.TrimPrefix(server.URL, "http://")).Run(serve.HealthCheck.Command[2:]...).OK()

		for range 2 { // the first may only bring the job's successor forward, and wrap nothing
			clients["internal"].Post("/api/projects/void/keys/rotate", `{"now":true}`).Want(http.StatusOK)
		}
		snapshot := []byte("deployed")
		check(t, clients["public"].Keys().Verify(snapshot, clients["internal"].Sign(snapshot)))
		clients["public"].Post("/api/sign", snapshot).Want(http.StatusNotFound)
	})
}

// The load balancers forward every path, so the listeners decide what each serves.
func thePublicPortServesTheLedgerAndTenants(t *testing.T, c *cluster, token string) {
	server := c.task(t, "serve").start().Listening().Ready()
	defer server.Stop()
	internal, public := server.Client(token), bintest.NewClient(t, server.ListenerURL("public"), "")
	awaitReceipt(t, public, internal.Sign([]byte("recorded")), "?witness="+witnesstest.Name)
	public.Get("/api/ledger").Want(http.StatusOK)
	public.Get("/api/ledger/checkpoint").Want(http.StatusOK)

	link := internal.Post("/api/projects/void/portal-links", `{"tenantId":"acme","scopes":["read"]}`).Want(http.StatusCreated).Text("url")
	path, ok := strings.CutPrefix(link, portalOrigin)
	if !ok || public.Get(path).Status >= http.StatusBadRequest {
		t.Errorf("the public port does not take the link %s", link)
	}

	// What the exchange gives is of use only on the internal port.
	internal.Post("/api/oauth/token", nil).Want(http.StatusBadRequest)
	public.Post("/api/oauth/token", nil).Want(http.StatusNotFound)
}

func awaitReceipt(t *testing.T, client *bintest.Client, sig bintest.Signature, query string) (receipt []byte) {
	t.Helper()
	bintest.Eventually(t, "a receipt", func() bool {
		reply := client.Get("/api/receipts/" + base64.RawURLEncoding.EncodeToString(sig.Sig) + query)
		receipt = reply.Body
		return reply.Status == http.StatusOK
	})
	return receipt
}

func anAlarmHearsOfAPausedEndpoint(t *testing.T, c *cluster, token string) {
	const endpoints = "/api/projects/void/endpoints"
	serve := c.task(t, "serve").with("VOIDKEYS_DEV_NETWORKS=127.0.0.0/8")
	process := serve.start()
	server := process.Listening().Ready()
	defer server.Stop()
	client := server.Client(token)
	id := client.Post(endpoints, fmt.Sprintf(`{"url":%q,"environment":"development"}`, server.URL)).Want(http.StatusCreated).Text("id")
	server.Await("the endpoint's audit line", func() bool { return len(server.Logs("audit")) > 0 })
	if c.counts(t, "EndpointPaused", serve, process) {
		t.Error("the alarm counts other audit lines")
	}
	client.Post(endpoints+"/"+id+"/pause", "{}").Want(http.StatusOK)
	server.Await("the line that the alarm counts", func() bool { return c.counts(t, "EndpointPaused", serve, process) })
}

func backupReachesTheBucket(t *testing.T, c *cluster) (place string) {
	backup := c.task(t, "backup")
	c.watchKMS(t, backup, func() {
		p := backup.start()
		place = p.OK()
		if !c.counts(t, "BackupFinished", backup, p) || c.counts(t, "BackupFailed", backup, p) {
			t.Error("the alarms would miss a backup that succeeded")
		}
	})
	wantAllowed(t, backup.policy, "s3:AbortMultipartUpload", strings.Replace(place, "s3://", "arn:aws:s3:::", 1), nil)
	return place
}

func outputsStartTasks(t *testing.T, a account) {
	var outputs struct{ Commands map[string]string }
	decode(t, a.terraform("example", "output", "-json", "voidkeys").OK(), &outputs)
	for _, name := range []string{"backup", "restore", "rotate"} {
		started := a.Exec("sh", "-c", outputs.Commands[name]+" --query 'tasks[0].taskDefinitionArn'").OK()
		if !strings.Contains(started, "/voidkeys-"+name+":") {
			t.Errorf("the command for %s started %s", name, started)
		}
	}
}

// A plan is enough to render the task that a first apply with restore_from would run.
func aMigrationRestoresFromS3(t *testing.T, c *cluster) {
	backup, source := backupReachesTheBucket(t, c), c.task(t, "backup").site
	before := source.Keys()
	c.moto.Put("lists", nil)
	c.moto.Put("lists/void.json", []byte(source.Run("keys", "--json").OK()))
	c.configure(`kms_key_arns = [%q]
		restore_from = { backup = %q, key_lists = ["s3://lists/void.json"] }`, c.resources.text(t, "aws_kms_key.wrap[0]", "arn"), backup)
	c.resources = c.planned()
	c.configure("")
	clear(c.databases)

	restore := c.task(t, "restore")
	restore.start().OK()
	if after := restore.site.Keys(); after.Active != before.Active || len(after.Keys) != len(before.Keys) {
		t.Errorf("restored %v from %v", after, before)
	}
}
