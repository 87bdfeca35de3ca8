//go:build helm

package chart

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

func TestChartKeepsOneHistoryOfKeysThroughInstallsAndUpgrades(t *testing.T) {
	t.Parallel()
	var otlpKey atomic.Value
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		otlpKey.Store("x-api-key=" + req.Header.Get("X-Api-Key"))
	}))
	t.Cleanup(collector.Close)
	r := newRelease(t, collector.URL)

	first := install(r)
	keys := first.sign()
	first.Await("a trace with the secret header", func() bool { return otlpKey.Load() == r.secrets["otlp"] })
	checkServices(r, first)
	runJobs(r)
	rotatePassword(r, first)
	upgrade(r, first)
	refuseSecondHistories(r)

	t.Log("an install after an uninstall finds the same keys, even with leave to create a store")
	r.helm("uninstall", "voidkeys").OK()
	r.apply("install", until(time.Hour)).OK()
	if again := r.pod(deployment).serve().sign(); !reflect.DeepEqual(again, keys) {
		t.Errorf("the keys are %v, and were %v", again, keys)
	}
}

func install(r *release) *server {
	r.t.Log("one command installs, and no secret is in what Helm keeps or in a log")
	r.apply("install", until(time.Hour)).OK()
	refusal := r.Admin.Post(core+"pods", `{"metadata":{"name":"lax"},"spec":{"serviceAccountName":"voidkeys","containers":[{"name":"a","image":"a"}]}}`)
	wantText(r.t, string(refusal.Want(http.StatusForbidden).Body), "violates PodSecurity")

	p := r.pod(deployment)
	created := p.init()
	created.Exits(0, "Created a store")
	s := p.serve()
	seen := created.Output() + s.Output() + r.helm("get", "all", "voidkeys").OK()
	for name, secret := range r.secrets {
		if strings.Contains(seen, secret) {
			r.t.Errorf("the secret %s is shown", name)
		}
	}
	if created.Stdout() != "" || strings.Contains(strings.Join(s.site.Env, " "), "ADMIN_TOKEN") {
		r.t.Error("the admin token is printed, or given to a server")
	}
	wantText(r.t, string(s.client("public", "").Get("/api/ledger").Body), "keys.example.com/2027")
	return s
}

func checkServices(r *release, s *server) {
	r.t.Log("each Service reaches its listener, and none selects a job's pod")
	job := r.pod(batch + "cronjobs/voidkeys-backup")
	selects := func(selector map[string]string, p *pod) bool {
		for name, value := range selector {
			if p.Metadata.Labels[name] != value {
				return false
			}
		}
		return true
	}
	for name, want := range map[string]struct {
		path   string
		status int
	}{
		"voidkeys":         {"/api/tokens", http.StatusOK},
		"voidkeys-public":  {"/api/tokens", http.StatusNotFound},
		"voidkeys-metrics": {"/metrics", http.StatusOK},
	} {
		var service struct {
			Spec struct {
				Selector map[string]string
				Ports    []struct{ TargetPort string }
			}
		}
		decode(r.Admin.Get(core+"services/"+name).Want(http.StatusOK), &service)
		if !selects(service.Spec.Selector, s.pod) || selects(service.Spec.Selector, job) {
			r.t.Errorf("%s selects the wrong pods", name)
		}
		s.client(service.Spec.Ports[0].TargetPort, r.secrets["admin"]).Get(want.path).Want(want.status)
	}
	var budget struct {
		Spec struct {
			Selector struct{ MatchLabels map[string]string }
		}
	}
	decode(r.Admin.Get("/apis/policy/v1/namespaces/keys/poddisruptionbudgets/voidkeys").Want(http.StatusOK), &budget)
	if labels := budget.Spec.Selector.MatchLabels; !selects(labels, s.pod) || selects(labels, job) {
		r.t.Error("the disruption budget selects the wrong pods")
	}
}

func runJobs(r *release) {
	r.t.Log("the jobs run, and the backup restores")
	r.pod(batch+"cronjobs/voidkeys-rotation").run().Exits(0, "due check finished")
	p := r.pod(batch + "cronjobs/voidkeys-backup")
	backup := p.run().OK()
	p.site(p.Spec.Containers[0]).Run("restore", backup, "--ledger=s3://mirror/keys", "--dry-run", "--database-url="+r.postgres.URL(r.t)).OK()
}

func rotatePassword(r *release, s *server) {
	r.t.Log("a running server follows a new password in its Secret")
	r.secrets["password"] = rand.Text()
	r.Admin.Do(http.MethodPut, core+"secrets/voidkeys", r.secret()).Want(http.StatusOK)
	s.pod.mount(s.container, s.site)
	r.postgres.SetPassword(r.t, r.secrets["password"])
	admin := s.client("main", r.secrets["admin"])
	s.Await("a signature", func() bool { return admin.Post("/api/sign", []byte("hello")).Status == http.StatusOK })
}

