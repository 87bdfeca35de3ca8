//go:build unix

package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// archive is a folder of files beside a running server.
type archive struct {
	*bintest.Site
	server *bintest.Server
}

const manifestName = "archive/manifest.jsonl"

func newArchive(t *testing.T, names ...string) archive {
	site := bintest.New(t, "PATH="+filepath.Dir(bintest.Binary(t))+":"+os.Getenv("PATH"))
	server := site.Serve()
	for _, name := range names {
		path := site.Path("archive", name)
		storetest.Must(0, os.MkdirAll(filepath.Dir(path), 0o700))
		storetest.Must(0, os.WriteFile(path, []byte("the text of "+name), 0o600))
	}
	site.Write("publisher.token", []byte(site.AdminToken()))
	return archive{site, server}
}

func (a archive) start(server string, args ...string) *bintest.Process {
	return a.Start(append(args, "--url", server, "--token-file", "publisher.token", "--manifest", manifestName)...)
}

func (a archive) sign(flags ...string) *bintest.Process {
	return a.start(a.server.URL, append([]string{"sign", "archive"}, flags...)...).Wait()
}

// verify requires an exit status, and phrases in standard output.
func (a archive) verify(t *testing.T, status int, phrases ...string) {
	t.Helper()
	prints(t, a.check(), status, phrases...)
}

func (a archive) check(flags ...string) *bintest.Process {
	return a.Run(append([]string{"verify", "--keys", a.server.URL + "/api/keys", "--manifest", manifestName}, flags...)...)
}

func prints(t *testing.T, run *bintest.Process, status int, phrases ...string) {
	t.Helper()
	run.Exits(status)
	for _, phrase := range phrases {
		if !strings.Contains(run.Stdout(), phrase) {
			t.Fatalf("%s does not print %q", run, phrase)
		}
	}
}

// digest returns that of the last seal, as verify prints it.
func (a archive) digest() string {
	return regexp.MustCompile(`digest (\w+)`).FindStringSubmatch(a.check().OK())[1]
}

func (a archive) text() string { return string(storetest.Must(os.ReadFile(a.Path(manifestName)))) }

func TestManifestKeepsAnyName(t *testing.T) {
	t.Parallel()
	names := []string{"two words", " padded ", "line\nbreak", "文書/мир.json", `back\slash`, `..\up`, `"quoted"`, "-", "\x1b[2J"}
	if runtime.GOOS == "linux" {
		names = append(names, "caf\xe9", "caf\xe8")
	}
	a := newArchive(t, names...)
	storetest.Must(0, syscall.Mkfifo(a.Path("archive", "pipe"), 0o600))
	a.sign().Exits(1, "pipe: not a regular file", fmt.Sprintf("%d signed,", len(names)))
	a.verify(t, 0, fmt.Sprintf("verified: %d of %[1]d", len(names)))
	prints(t, a.check("--root", "archive", "--complete"), 1, "pipe: not listed", fmt.Sprintf("%d of %d", len(names), len(names)+1))

	a.Write("archive/line\nbreak", []byte("other"))
	storetest.Must(0, os.Remove(a.Path("archive", "\x1b[2J")))
	a.verify(t, 1, `line\nbreak: changed`, `\x1b[2J: missing`)
}

func TestManifestSavedOnWindowsIsVerifiedAndExtended(t *testing.T) {
	t.Parallel()
	a := newArchive(t, "sub/a", "sub/é")
	a.sign().OK()
	windows := strings.NewReplacer("\n", "\r\n", `"size"`, `"shelf":7,"size"`).Replace(a.text())
	a.Write("archive/new", []byte("new"))
	for _, saved := range []string{
		windows, "\uFEFF" + windows + "\r\n", strings.TrimSpace(windows),
		storetest.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)),
		storetest.Must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(windows)),
	} {
		a.Write(manifestName, []byte(saved))
		a.verify(t, 0, "2 of 2")
		a.sign().Exits(0, "1 signed, 2 signed already")
		a.verify(t, 0, "3 of 3")
	}
	a.start(a.server.URL, "receipt").Exits(0, "4 added")
	if got := strings.Count(a.text(), `"shelf":7`); got != 2 {
		t.Errorf("%d lines kept their own member, want 2:\n%s", got, a.text())
	}
}

func TestManifestSurvivesACutAndNamesOtherDamage(t *testing.T) {
	t.Parallel()
	a := newArchive(t, "a", "é")
	a.sign().OK()
	whole := a.text()
	lines := strings.SplitAfter(whole, "\n")
	start, first, second, seal := lines[0], lines[1], lines[2], lines[3]
	for _, kept := range []int{1, len(`{"path":"`) + 1, len(second) / 2, len(second) - 2, len(second) + len(seal)/2} {
		a.Write(manifestName, []byte(start+first+(second + seal)[:kept]))
		a.verify(t, 1, "this last line is cut short", "0 of 1")
		a.sign().Exits(0, " 0 failed")
		if !strings.HasPrefix(a.text(), start+first+second) {
			t.Errorf("after a cut at %d the manifest is\n%s", kept, a.text())
		}
		a.verify(t, 0, "2 of 2")
	}

	damaged := start + first[:len(first)/2] + "\n" + second + seal
	a.Write(manifestName, []byte(damaged))
	a.check().Exits(1, "seal is not valid", "line 2: this is not")
	prints(t, a.check("--unsealed"), 1, "line 2: this is not", "1 of 2")
	a.sign("--unsealed").Exits(1, "line 2: this is not", "nothing was changed")
	if a.text() != damaged {
		t.Errorf("the damaged manifest became\n%s", a.text())
	}

	a.Write(manifestName, []byte(strings.Replace(whole, `"size":13`, `"size":"13"`, 1)))
	a.check().Exits(1, `line 2: "size" has the wrong kind`)

	sig := regexp.MustCompile(`"sig":"[^"]+"`)
	a.Write(manifestName, []byte(start+first+sig.ReplaceAllLiteralString(second, sig.FindString(first))+seal))
	a.verify(t, 1, "é: bad_snapshot_signature", "1 of 2")
}

