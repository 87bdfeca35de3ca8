package archives

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

const manifestName = "manifest.jsonl"

// A folder is the contents of files, by their paths.
type folder map[string]string

// includes reports whether f has every file of other, unchanged.
func (f folder) includes(other folder) bool {
	for path, content := range other {
		if got, found := f[path]; !found || got != content {
			return false
		}
	}
	return true
}

// A state is all that is on the disk.
type state struct {
	files folder
	lines []string // of the manifest
}

func (s state) clone() state { return state{maps.Clone(s.files), slices.Clone(s.lines)} }

// An archive is a folder that is signed again and again, and all that the test knows of its past.
type archive struct {
	*testing.T
	state
	random *rand.Rand
	site   *bintest.Site
	server string
	sealed []state // after each honest run, so the last line of each is its seal
}

func newArchive(t *testing.T, seed uint64) *archive {
	site := bintest.New(t)
	server := site.Serve("--max-snapshot", "1KiB")
	return &archive{
		T: t, state: state{files: folder{}}, random: rand.New(rand.NewPCG(seed, 0)), server: server.URL,
		site: site.With("VOIDKEYS_URL="+server.URL, "VOIDKEYS_TOKEN="+site.AdminToken()),
	}
}

// save puts the state on the disk, as a copy would: no file keeps its time.
func (a *archive) save() {
	Must(0, os.RemoveAll(a.site.Path("archive")))
	files := maps.Clone(a.files)
	if a.lines != nil {
		files[manifestName] = strings.Join(a.lines, "\n") + "\n"
	}
	for path, content := range files {
		name := a.site.Path("archive", path)
		Must(0, os.MkdirAll(filepath.Dir(name), 0o700))
		Must(0, os.WriteFile(name, []byte(content), 0o600))
	}
}

func (a *archive) readManifest() {
	text := Must(os.ReadFile(a.site.Path("archive", manifestName)))
	a.lines = strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
}

func signArgs(flags []string) []string {
	return append([]string{"sign", "--manifest", "archive/" + manifestName, "archive"}, flags...)
}

func (a *archive) sign(flags ...string) *bintest.Process {
	defer a.readManifest()
	return a.site.Run(signArgs(flags)...)
}

// signKilled is sign, but kills the run once the server has acted on some request to sign, before the reply is sent.
// A run that makes fewer requests ends by itself.
func (a *archive) signKilled(request int32, flags ...string) (killed bool) {
	defer a.readManifest()
	server := httputil.NewSingleHostReverseProxy(Must(url.Parse(a.server)))
	running := make(chan *bintest.Process, 1)
	var requests atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost || requests.Add(1) != request {
			server.ServeHTTP(w, r)
			return
		}
		server.ServeHTTP(httptest.NewRecorder(), r)
		(<-running).Kill()
	}))
	defer proxy.Close()
	p := a.site.With("VOIDKEYS_URL=" + proxy.URL).Start(signArgs(flags)...)
	running <- p
	return p.ExitCode() == -1
}

func (a *archive) verify() *bintest.Process {
	return a.site.Run("verify", "--keys", a.server+"/api/keys", "--manifest", "archive/"+manifestName, "--complete")
}

// lastSealed returns the honest state whose seal comes last in the manifest. That may be an old one,
// since only a pinned seal shows that a manifest was taken back.
func (a *archive) lastSealed() (state, bool) {
	for _, line := range slices.Backward(a.lines) {
		for _, s := range a.sealed {
			if sealIn(line) == sealIn(s.lines[len(s.lines)-1]) {
				return s, true
			}
		}
	}
	return state{}, false
}

func sealIn(line string) string {
	var members struct{ Seal string }
	_ = json.Unmarshal([]byte(line), &members) // A damaged line has none.
	return members.Seal
}
