package metrics_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/server/metrics"
	"github.com/voidkeys/voidkeys/internal/signer"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

func TestRequestsAreCountedUnderLabelsThatNoCallerChooses(t *testing.T) {
	t.Parallel()
	site := bintest.New(t)
	server := site.Serve("--metrics-listen", "127.0.0.1:0", "--public-listen", "127.0.0.1:0")
	c, m := server.Client(site.AdminToken()), scrape(t, server.Process)
	c.Sign([]byte("one"))
	server.Client("").Post("/api/sign", []byte("two")).Want(http.StatusUnauthorized)
	bintest.NewClient(t, server.ListenerURL("public"), "").Get("/.well-known/jwks.json").Want(http.StatusOK)
	for _, chosen := range []string{"CHOSEN1", "CHOSEN2"} {
		c.Get("/" + chosen)
		c.Get("/portal/" + chosen)
		c.Get("/portal/assets/" + chosen)
		c.Get("/portal/projects/" + chosen + "/audit")
		c.Do(chosen, "/api/sign", nil)
		c.Do(chosen, "/portal/", nil)
		c.Post("/api/projects/"+chosen+"/sign", []byte("three"))
	}
	for series, count := range map[string]float64{
		`http_requests_total{method="POST",route="/api/sign",status="200"}`:                          1,
		`http_requests_total{method="POST",route="/api/sign",status="401"}`:                          1,
		`http_requests_total{method="GET",route="/.well-known/jwks.json",status="200"}`:              1,
		`http_requests_total{method="GET",route="unmatched",status="404"}`:                           4,
		`http_requests_total{method="_OTHER",route="unmatched",status="405"}`:                        2,
		`http_request_duration_seconds_count{method="POST",route="/api/projects/{project}/sign"}`:    2,
		`http_request_duration_seconds_count{method="GET",route="/portal/projects/{project}/audit"}`: 2,
		`project_signatures_total{project="void"}`:                                                   1,
	} {
		m.reaches(series, count) // a request is counted after its reply
		m.shows(map[string]float64{series: count})
	}
	if text := m.text(); strings.Contains(text, "CHOSEN") {
		t.Errorf("a caller chose a label:\n%s", text)
	}
}

func TestThousandsOfProjectsShareABoundedSetOfSeries(t *testing.T) {
	t.Parallel()
	measured := metrics.New()
	for i := range 2 * 3000 {
		measured.ObserveSigning(signer.KindSnapshot, fmt.Sprint("p", i%3000), 1, nil, 0)
	}
	server := httptest.NewServer(measured.Handler())
	t.Cleanup(server.Close)
	m := scraper{bintest.NewClient(t, server.URL, ""), t}
	m.shows(map[string]float64{`project_signatures_total{project="p199"}`: 2, `project_signatures_total{project="(other)"}`: 2 * 2800})
	if series := strings.Count(m.text(), "voidkeys_project_signatures_total{"); series != 201 {
		t.Errorf("there are %d series", series)
	}
}
