package receivertest

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

// A Language is one in which there is a library and a sample.
type Language struct {
	Name        string
	HeaderTypes []string // the ways in which its servers present headers

	driver, sample string
}

// The languages.
var (
	Node   = Language{"node", []string{"incoming", "distinct", "fetch", "object"}, "testdata/driver.mjs", "samples/verify-signature.js"}
	Python = Language{"python", []string{"message", "wsgiref", "dict"}, "testdata/driver.py", "samples/verify-signature.py"}
	Go     = Language{"go", []string{"canonical", "verbatim"}, "godriver/main.go", "samples/verify-signature.go"}

	Languages = []Language{Node, Python, Go}
)

// Start runs a program of the language, which is named from the top of the checkout or by an absolute
// path. Python can import the library. The test is skipped if the language's runtime is missing.
func (l Language) Start(t testing.TB, source string, env ...string) *bintest.Process {
	t.Helper()
	root, path := testenv.Root(), source
	if !filepath.IsAbs(path) {
		path = filepath.Join(root, source)
	}
	touchSources()
	site := bintest.New(t, env...)
	switch l.Name {
	case Node.Name:
		return site.Exec(testenv.Program(t, "node"), "--expose-gc", path)
	case Python.Name:
		return site.With("PYTHONPATH="+filepath.Join(root, "sdk", "python", "src")).Exec(PythonWith(t, "cryptography"), "-B", path)
	default:
		if !filepath.IsAbs(source) {
			return site.Exec(bintest.Build(t, filepath.Dir(source)))
		}
		build := exec.Command("go", "build", "-race=false", "-o", site.Path("program"), path)
		build.Dir = root
		if out, err := build.CombinedOutput(); err != nil {
			t.Fatalf("building %s: %v\n%s", source, err, out)
		}
		return site.Exec(site.Path("program"))
	}
}

// touchSources tells go test's cache of the files that only child processes read.
var touchSources = sync.OnceFunc(func() {
	for _, name := range []string{"sdk", "samples", "internal/testenv/receivertest"} {
		_ = filepath.WalkDir(filepath.Join(testenv.Root(), name), func(string, fs.DirEntry, error) error { return nil })
	}
})

var interpreters sync.Map // module -> func() ([]byte, error)

// PythonWith returns the interpreter behind python3, or skips the test if it cannot import the module.
// The interpreter is named itself, because a version manager's shim may not work in a clean environment.
func PythonWith(t testing.TB, module string) string {
	t.Helper()
	probe := exec.Command(testenv.Program(t, "python3"), "-c", "import sys, "+module+"; print(sys.executable)")
	probe.Dir = os.TempDir()
	once, _ := interpreters.LoadOrStore(module, sync.OnceValues(probe.Output))
	path, err := once.(func() ([]byte, error))()
	if err != nil {
		testenv.Missing(t, "python3 with "+module)
	}
	return strings.TrimSpace(string(path))
}

var announcement = regexp.MustCompile(`on (http://127\.0\.0\.1:\d+)\S*\s`)

// Listening waits for a process to print the loopback URL that it serves, and returns it with no path.
func Listening(p *bintest.Process) string {
	var match []string
	p.Await("its URL", func() bool {
		match = announcement.FindStringSubmatch(p.Output())
		return match != nil
	})
	return match[1]
}

// LaunchSample starts the language's sample on a free port and does not wait.
func LaunchSample(t testing.TB, language Language, secret, keys string) *bintest.Process {
	t.Helper()
	return language.Start(t, language.sample, "PORT=0", "VOID_WEBHOOK_SECRET="+secret, "TIDENDA_SIGNING_KEY="+keys)
}

// StartSample starts the language's sample and returns the URL to which webhooks are sent.
func StartSample(t testing.TB, language Language, secret, keys string) string {
	t.Helper()
	return Listening(LaunchSample(t, language, secret, keys)) + "/webhook"
}
