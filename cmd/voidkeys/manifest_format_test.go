//go:build unix

package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// The folders of testdata/manifests were signed by the release of each format. Never change them.
func savedArchive(t *testing.T, format string) archive {
	a := newArchive(t)
	storetest.Must(0, os.CopyFS(a.Dir, os.DirFS("testdata/manifests/"+format)))
	return a
}

func (a archive) checkSaved(manifest string, flags ...string) *bintest.Process {
	return a.Run(append([]string{"verify", "--keys", "keys.json", "--manifest", manifest}, flags...)...)
}

func TestManifestOfFormat2VerifiesUnsealedAndIsSealedByOneRun(t *testing.T) {
	t.Parallel()
	a := savedArchive(t, "v2")
	old := a.text()
	a.checkSaved(manifestName).Exits(1, "it has no seal", "--unsealed")
	prints(t, a.checkSaved(manifestName, "--unsealed", "--complete"), 0, "3 of 3", "seal: none")
	a.Write(manifestName, []byte(strings.Replace(old, "2024/", `.\\2024\\`, 1)))
	a.checkSaved(manifestName, "--unsealed", "--complete").OK()
	a.Write(manifestName, []byte(old))

	a.sign().Exits(1, "it has no seal")
	a.sign("--unsealed").Exits(0, "0 signed, 3 signed already", "number 1")
	if !strings.HasPrefix(a.text(), old) {
		t.Errorf("the old lines became\n%s", a.text())
	}
	a.Write("archive/Thumbs.db", []byte("other thumbnails"))
	a.sign().Exits(1, "Thumbs.db: changed", "--exclude")
	a.sign("--exclude", "Thumbs.db").Exits(0, "forgotten: 1")
}

func TestRootLeadsAManifestOfFormat2ToACopy(t *testing.T) {
	t.Parallel()
	a := savedArchive(t, "v2")
	const elsewhere = "notes/manifest.jsonl"
	storetest.Must(0, os.CopyFS(a.Path("copy"), os.DirFS(a.Path("card"))))
	prints(t, a.checkSaved(elsewhere, "--unsealed"), 0, "outside: ")
	a.checkSaved(elsewhere, "--unsealed", "--root", "copy", "--complete").OK()
	a.Write("copy/2.txt", []byte("bad"))
	prints(t, a.checkSaved(elsewhere, "--unsealed", "--root", "copy"), 1, "2.txt: changed")
}

func TestManifestOfFormat3VerifiesAndIsAsTheManualSays(t *testing.T) {
	t.Parallel()
	a := savedArchive(t, "v3")
	const digest = "6057a410de540f1389371fcfa20ddba5316ab75f3b75cb5e10a940abb237ebda"
	prints(t, a.checkSaved(manifestName, "--complete", "--seal", digest, "--ledger-key", "ledger.key"), 0,
		"verified: 4 of 4", `seal: "archive", number 2, made at 2027-01-01T02:54:39Z`, "by the seal alone: 2", "recorded: ")

	_, patterns, _ := strings.Cut(a.line(`"seal"`), `"exclude":["`)
	patterns, _, _ = strings.Cut(patterns, `"]`)
	text := fmt.Sprintf("folder %x\n", ".")
	for pattern := range strings.SplitSeq(patterns, `","`) {
		text += fmt.Sprintf("exclude %x\n", pattern)
	}
	var files []string
	for path, kind := range map[string]string{"a.txt": "signed", "2024/b.txt": "signed", "empty": "unsigned", "large.bin": "unsigned"} {
		content := storetest.Must(os.ReadFile(a.Path("archive", path)))
		record := fmt.Appendf(nil, "file %d %x %s", len(content), sha256.Sum256(content), path)
		files = append(files, fmt.Sprintf("%s %x\n", kind, sha256.Sum256(record)))
	}
	slices.SortFunc(files, func(a, b string) int { return strings.Compare(strings.Fields(a)[1], strings.Fields(b)[1]) })
	contents := fmt.Sprintf("%x", sha256.Sum256([]byte(text+strings.Join(files, ""))))
	if !strings.Contains(a.line(`"seal"`), contents) {
		t.Errorf("by the manual the contents are %s, and the seal is %s", contents, a.line(`"seal"`))
	}
}