// Both images are this binary. The fixtures of package instance show that an older store opens.
func upgrade(r *release, old *server) {
	r.t.Log("one command upgrades: the old image backs up first, and old servers stay until new ones are ready")
	helm := r.apply("upgrade", "image.tag=new")
	helm.Await("the hook", func() bool { return r.Admin.Get(upgradeJob).Status == http.StatusOK })
	wantText(r.t, r.pod(deployment).Spec.Containers[0].Image, ":old")
	wantText(r.t, r.finishUpgradeJob().Spec.Containers[0].Image, ":old")
	helm.OK()
	wantText(r.t, string(r.Admin.Get(deployment).Body), `"maxUnavailable":0`)
	s := r.pod(deployment).serve()
	wantText(r.t, s.Image, ":new")
	s.sign()

	old.Signal(syscall.SIGTERM)
	old.Await("readiness to fail", func() bool { return !old.passes(old.ReadinessProbe) })
	old.sign()
	old.Exits(0)
	if grace := old.pod.Spec.TerminationGracePeriodSeconds; grace < 8+60 {
		r.t.Errorf("a grace period of %d s leaves under a minute after the drain", grace)
	}
	s.Stop()
}

func refuseSecondHistories(r *release) {
	database := must(url.Parse(r.postgres.URL(r.t)))
	database.User = url.User(database.User.Username()) // the server trusts this user
	empty, newMirror := "database.url="+database.String(), "mirror=s3://mirror/other"
	refused := func(cause string, changes ...string) {
		r.t.Logf("no pod starts with %s", changes)
		r.apply("upgrade", append(changes, "image.tag=new")...).OK()
		r.pod(deployment).init().Exits(1, cause)
		r.pod(batch+"cronjobs/voidkeys-rotation").init().Exits(1, "voidkeys: ")
	}
	refused("has a history of keys", empty, until(time.Hour))
	refused("cannot be read", empty, until(time.Hour), "mirror=s3://mistyped/keys")
	refused("--until has passed", empty, newMirror)
	refused("--until has passed", empty, newMirror, until(-time.Minute))
	refused("over a day away", empty, newMirror, until(48*time.Hour))

	p := r.pod(deployment)
	p.site(p.Spec.InitContainers[0]).Run("init").Exits(0, "Created a store")
	refused("different histories", empty)
}

func TestChartRefusesMistakenValues(t *testing.T) {
	t.Parallel()
	site := bintest.New(t)
	site.Write("values.yaml", []byte(manualValues(t)))
	template := func(args ...string) *bintest.Process {
		return site.Exec(testenv.Program(t, "helm"), append([]string{"template", "voidkeys", chart, "--values=values.yaml"}, args...)...)
	}
	// This is what a GitOps tool applies.
	rendered := template().OK()
	if strings.Count(rendered, "- init\n") != strings.Count(rendered, "- --until=now\n") {
		t.Errorf("a pod may create a store:\n%s", rendered)
	}
	wantText(t, template("--set=upgradeFrom=voidkeys:old", "--show-only=templates/upgrade.yaml").OK(), `image: "voidkeys:old"`)

	for change, cause := range map[string]string{
		"replica=2":                                   "replica",
		"services.public.typ=LoadBalancer":            "typ",
		"settings.trusted-proxy=10.0.0.0/8":           "trusted-proxy",
		"settings.sso-client-secret=s":                "sso-client-secret",
		"environment.OTEL_EXPORTER_OTLP_HEADERS=a":    "OTEL_EXPORTER_OTLP_HEADERS",
		"database.url=postgres://u:password@db/name":  "/database/url",
		"database.url=postgres://db/name?password=pw": "/database/url",
		"mirror=":           "/mirror",
		"kmsKeys={file:/k}": "/kmsKeys",
		"init.until=1h":     "/init/until",
		until(time.Hour) + ",secrets.adminToken=null": "needs secrets.adminToken",
	} {
		template("--set="+change).Exits(1, cause)
	}
}

// manualValues returns the example in the manual.
func manualValues(t *testing.T) string {
	page := string(must(os.ReadFile(filepath.Join(testenv.Root(), "docs", "kubernetes.md"))))
	_, example, found := strings.Cut(page, "```yaml\n")
	if !found {
		t.Fatal("the manual has no example of values")
	}
	example, _, _ = strings.Cut(example, "```")
	return example
}

func wantText(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%.2000s\nlacks %q", text, part)
	}
}
