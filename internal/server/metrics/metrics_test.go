package metrics_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/server/metrics"
	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/kmstest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/testenv/witnesstest"
)

// scraper reads a server's metrics port.
type scraper struct {
	*bintest.Client
	t *testing.T
}

func scrape(t *testing.T, server *bintest.Process) scraper {
	return scraper{bintest.NewClient(t, server.ListenerURL("metrics"), ""), t}
}

func (s scraper) text() string { return string(s.Get("/metrics").Want(http.StatusOK).Body) }

// value returns -1 for a series that is absent.
func (s scraper) value(series string) float64 {
	for line := range strings.Lines(s.text()) {
		if value, ok := strings.CutPrefix(line, "voidkeys_"+series+" "); ok {
			return Must(strconv.ParseFloat(strings.TrimSpace(value), 64))
		}
	}
	return -1
}

func (s scraper) reaches(series string, least float64) {
	s.t.Helper()
	bintest.Eventually(s.t, series, func() bool { return s.value(series) >= least })
}

func (s scraper) shows(want map[string]float64) {
	s.t.Helper()
	for series, value := range want {
		if got := s.value(series); got != value {
			s.t.Errorf("%s is %v, want %v", series, got, value)
		}
	}
}

func underKMS(t *testing.T) (site *bintest.Site, kms *kmstest.KMS, arn, admin string) {
	t.Parallel()
	kms, admin = kmstest.Start(t), strings.Repeat("admin", 8)
	arn = kms.CreateKey()
	site = bintest.New(t, kms.Env()...).With("VOIDKEYS_KMS_KEY="+arn, "VOIDKEYS_ADMIN_TOKEN="+admin, "VOIDKEYS_METRICS_LISTEN=127.0.0.1:0")
	site.Run("init").OK()
	return site, kms, arn, admin
}

func TestMetricsFollowSignaturesRotationAndTampering(t *testing.T) {
	t.Parallel()
	s := New(t, instance.Config{DataDir: t.TempDir()})
	server := bintest.New(t).Serve("--data-dir", s.Config.DataDir, "--metrics-listen", "127.0.0.1:0")
	c, m := server.Client(string(s.AdminToken.Reveal())), scrape(t, server.Process)
	c.Sign([]byte("one"))
	c.Post("/api/projects/void/sign/batch", `{"snapshots":["dHdv","dGhyZWU="]}`).Want(http.StatusOK)
	c.Post("/api/projects/void/sign/batch", `{"snapshots":["dHdv",""]}`)
	c.Post("/api/projects/void/sign/webhook", []byte(`{}`)).Want(http.StatusOK)
	m.shows(map[string]float64{
		`signatures_total{kind="snapshot"}`: 3, `signatures_total{kind="webhook"}`: 1, "sign_duration_seconds_count": 3,
		`successor_published{project="void"}`: 0, `renew_before_seconds{project="void"}`: 30 * 86400,
		"ready": 1, "max_stale_seconds": 3600, "integrity_faults": 0, "row_check_failures_total": 0,
	})
	c.Get("/metrics").Want(http.StatusNotFound)
	m.Get("/api/keys").Want(http.StatusNotFound)

	c.Post("/api/projects/void/keys/rotate", `{}`).Want(http.StatusOK)
	m.reaches(`successor_published{project="void"}`, 1)
	if left := m.value(`active_key_remaining_seconds{project="void"}`); left < 2.5*3600 || left > 3*3600+1 {
		t.Errorf("%v s are left of a key that ends in three hours", left)
	}
	s.SQL(`UPDATE keys SET valid_until = valid_until + 1000`)
	m.reaches("integrity_faults", 1)
	m.reaches("row_check_failures_total", 1)
	s.SQL(`ALTER TABLE changes RENAME TO away`)
	m.reaches("database_age_seconds", 1.5)
}

func TestMetricsFollowKMSFromAColdStartToTheKillSwitch(t *testing.T) {
	site, kms, arn, admin := underKMS(t)
	kms.Disable(arn)
	server := site.StartServe("--kms-recheck", "1s").Listening()
	m := scrape(t, server.Process)
	m.reaches(`kms_calls_total{operation="Decrypt",result="refused"}`, 1)
	m.shows(map[string]float64{"ready": 0})

	kms.Enable(arn)
	m.reaches(`kms_state{state="ok"}`, 1)
	m.reaches(`kms_calls_total{operation="Decrypt",result="ok"}`, 1)
	kms.Fail("KeyUnavailableException")
	m.reaches(`kms_state{state="failing"}`, 1)
	m.reaches(`kms_calls_total{operation="Decrypt",result="unavailable"}`, 1)
	m.reaches("kms_age_seconds", 1)

	kms.Fail(kmstest.Deny)
	m.reaches(`kms_state{state="refused"}`, 1)
	server.Client(admin).Post("/api/sign", []byte("hello")).Want(http.StatusServiceUnavailable)
	m.shows(map[string]float64{
		`sign_failures_total{code="kms_refused"}`: 1, `signatures_total{kind="snapshot"}`: 0,
		`kms_state{state="ok"}`: 0, `kms_state{state="failing"}`: 0, "ready": 1,
	})
}

var loopback = []string{"--dev-networks", "127.0.0.0/8"}

