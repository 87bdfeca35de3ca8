//go:build dashboard

package metrics_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/testenv/witnesstest"
)

const prometheusConfig = `
global: {scrape_interval: 250ms, evaluation_interval: 250ms}
rule_files: [%q]
scrape_configs: [{job_name: voidkeys, static_configs: [{targets: [%q]}]}]
`

var (
	asGrafana   = strings.NewReplacer("$job", "voidkeys", "$instance", ".*", "$project", ".*", "$__rate_interval", "1m")
	labelValues = regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
	metricName  = regexp.MustCompile(`voidkeys_\w+|\w+\{`)
)

type panel struct {
	Targets []struct {
		Expr string `json:"expr"`
	} `json:"targets"`
	Panels []panel `json:"panels"` // of the dashboard, or of a row that is folded
}

func (p panel) queries() (all []string) {
	for _, target := range p.Targets {
		all = append(all, target.Expr)
	}
	for _, inner := range p.Panels {
		all = append(all, inner.queries()...)
	}
	return all
}

// dashboardQueries returns the queries of the panels and of the variables.
func dashboardQueries(t *testing.T) []string {
	text := Must(os.ReadFile(filepath.Join(testenv.Root(), "deploy", "grafana", "voidkeys.json")))
	var top panel
	var dashboard struct {
		Templating struct {
			List []struct {
				Type  string `json:"type"`
				Query string `json:"query"`
			} `json:"list"`
		} `json:"templating"`
	}
	Must(0, json.Unmarshal(text, &top))
	Must(0, json.Unmarshal(text, &dashboard))
	queries := top.queries()
	if len(queries) == 0 || len(queries) != strings.Count(string(text), `"expr"`) {
		t.Fatalf("found %d queries, which is not all", len(queries))
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, labelValues.ReplaceAllString(variable.Query, `count by ($2) ($1) unless on ($2) vector(0)`))
		}
	}
	return queries
}

// finds fails the test if Prometheus refuses a query, and reports whether it has a result.
func finds(prometheus *bintest.Client, query string) bool {
	var reply struct {
		Data struct {
			Result []any `json:"result"`
		} `json:"data"`
	}
	prometheus.Get("/api/v1/query?query=" + url.QueryEscape(query)).Want(http.StatusOK).Decode(&reply)
	return len(reply.Data.Result) > 0
}

func TestEveryQueryOfTheDashboardFindsDataInPrometheus(t *testing.T) {
	program := testenv.Program(t, "prometheus")
	site, _, _, admin := underKMS(t)
	server := site.With("VOIDKEYS_LEDGER_MIRROR=mirror", "VOIDKEYS_WITNESS="+witnesstest.Start(t).Flag()).Serve(loopback...)
	c, address := server.Client(admin), bintest.FreeAddress(t)
	addEndpoint(t, c, http.StatusOK)
	config := site.Write("prometheus.yml", fmt.Appendf(nil, prometheusConfig, doc("alerts/rules.yml"), strings.TrimPrefix(server.ListenerURL("metrics"), "http://")))
	process := site.Exec(program, "--config.file", config, "--storage.tsdb.path", site.Path("tsdb"), "--web.listen-address", address)
	prometheus := bintest.NewClient(t, "http://"+address, "")
	process.Await("Prometheus to start", func() bool {
		reply, err := prometheus.Try(http.MethodGet, "/-/ready", nil)
		return err == nil && reply.Status == http.StatusOK
	})
	process.Await("traffic in several scrapes, and the alert about a new admin token", func() bool {
		c.Sign([]byte("a draft"))
		c.Post("/api/projects/void/events", `{"type":"a"}`).Want(http.StatusAccepted)
		c.Get("/nowhere")
		return finds(prometheus, `changes(voidkeys_project_signatures_total[1m]) > 3 and on () ALERTS{alertstate="firing"} and on () voidkeys_witness_entries`)
	})

	for _, query := range dashboardQueries(t) {
		query = asGrafana.Replace(query)
		if !finds(prometheus, query) {
			t.Errorf("%s finds nothing", query)
		}
		for _, name := range metricName.FindAllString(query, -1) { // "or" would hide one that is missing
			if name = strings.TrimSuffix(name, "{"); !finds(prometheus, name) {
				t.Errorf("there is no metric %s", name)
			}
		}
	}
}
