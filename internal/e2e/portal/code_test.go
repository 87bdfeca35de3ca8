package portal

import (
	"html"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/receivertest"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// request is one call of a page's code. The programs in testdata print the names of those that pass.
type request struct {
	Name, Format, Secret, Body string
	Headers                    map[string]string
}

func TestCodeOnAnEndpointsPageAcceptsItsDeliveryAndNoForgery(t *testing.T) {
	t.Parallel()
	arrivals := make(chan request, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got := request{Body: string(body), Headers: map[string]string{}}
		for name := range r.Header {
			got.Headers[strings.ToLower(name)] = r.Header.Get(name)
		}
		arrivals <- got
	}))
	t.Cleanup(receiver.Close)
	site := bintest.New(t)
	api := site.Serve("--dev-networks", "127.0.0.0/8").Client(site.AdminToken())
	deliver := func(format, eventType string) (got request, id string) {
		made := api.Post(project+"/endpoints", map[string]any{
			"url": receiver.URL, "environment": "development", "tenantId": "acme", "format": format, "eventTypes": []string{eventType},
		}).Want(http.StatusCreated)
		api.Post(project+"/events", `{"type":"`+eventType+`","tenantId":"acme","data":{"text":"Åsa"}}`).Want(http.StatusAccepted)
		got = <-arrivals
		got.Name, got.Format, got.Secret = eventType, format, made.Text("secret")
		return got, made.Text("id")
	}
	read := pagesOfLink(t, api.Post(project+"/portal-links", `{"tenantId":"acme","scopes":["read"]}`).Text("url"))

	anothers, _ := deliver("quorvyn", "another")
	requests, formats := []request{}, []string{"void", "quorvyn", "standard"}
	for _, format := range formats {
		genuine, id := deliver(format, format)
		requests = slices.Concat(requests, []request{genuine}, forgeriesOf(genuine, anothers))
		if err := os.Mkdir(site.Path(format), 0o700); err != nil {
			t.Fatal(err)
		}
		files := map[string]string{"Node": "verify.mjs", "Python": "verify.py", "Go": "verify.go"}
		for _, found := range regexp.MustCompile(`data-language="(\w+)">([^<]*)`).FindAllStringSubmatch(read("/"+id), -1) {
			site.Write(format+"/"+files[found[1]], []byte(html.UnescapeString(found[2])))
		}
	}
	encoded, _ := json.Marshal(requests)
	site.Write("requests.json", encoded)
	site.Write("go.mod", []byte("module customer\n\ngo 1.21\n"))

	for file, command := range map[string]func(*testing.T) []string{
		"run.mjs": func(t *testing.T) []string { return []string{testenv.Program(t, "node")} },
		"run.py":  func(t *testing.T) []string { return []string{receivertest.PythonWith(t, "cryptography"), "-B"} },
		"run.go":  func(*testing.T) []string { return []string{"go", "run", "-race=false"} },
	} {
		t.Run(file, func(t *testing.T) {
			source, err := os.ReadFile("testdata/customer/" + file)
			if err != nil {
				t.Fatal(err)
			}
			args := append(command(t), site.Write(file, source))
			program := exec.CommandContext(t.Context(), args[0], args[1:]...)
			program.Dir = site.Path()
			if passed, err := program.CombinedOutput(); err != nil || !slices.Equal(strings.Fields(string(passed)), formats) {
				t.Errorf("%v; these passed:\n%s", err, passed)
			}
		})
	}
}

// pagesOfLink follows a link, and returns what reads a page below the one that it led to.
func pagesOfLink(t *testing.T, link string) func(path string) string {
	jar, _ := cookiejar.New(nil)
	client := &http.Client{Jar: jar, Transport: bintest.NewClient(t, link, "").Transport}
	get := func(address string) (page, at string) {
		reply, err := client.Get(address)
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		content, _ := io.ReadAll(reply.Body)
		return string(content), reply.Request.URL.String()
	}
	_, first := get(link)
	return func(path string) string {
		page, _ := get(first + path)
		return page
	}
}

func forgeriesOf(genuine, anothers request) []request {
	// withSecret signs as a thief who has the secret could, or as the sender did long ago.
	withSecret := func(name string, r request, age time.Duration) request {
		r.Name, r.Secret, r.Headers = name, genuine.Secret, maps.Clone(r.Headers)
		shared, body, at := secret.Text(r.Secret), []byte(r.Body), time.Now().Add(-age)
		headers := wire.VoidHeaders(shared, at, body)
		switch r.Format {
		case "standard":
			headers, _ = wire.StandardHeaders(shared, "id", at, body)
		case "quorvyn":
			headers = wire.QuorvynHeaders(shared, "a", "id", []wire.Header{{Name: "X-Quorvyn-Timestamp", Value: r.Headers["x-quorvyn-timestamp"]}}, body)
		}
		for _, h := range headers {
			r.Headers[strings.ToLower(h.Name)] = h.Value
		}
		return r
	}
	altered, bare, wrongSecret := genuine, genuine, genuine
	altered.Name, altered.Body = "altered", genuine.Body+" "
	bare.Name, bare.Headers = "bare", map[string]string{}
	wrongSecret.Name, wrongSecret.Secret = "wrong-secret", anothers.Secret
	if genuine.Format == "quorvyn" {
		return []request{altered, bare, wrongSecret, withSecret("stolen-secret", altered, 0), withSecret("forwarded", anothers, 0)}
	}
	return []request{altered, bare, wrongSecret, withSecret("stale", genuine, time.Hour)}
}
