package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func TestNoCommandReadsAHugeFileIntoMemory(t *testing.T) {
	t.Parallel()
	site := bintest.New(t)
	server := site.Serve()
	site.Write("keys.json", server.Client("").Get("/api/keys").Body)
	site.Write("small", []byte("{}"))
	Must(0, os.Truncate(site.Write("huge", nil), 2<<30)) // It takes no room on the disk.
	remote := " --url " + server.URL + " --token-file " + site.Data("admin.token")

	for _, command := range []string{
		"publish huge" + remote,
		"sign huge" + remote,
		"sign small --url " + server.URL + " --token-file huge",
		"receipt --signature huge --url " + server.URL,
		"verify --keys keys.json huge",
		"verify --keys huge small",
		"verify --keys keys.json --signature huge small",
		"verify --keys keys.json --receipt huge small",
		"evidence --keys " + server.URL + "/api/keys --out evidence huge",
		"revoke " + site.Keys().Active + " --reason drill --yes --keep-checkpoint huge" + remote,
		"endpoint create https://receiver.test --secret-file huge" + remote,
	} {
		p := site.Run(strings.Fields(command)...)
		if p.ExitCode() == 0 || !strings.Contains(p.Output(), "too large") {
			t.Errorf("%s: exit %d, %.300s", command, p.ExitCode(), p.Output())
		}
	}
}

func TestCommandsNameAProxysSizeLimit(t *testing.T) {
	t.Parallel()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusRequestEntityTooLarge)
		_, _ = io.WriteString(w, "<html>413 Request Entity Too Large</html>")
	}))
	defer proxy.Close()
	site := bintest.New(t, "VOIDKEYS_URL="+proxy.URL, "VOIDKEYS_TOKEN=any")
	site.Write("event.json", []byte(`{"type":"message.created"}`))
	for _, command := range []string{"sign event.json", "publish event.json", "endpoint create https://receiver.test"} {
		p := site.Run(strings.Fields(command)...)
		p.Exits(1, "proxy", "size limit")
		if strings.Contains(p.Stderr(), "check that the URL") {
			t.Errorf("%s blames the URL: %s", command, p.Stderr())
		}
	}
}
