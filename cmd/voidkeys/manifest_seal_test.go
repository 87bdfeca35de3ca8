//go:build unix

package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func (a archive) remove(name string) { storetest.Must(0, os.RemoveAll(a.Path("archive", name))) }

func (a archive) rename(from, to string) {
	storetest.Must(0, os.Rename(a.Path("archive", from), a.Path("archive", to)))
}

// line returns the last line that holds a phrase.
func (a archive) line(phrase string) (found string) {
	for line := range strings.Lines(a.text()) {
		if strings.Contains(line, phrase) {
			found = line
		}
	}
	return found
}

func TestEditedManifestIsRefusedByBothCommands(t *testing.T) {
	t.Parallel()
	a := newArchive(t, "a", "b")
	a.sign().OK()
	whole, first, seal := a.text(), a.line(`"path":"a"`), a.line(`"seal"`)
	bare, _, _ := strings.Cut(first, `,"signature"`)
	for name, edited := range map[string]string{
		"a line dropped":       strings.Replace(whole, first, "", 1),
		"two paths swapped":    strings.NewReplacer(`"path":"a"`, `"path":"b"`, `"path":"b"`, `"path":"a"`).Replace(whole),
		"a signature stripped": strings.Replace(whole, first, bare+"}\n", 1),
		"a file forgotten":     strings.Replace(whole, seal, `{"path":"a","forgotten":true}`+"\n"+seal, 1),
		"an exclusion added":   strings.ReplaceAll(whole, `"exclude":[`, `"exclude":["*.exe",`),
		"the folders dropped":  strings.ReplaceAll(whole, `"folders":["."],`, ""),
		"the number raised":    strings.Replace(whole, `number\":1`, `number\":9`, 1),
		"the seals dropped":    first + a.line(`"path":"b"`),
		"everything dropped":   "",
	} {
		a.Write(manifestName, []byte(edited))
		a.check().Exits(1, "seal", "--unsealed")
		a.sign("--changed", "--forget-missing").Exits(1, "nothing was changed")
		if a.text() != edited {
			t.Errorf("with %s, the manifest became\n%s", name, a.text())
		}
		a.Write(manifestName, []byte(whole))
	}
}

func TestLinesAfterTheSealVouchForNothing(t *testing.T) {
	t.Parallel()
	a := newArchive(t, "a", "b")
	a.sign().OK()
	sealed, pin := a.text(), a.digest()
	a.Write("archive/a", []byte("forged"))
	a.Write("archive/c", []byte("planted"))
	a.remove("b")
	a.sign("--changed", "--forget-missing").OK()
	a.check("--seal", pin).Exits(1, "not the one that is pinned")
	a.sign("--seal", pin).Exits(1, "not the one that is pinned")

	a.Write(manifestName, []byte(strings.TrimSuffix(a.text(), a.line(`"seal"`))))
	prints(t, a.check("--seal", pin), 1, "a: changed", "b: missing", "c: not listed", "lines after line 4")
	a.remove("c")
	a.sign().Exits(1, "a: changed", "b: missing")
	if a.text() != sealed {
		t.Errorf("the manifest keeps what was not accepted:\n%s", a.text())
	}
}

func TestAddedFileIsNamedAndFailsACompleteCheck(t *testing.T) {
	t.Parallel()
	a := newArchive(t, "a", "sub/b", ".DS_Store", "sub/Thumbs.db", "sub/c.tmp")
	a.sign("--exclude", "*.tmp").Exits(0, "2 signed", "excluded: 3")
	a.remove(".DS_Store")
	a.Write("archive/d.tmp", []byte("scratch"))
	a.sign().Exits(0, "0 signed", "number 1")
	a.check("--complete").OK()

	a.Write("archive/sub/.planted", nil)
	storetest.Must(0, os.Symlink("manifest.jsonl", a.Path("archive/link")))
	a.verify(t, 0, "sub/.planted: not listed", "link: not listed", "unlisted: 2")
	prints(t, a.check("--complete"), 1, "2 of 4")
	a.sign("--include", "*.tmp").Exits(0, "4 signed")
	a.check("--complete").OK()
}

