package main

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

func TestSessionsAreListedAndEndedOnTheStoreAndThroughAServer(t *testing.T) {
	t.Parallel()
	site := bintest.New(t)
	server := site.Serve()
	for _, on := range [][]string{nil, {"--url", server.URL, "--token-file", site.Data("admin.token")}} {
		run := func(args ...string) string { return site.Run(append(args, on...)...).OK() }
		reply, err := http.PostForm(server.URL+"/portal/sign-in", url.Values{"token": {site.AdminToken()}})
		if err != nil {
			t.Fatal(err)
		}
		reply.Body.Close()

		list := run("session", "list", "--project", "void")
		id := regexp.MustCompile(`ses_\w+`).FindString(list)
		if id == "" || !strings.Contains(list, "admin@*") {
			t.Fatalf("the list is\n%s", list)
		}
		if said := run("session", "end", id); !strings.Contains(said, "Ended "+id) {
			t.Errorf("it said %q", said)
		}
		if list := run("session", "list"); strings.Contains(list, "ses_") {
			t.Errorf("the list is still\n%s", list)
		}
	}
}
