package main

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/voidkeys/voidkeys/internal/testenv"
)

func readDoc(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testenv.Root(), name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func commands() []*kong.Node { return newParser(new(cli), "").Model.Leaves(true) }

// Settings are the flags in groups. A command's own flags are described by its help.
func TestManualHasEverySettingAndItsDefault(t *testing.T) {
	tables := readDoc(t, "docs/configuration.md") + readDoc(t, "docs/rotation.md")
	for _, command := range commands() {
		for _, flag := range slices.Concat(command.AllFlags(true)...) {
			if flag.Help == "" {
				t.Errorf("--%s of %s has no help", flag.Name, command.Path())
			}
			if flag.Group == nil || flag.Name == "ledger-mode" { // the ledger's page has a table of the modes
				continue
			}
			want := "(?m)^\\| `--" + flag.Name + "`"
			if flag.Default != "" {
				want += " \\| `" + regexp.QuoteMeta(flag.Default) + "` \\|"
			}
			if !regexp.MustCompile(want).MatchString(tables) {
				t.Errorf("the manual lacks --%s of %s, or its default %q", flag.Name, command.Path(), flag.Default)
			}
		}
	}
}

func TestManualNamesOnlyFlagsThatExist(t *testing.T) {
	known := map[string]bool{"--raw": true, "--jq": true, "--recursive": true, "--key-id": true} // of kubectl, gh and aws
	for _, command := range commands() {
		for _, flag := range slices.Concat(command.AllFlags(true)...) {
			known["--"+flag.Name] = true
		}
	}
	for _, page := range []string{
		"adoption", "archives", "configuration", "delivery", "evidence", "identity", "ledger", "limits", "mirror", "monitoring",
		"operations", "people", "producing", "rotation", "security", "tenants",
	} {
		for _, name := range regexp.MustCompile(`--[a-z][a-z0-9-]+`).FindAllString(readDoc(t, "docs/"+page+".md"), -1) {
			if !known[name] {
				t.Errorf("%s.md names %s, which no command takes", page, name)
			}
		}
	}
}

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	example := regexp.MustCompile(`(?m)^ +voidkeys ([^>|#\n]*)`)
	word := regexp.MustCompile(`"[^"]*"|'[^']*'|\S+`)
	for _, command := range commands() {
		shown := false
		for _, match := range example.FindAllStringSubmatch(command.Detail, -1) {
			args := word.FindAllString(match[1], -1)
			for i, arg := range args {
				args[i] = strings.Trim(arg, `"'`)
			}
			call, err := newParser(new(cli), args[0]).Parse(args)
			if err != nil {
				t.Errorf("voidkeys %s: %v", match[1], err)
				continue
			}
			shown = shown || call.Selected().Path() == command.Path()
		}
		if !shown {
			t.Errorf("the help of %s shows no example of it", command.Path())
		}
	}
}

func TestEveryLinkLeadsToAFileAndAHeading(t *testing.T) {
	pages, err := fs.Glob(os.DirFS(testenv.Root()), "docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	link := regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`)
	for _, page := range append(pages, "README.md", "sdk/node/README.md", "sdk/python/README.md", "sdk/go/receiver/README.md", "sdk/go/client/README.md") {
		for _, match := range link.FindAllStringSubmatch(readDoc(t, page), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(filepath.Join(testenv.Root(), target)); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(readDoc(t, target)), anchor) {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
}

func anchors(page string) []string {
	var found []string
	dropped := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.+)`).FindAllStringSubmatch(page, -1) {
		found = append(found, strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return found
}

func TestFilesThatKeysDependOnCanBeReadInADay(t *testing.T) {
	page, err := os.ReadFile("../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	lines := 0
	for _, name := range regexp.MustCompile("`([a-z/]+\\.go)`").FindAllSubmatch(page, -1) {
		source, err := os.ReadFile("../../internal/" + string(name[1]))
		if err != nil {
			t.Error(err)
		}
		lines += bytes.Count(source, []byte("\n"))
	}
	if lines == 0 || lines > 4000 {
		t.Errorf("the files have %d lines, want up to 4,000", lines)
	}
}