// forward passes requests on to the server. It reads each body first: a proxy that is still reading one
// when it begins to reply may cut the reply short, and the client's retry would count as another request.
func (a archive) forward() http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(storetest.Must(url.Parse(a.server.URL)))
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	})
}

// stallAfter passes some requests on to the server, and holds the rest. The channel tells of the first that is held.
func (a archive) stallAfter(t *testing.T, passed int64) (string, <-chan struct{}) {
	forward := a.forward()
	var count atomic.Int64
	stalled := make(chan struct{})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n := count.Add(1)
		if n <= passed {
			forward.ServeHTTP(w, r)
			return
		}
		if n == passed+1 {
			close(stalled)
		}
		_, _ = io.Copy(io.Discard, r.Body)
		select {
		case <-r.Context().Done():
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL, stalled
}

func TestInterruptedManifestLosesNothingAndAdmitsOneRunAtATime(t *testing.T) {
	t.Parallel()
	var names []string
	for i := range 520 {
		names = append(names, fmt.Sprint(i))
	}
	a := newArchive(t, names...)

	proxy, stalled := a.stallAfter(t, 3) // the key list, the first seal and one batch
	run := a.start(proxy, "sign", "archive")
	<-stalled
	a.sign().Exits(1, "another run is writing")
	run.Kill()
	a.sign().Exits(0, "20 signed, 500 signed already, 0 failed")

	proxy, stalled = a.stallAfter(t, 3)
	run = a.start(proxy, "receipt")
	<-stalled
	run.Signal(os.Interrupt)
	run.Exits(1, "interrupted", " 0 failed")
	if !strings.Contains(a.text(), `"receipt"`) {
		t.Error("the receipts that had come were not saved")
	}
	a.verify(t, 0, "520 of 520")
}

// countReceiptRequests passes every request on to the server, and counts those for receipts.
func (a archive) countReceiptRequests(t *testing.T) (string, *atomic.Int64) {
	forward := a.forward()
	var count atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/receipts") {
			count.Add(1)
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL, &count
}

func TestManifestFetchesAHundredReceiptsInOneRequest(t *testing.T) {
	t.Parallel()
	var names []string
	for i := range 250 {
		names = append(names, fmt.Sprintf("%d/%d", i/200, i))
	}
	a := newArchive(t, names...)
	public := a.server.Client("")
	a.start(a.server.URL, "sign", "archive/0").Wait().OK()
	a.Write("safe.checkpoint", public.Get("/api/ledger/checkpoint").Body)
	a.sign().Exits(0, "50 signed")
	proxy, requests := a.countReceiptRequests(t)
	took := func(what string, want int64) {
		t.Helper()
		if got := requests.Swap(0); got != want {
			t.Errorf("%s took %d requests for receipts, want %d", what, got, want)
		}
	}
	verify := func(flags ...string) *bintest.Process {
		return a.Run(append([]string{"verify", "--keys", proxy + "/api/projects/void/keys", "--manifest", manifestName}, flags...)...)
	}

	a.start(proxy, "receipt").Exits(0, "251 added")
	took("adding them", 3)
	verify().OK()
	took("verifying with a trusted key", 0)

	a.Run("revoke", public.Keys().Active, "--reason", "stolen", "--keep-checkpoint", "safe.checkpoint", "--yes").OK()
	bintest.Eventually(t, "the revocation", func() bool { return strings.Contains(string(public.Get("/api/keys").Body), `"kept"`) })
	verify("--unsealed").Exits(1, "50 of 250 failed")
	took("verifying with a revoked key", 1+3)
	a.start(a.server.URL, "sign", "--unsealed", "--keys", proxy+"/api/keys", "archive").Exits(0, "50 signed, 200 signed already")
	took("signing again", 1+3)
}

func TestCommandsOnTheArchivesPageWork(t *testing.T) {
	t.Parallel()
	sh := testenv.Program(t, "sh")
	a := newArchive(t, "2024/a.json", "2025/b.json")
	public := a.server.Client("")
	site := a.With("SERVER="+a.server.URL, "LEDGER_KEY="+public.Get("/api/ledger").Text("key"))
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(readDoc(t, "docs/archives.md"), -1)
	if len(blocks) != 3 {
		t.Fatalf("the page has %d sh blocks; want 3, of which the last follows a revocation", len(blocks))
	}
	for i, block := range blocks {
		if i == 2 {
			key, seal := public.Keys().Active, a.digest()
			a.server.Client(a.AdminToken()).Post("/api/projects/void/keys/"+key+"/revoke", map[string]string{"reason": "stolen"}).Want(200)
			site = site.With("SEAL=" + seal)
			a.check().Exits(1, "revoked_key")
		}
		if out := site.Exec(sh, "-ec", block[1]).OK(); !strings.HasPrefix(out, "verified: 2 of 2 files\n") {
			t.Errorf("%s printed %q", block[1], out)
		}
	}
}
