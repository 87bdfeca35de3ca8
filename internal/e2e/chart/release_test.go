//go:build helm

package chart

import (
	"crypto/rand"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/issuertest"
	"github.com/voidkeys/voidkeys/internal/testenv/kmstest"
	"github.com/voidkeys/voidkeys/internal/testenv/kubetest"
	"github.com/voidkeys/voidkeys/internal/testenv/mototest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	"github.com/voidkeys/voidkeys/internal/testenv/witnesstest"
)

const (
	core       = "/api/v1/namespaces/keys/"
	batch      = "/apis/batch/v1/namespaces/keys/"
	deployment = "/apis/apps/v1/namespaces/keys/deployments/voidkeys"
	upgradeJob = batch + "jobs/voidkeys-upgrade"
)

var chart = filepath.Join(testenv.Root(), "deploy", "helm")

// A release is the chart in a namespace that enforces the restricted Pod Security standard, and all that its pods talk to.
type release struct {
	*kubetest.Cluster
	t        *testing.T
	operator *bintest.Site
	postgres *pgtest.Server
	s3       *mototest.Moto
	secrets  map[string]string
}

func newRelease(t *testing.T, collectorURL string) *release {
	r := &release{Cluster: kubetest.Start(t), t: t, postgres: pgtest.Start(t), s3: mototest.Start(t)}
	r.operator = bintest.New(t, "HELM_KUBEAPISERVER="+r.URL, "HELM_KUBECAFILE="+r.Roots, "HELM_KUBETOKEN="+r.Admin.Token, "HELM_NAMESPACE=keys")
	r.Admin.Post("/api/v1/namespaces", `{"metadata": {"name": "keys", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`).
		Want(http.StatusCreated)
	r.s3.Put("mirror", nil)
	r.s3.Put("backups", nil)
	kms, databaseURL := kmstest.Start(t), r.postgres.PasswordURL(t)

	r.secrets = map[string]string{
		"password": rand.Text(), "admin": rand.Text() + rand.Text(), "sso": issuertest.ClientSecret, "otlp": "x-api-key=" + rand.Text(),
		"aws": "[default]\naws_access_key_id=test\naws_secret_access_key=test\n",
		// The API server's certificate is for 127.0.0.1, so it suits the servers too.
		"tls.crt": string(must(os.ReadFile(r.Roots))), "tls.key": string(must(os.ReadFile(r.Key))),
	}
	r.postgres.SetPassword(t, r.secrets["password"])
	r.Admin.Post(core+"secrets", r.secret()).Want(http.StatusCreated)

	blanks := map[string]string{
		"KMS": kms.URL, "KEY": kms.CreateKey(), "S3": r.s3.URL, "DATABASE": databaseURL, "COLLECTOR": collectorURL,
		"ISSUER": issuertest.StartProvider(t).URL, "WITNESS": witnesstest.Start(t).Flag(),
	}
	values := os.Expand(string(must(os.ReadFile("testdata/values.yaml"))), func(name string) string { return blanks[name] })
	r.operator.Write("values.yaml", []byte(values))
	return r
}

func (r *release) secret() any {
	return map[string]any{"metadata": map[string]string{"name": "voidkeys"}, "stringData": r.secrets}
}

func (r *release) helm(args ...string) *bintest.Process {
	return r.operator.Exec(testenv.Program(r.t, "helm"), args...)
}

// apply starts install, upgrade or template, with changes to the values.
func (r *release) apply(command string, changes ...string) *bintest.Process {
	args := []string{command, "voidkeys", chart, "--values=values.yaml"}
	for _, change := range changes {
		args = append(args, "--set="+change)
	}
	return r.helm(args...)
}

// until is the value that lets pods create a store for so long.
func until(left time.Duration) string {
	return "init.until=" + time.Now().Add(left).UTC().Format(time.RFC3339)
}

// finishUpgradeJob runs Helm's hook, and plays the part of the controller of jobs.
func (r *release) finishUpgradeJob() *pod {
	p := r.pod(upgradeJob)
	p.run().OK()

	var job map[string]any
	r.Admin.Get(upgradeJob).Decode(&job)
	now := time.Now().UTC().Format(time.RFC3339)
	job["status"] = map[string]any{
		"startTime": now, "completionTime": now, "succeeded": 1,
		"conditions": []map[string]string{{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}},
	}
	r.Admin.Do(http.MethodPut, upgradeJob+"/status", job).Want(http.StatusOK)
	return p
}

// decode matches names in any case, which spares the structs their tags.
func decode(reply bintest.Reply, into any) {
	if err := json.Unmarshal(reply.Body, into, json.MatchCaseInsensitiveNames(true)); err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