// addEndpoint returns the path of an endpoint that answers with a status.
func addEndpoint(t *testing.T, c *bintest.Client, status int) string {
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
	t.Cleanup(receiver.Close)
	return c.Post("/api/projects/void/endpoints", map[string]any{"url": receiver.URL, "environment": "development"}).Want(http.StatusCreated).Header.Get("Location")
}

func TestMetricsFollowDeliveriesAndOutlastTheDatabase(t *testing.T) {
	t.Parallel()
	const waiting, overdue = `deliveries_waiting{project="void"}`, `delivery_overdue_seconds{project="void"}`
	proxy, admin := pgtest.NewProxy(t, pgtest.Start(t).URL(t)), strings.Repeat("admin", 8)
	site := bintest.New(t, "VOIDKEYS_DATABASE_URL="+proxy.URL, "VOIDKEYS_ADMIN_TOKEN="+admin, "VOIDKEYS_METRICS_LISTEN=127.0.0.1:0")
	site.Run("init").OK()
	idle := site.Serve(append(loopback, "--deliver=false")...)
	c, m := idle.Client(admin), scrape(t, idle.Process)
	m.shows(map[string]float64{waiting: -1})
	addEndpoint(t, c, http.StatusOK)
	addEndpoint(t, c, http.StatusBadGateway)
	c.Post(addEndpoint(t, c, http.StatusOK)+"/pause", `{}`).Want(http.StatusOK)
	c.Post("/api/projects/void/events", `{"type":"a"}`).Want(http.StatusAccepted)
	m.reaches(overdue, 0.1)
	m.shows(map[string]float64{waiting: 3, `endpoints{project="void",status="active"}`: 2, `endpoints{project="void",status="paused"}`: 1})

	// What waits for a retry or a resume is not overdue.
	m = scrape(t, site.Serve(append(loopback, "--retry-schedule", "1h")...).Process)
	bintest.Eventually(t, "both attempts", func() bool {
		return m.value(waiting) == 2 && m.value(`delivery_attempts_total{project="void",result="failed"}`) == 1
	})
	m.shows(map[string]float64{overdue: 0})

	proxy.Freeze()
	served := m.text()
	if !strings.Contains(served, `attempts_total{project="void",result="ok"} 1`) || strings.Contains(served, waiting) || strings.Contains(served, overdue) {
		t.Errorf("without a database, a scrape gives\n%s", served)
	}
}

// scrapeWithSlowedToken returns the metrics of a replica that has slowed the token tok_runaway.
func scrapeWithSlowedToken(t *testing.T) scraper {
	s, opts := New(t, instance.Config{DataDir: t.TempDir()}), instance.DefaultRunOptions()
	used := Must(s.Store.DB().Space(t.Context())).Used
	opts.MaxStoreSize = 2 * used
	r := s.Run(opts)
	Must(0, r.Store.TakeRoom(acl.Caller{ID: "tok_modest", Project: "void"}, 1))
	Refused(t, r.Store.TakeRoom(acl.Caller{ID: "tok_runaway", Project: "void"}, used*3/4), acl.RateLimited)

	m := metrics.New()
	deliveries := queue.New(r.Store, r.View, r.Signer, r.Ledger.Ledger, opts.Delivery)
	m.Attach(metrics.Replica{View: r.View, Signer: r.Signer, Ledger: r.Ledger, Queue: deliveries, Store: r.Store})
	server := httptest.NewServer(m.Handler())
	t.Cleanup(server.Close)
	return scraper{bintest.NewClient(t, server.URL, ""), t}
}

func TestMetricsNameTheTokenThatFillsTheStore(t *testing.T) {
	t.Parallel()
	m := scrapeWithSlowedToken(t)
	m.shows(map[string]float64{
		`storage_token_slowed{project="void",token="tok_runaway"}`: 1, `storage_token_slowed{project="void",token="tok_modest"}`: -1,
		"storage_low": 0,
	})
	promtool(t, m.text(), "check", "metrics")
}

func doc(name string) string { return filepath.Join(testenv.Root(), "docs", name) }

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := exec.Command(testenv.Program(t, "promtool"), args...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v\n%s", args, err, out)
	}
}

func TestPageRulesAndServerNameTheSameMetrics(t *testing.T) {
	site, _, _, admin := underKMS(t)
	server := site.With("VOIDKEYS_LEDGER_MIRROR=mirror", "VOIDKEYS_WITNESS="+witnesstest.Start(t).Flag()).Serve(loopback...)
	addEndpoint(t, server.Client(admin), http.StatusOK)
	m := scrape(t, server.Process)
	m.reaches(`deliveries_waiting{project="void"}`, 0)
	m.reaches("mirror_entries", 4)
	m.reaches(`witness_entries{witness="witness.example"}`, 4)
	promtool(t, m.text(), "check", "metrics")
	served := m.text() + scrapeWithSlowedToken(t).text()
	page, rules := string(Must(os.ReadFile(doc("monitoring.md")))), string(Must(os.ReadFile(doc("alerts/rules.yml"))))
	for _, name := range regexp.MustCompile(`voidkeys_\w+`).FindAllString(page+rules, -1) {
		if !strings.Contains(served, "# TYPE "+name+" ") {
			t.Errorf("%s is not served", name)
		}
	}
	for _, match := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(rules, -1) {
		if !strings.Contains(page, "`"+match[1]+"`") {
			t.Errorf("the page lacks %s", match[1])
		}
	}
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	t.Parallel()
	promtool(t, "", "test", "rules", doc("alerts/rules_test.yml"))
}
