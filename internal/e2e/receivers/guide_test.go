package receivers

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/receivertest"
)

func guide() string {
	return string(must(os.ReadFile(filepath.Join(testenv.Root(), "docs", "RECEIVING_WEBHOOKS.md"))))
}

// example returns the first code block under a heading of the guide.
func example(t *testing.T, heading string) []byte {
	t.Helper()
	block := regexp.MustCompile("(?s)\n### " + heading + "\n.*?```\\w+\n(.*?)```").FindStringSubmatch(guide())
	if block == nil {
		t.Fatalf("the guide has no example under %q", heading)
	}
	return []byte(block[1])
}

// startExample runs the guide's example, changed for a format as the guide says.
func startExample(t *testing.T, language receivertest.Language, format string, env ...string) *bintest.Process {
	site := bintest.New(t, env...)
	changed := func(heading string) []byte {
		return bytes.Replace(example(t, heading), []byte(`"void"`), []byte(strconv.Quote(format)), 1)
	}
	switch language.Name {
	case receivertest.Node.Name:
		// import does not look in NODE_PATH, so both packages are linked to where an install puts them.
		express, err := exec.Command(testenv.Program(t, "node"), "-p", `path.dirname(require.resolve("express"))`).Output()
		if err != nil {
			testenv.Missing(t, "express in NODE_PATH")
		}
		site.Exec(testenv.Program(t, "mkdir"), "node_modules").OK()
		site.Exec(testenv.Program(t, "ln"), "-s", strings.TrimSpace(string(express)), "node_modules/express").OK()
		site.Exec(testenv.Program(t, "ln"), "-s", filepath.Join(testenv.Root(), "sdk", "node"), "node_modules/voidkeys-receiver").OK()
		return language.Start(t, site.Write("app.mjs", changed("Express")), env...)
	case receivertest.Python.Name:
		receivertest.PythonWith(t, "flask")
		return language.Start(t, site.Write("app.py", changed("Flask")), env...)
	default:
		return language.Start(t, site.Write("app.go", changed("net/http")), env...)
	}
}

func runOneLiner(t *testing.T, address string) {
	t.Helper()
	testenv.Program(t, "curl")
	testenv.Program(t, "openssl")
	before, after, found := strings.Cut(string(example(t, "Send a test request")), "http://127.0.0.1:8787/webhook")
	if !found {
		t.Fatal("the one-liner does not send to the samples' address")
	}
	site := bintest.New(t, "VOID_WEBHOOK_SECRET="+sharedSecret)
	if status := site.Exec(testenv.Program(t, "sh"), "-c", before+address+after).OK(); status != "200" {
		t.Errorf("the one-liner printed %q", status)
	}
}

func TestGuideExamplesReceiveWebhooks(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, language receivertest.Language) {
		receivesWebhooks(t, func(env ...string) *bintest.Process { return startExample(t, language, void, env...) })
	})
}

func TestGuideFetchStyleHandlerReceivesWebhooks(t *testing.T) {
	t.Parallel()
	site := bintest.New(t)
	site.Exec(testenv.Program(t, "mkdir"), "node_modules").OK()
	site.Exec(testenv.Program(t, "ln"), "-s", filepath.Join(testenv.Root(), "sdk", "node"), "node_modules/voidkeys-receiver").OK()
	site.Write("route.mjs", example(t, "A fetch-style handler"))
	server := site.Write("serve.mjs", must(os.ReadFile("testdata/serve-handler.mjs")))
	receivesWebhooks(t, func(env ...string) *bintest.Process { return receivertest.Node.Start(t, server, env...) })
}

func receivesWebhooks(t *testing.T, start func(env ...string) *bintest.Process) {
	r := newRequest(void)
	app := start("PORT=0", "VOID_WEBHOOK_SECRET="+sharedSecret, "KEYS_URL="+serveKeys(t, r.now).URL)
	address := receivertest.Listening(app) + "/webhook"

	wantStatus(t, "a delivery", address, r, http.StatusOK)
	app.Await("the event in the log", func() bool {
		return strings.Contains(app.Output(), fmt.Sprintln("received", r.eventID, len(snapshot)))
	})
	wantStatus(t, "a copy", address, r, http.StatusConflict)
	for _, c := range append(bodyCases(), largeCases...) {
		wantStatus(t, c.name, address, c.build(void), c.status())
	}
	for _, c := range headerCases(void) {
		wantStatus(t, c.name, address, c.build(void), c.status())
	}
	wantStatus(t, "another format", address, newRequest(quorvyn), http.StatusUnauthorized)
	runOneLiner(t, address)
}

func TestGuideOneLinerPassesTheSamples(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, language receivertest.Language) {
		runOneLiner(t, receivertest.StartSample(t, language, sharedSecret, active.spki()))
	})
}

func TestGuideListsEveryCodeWithItsStatus(t *testing.T) {
	listed := map[string]int{}
	for _, row := range regexp.MustCompile(`(?m)^\| (\d+) \| (.+)`).FindAllStringSubmatch(guide(), -1) {
		for _, code := range regexp.MustCompile(`\w+`).FindAllString(row[2], -1) {
			listed[code] = must(strconv.Atoi(row[1]))
		}
	}
	if !maps.Equal(listed, statuses) {
		t.Errorf("the guide lists %v, want %v", listed, statuses)
	}
}