func TestTwinNamesNeedTwoFiles(t *testing.T) {
	t.Parallel()
	for _, twins := range [][2]string{{"caf\u00e9", "cafe\u0301"}, {"cafe\u0301", "caf\u00e9"}, {"README", "readme"}} {
		a := newArchive(t)
		storetest.Must(0, os.Mkdir(a.Path("archive"), 0o700))
		a.Write("archive/"+twins[0], []byte("the same"))
		a.Write("archive/"+twins[1], []byte("the same"))
		if len(storetest.Must(os.ReadDir(a.Path("archive")))) < 2 {
			t.Skip("this file system cannot hold twin names")
		}
		a.sign().Exits(0, "2 signed")
		a.remove(twins[0])
		a.verify(t, 1, twins[0]+": missing", "1 of 2")
		a.sign().Exits(1, twins[0]+": missing")
	}
}

func TestCopyWithOtherUnicodeFormsVerifiesAndIsNotSignedTwice(t *testing.T) {
	t.Parallel()
	a := newArchive(t, "\u00e9t\u00e9/no\u0308el")
	storetest.Must(0, os.Mkdir(a.Path("archive", "empty"), 0o700))
	a.start(a.server.URL, "sign", "archive/\u00e9t\u00e9", "archive/empty").Wait().OK()
	a.remove("empty")
	a.rename("\u00e9t\u00e9/no\u0308el", "\u00e9t\u00e9/n\u00f6el")
	a.rename("\u00e9t\u00e9", "e\u0301te\u0301")
	a.check("--complete").OK()
	a.start(a.server.URL, "sign", "archive/e\u0301te\u0301").Exits(0, "0 signed, 1 signed already", "number 1")

	a.Write("archive/e\u0301te\u0301/new", []byte("new"))
	prints(t, a.check("--complete"), 1, "new: not listed")
	a.Write("archive/e\u0301te\u0301/n\u00f6el", []byte("other"))
	a.sign().Exits(1, "changed")
}

func TestFilesWithNoSignatureAreCoveredByTheSeal(t *testing.T) {
	t.Parallel()
	a := newArchive(t, "sub/a", "a file that is over the limit")
	a.Write("archive/empty", nil)
	a.Write("archive/seal", []byte("voidkeys-seal-v1\n"))
	storetest.Must(0, os.Symlink("sub", a.Path("archive/link")))
	a.sign("--max-snapshot", "20").Exits(0, "5 signed", "by the seal alone: 4")
	a.verify(t, 0, "5 of 5")

	a.Write("archive/empty", []byte("x"))
	a.Write("archive/a file that is over the limit", []byte("THE text of a file that is over the limit"))
	a.remove("link")
	storetest.Must(0, os.Symlink(".", a.Path("archive/link")))
	a.verify(t, 1, "empty: changed", "limit: changed", "link: changed", "2 of 5")
	a.sign().Exits(1, "3 failed")

	a.Write(manifestName, []byte(a.line(`"path":"seal"`)))
	prints(t, a.check("--unsealed"), 1, "no valid seal covers it")
}

func TestCopyOfACardIsReadAndNotTheCard(t *testing.T) {
	t.Parallel()
	a := newArchive(t)
	for _, folder := range []string{"archive", "card"} {
		storetest.Must(0, os.Mkdir(a.Path(folder), 0o700))
	}
	a.Write("card/photo", []byte("a photo"))
	a.start(a.server.URL, "sign", "card").Exits(1, "give --root")
	a.start(a.server.URL, "sign", "card", "--root", "card").Exits(0, `seal: "card"`)
	if entries := storetest.Must(os.ReadDir(a.Path("card"))); len(entries) != 1 {
		t.Errorf("the card holds %v", entries)
	}
	storetest.Must(0, os.CopyFS(a.Path("copy"), os.DirFS(a.Path("card"))))
	a.check().Exits(1, "--root")
	a.check("--root", "copy", "--complete").OK()
	a.Write("copy/photo", []byte("a ph0to"))
	prints(t, a.check("--root", "copy"), 1, "photo: changed")
}

func TestSharedManifestKeepsItsModeAndIsWrittenOnlyForAChange(t *testing.T) {
	t.Parallel()
	a := newArchive(t, "a")
	a.sign().OK()
	storetest.Must(0, os.Chmod(a.Path(manifestName), 0o660))
	a.start(a.server.URL, "receipt").Exits(0, "2 added")
	before := storetest.Must(os.Stat(a.Path(manifestName)))
	a.Write(manifestName+".partial", []byte("left by a run that was killed"))
	a.start(a.server.URL, "receipt").Exits(0, "0 added")
	a.sign().Exits(0, "0 signed")
	after := storetest.Must(os.Stat(a.Path(manifestName)))
	if after.Mode().Perm() != 0o660 || !os.SameFile(before, after) || !after.ModTime().Equal(before.ModTime()) {
		t.Errorf("the manifest was written, or has the mode %v", after.Mode())
	}
	if entries := storetest.Must(os.ReadDir(a.Path("archive"))); len(entries) != 2 {
		t.Errorf("the archive holds %v", entries)
	}
}

func (a archive) withdraw(t *testing.T, flags ...string) {
	a.Run(append([]string{"withdraw", "--reason", "a mistake", "--yes"}, flags...)...).OK()
	bintest.Eventually(t, "the withdrawal", func() bool {
		return strings.Contains(string(a.server.Client("").Get("/api/keys").Body), `"keptLater"`)
	})
}

func TestWithdrawnSnapshotIsNeverSignedAgain(t *testing.T) {
	t.Parallel()
	a := newArchive(t, "good", "wrong")
	a.sign().OK()
	a.withdraw(t, "--sha256", fmt.Sprintf("%x", sha256.Sum256([]byte("the text of wrong"))))
	a.verify(t, 1, "wrong: revoked_key", "1 of 2", "number 1", "kept: 1 ")

	a.Write("archive/copy", []byte("the text of wrong"))
	sealed := a.text()
	a.sign("--keys", a.server.URL+"/api/keys", "--sign-again", "--changed").Exits(1, "wrong: these bytes have been withdrawn", "copy: these bytes")
	a.sign("--max-snapshot", "1").Exits(1, "2 failed")
	if a.text() != sealed {
		t.Errorf("the manifest became\n%s", a.text())
	}
	a.sign("--exclude", "wrong", "--exclude", "copy").OK()
	a.check("--complete").OK()
}

func TestWithdrawnTokensSealAndFilesNeedSomeoneToVouch(t *testing.T) {
	t.Parallel()
	a := newArchive(t, "good")
	a.sign().OK()
	pin, keys := a.digest(), a.server.URL+"/api/keys"
	leaked := a.server.Client(a.AdminToken()).Post("/api/tokens", map[string]any{"name": "leaked", "scopes": []string{"sign"}, "project": "void"}).Want(201)
	a.Write("archive/forged", []byte("forged"))
	a.Run("sign", "--url", a.server.URL, "--token", leaked.Text("token"), "--manifest", manifestName, "archive").OK()
	a.withdraw(t, "--actor", leaked.Text("id"), "--since", "1h")

	a.check().Exits(1, "last seal is not valid", "withdrawn")
	a.sign("--keys", keys).Exits(1, "last seal is not valid")
	a.sign("--keys", keys, "--seal", pin).Exits(1, "not the one that is pinned")
	a.sign("--keys", keys, "--unsealed").Exits(1, "forged: its signature is void", "0 signed")
	a.verify(t, 1, "forged: revoked_key", "1 of 2")
	a.sign("--keys", keys, "--sign-again").Exits(0, "1 signed")
	a.verify(t, 0, "2 of 2")
}

func TestJSONHasAResultForEachFile(t *testing.T) {
	t.Parallel()
	a := newArchive(t, "a", "b", "Thumbs.db")
	a.Write("archive/empty", nil)
	expect := func(run *bintest.Process, want ...string) {
		t.Helper()
		var got []string
		for line := range strings.Lines(run.Stdout()) {
			var r struct {
				Path, Status   string
				Passed, Failed int
				Seal           *struct{ Number int }
			}
			storetest.Must(0, json.Unmarshal([]byte(line), &r, json.MatchCaseInsensitiveNames(true)))
			if r.Seal != nil {
				r.Path, r.Status = fmt.Sprint("seal ", r.Seal.Number), fmt.Sprintf("%d+%d", r.Passed, r.Failed)
			}
			got = append(got, r.Path+" "+r.Status)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s gave %q, want %q", run, got, want)
		}
	}
	expect(a.sign("--json"), "Thumbs.db excluded", "a signed", "b signed", "empty hashed", "seal 1 3+0")
	a.rename("b", "c")
	expect(a.check("--json"), "a verified", "b failed", "empty verified", "Thumbs.db excluded", "c unlisted", "seal 1 2+1")
	expect(a.sign("--json", "--forget-missing"), "b forgotten", "Thumbs.db excluded", "a unchanged", "empty unchanged", "c signed", "seal 2 3+0")
}
