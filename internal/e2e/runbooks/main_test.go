package runbooks

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/kmstest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
)

var snapshot = []byte("{\"title\":\"the first article\"}\r\n")

func TestMain(m *testing.M) { pgtest.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return content
}

var fenced = regexp.MustCompile("(?s)```sh\n(.*?)```")

// runbooks returns the blocks of commands under each heading of the two pages.
func runbooks(t *testing.T) map[string][]string {
	all := map[string][]string{}
	for _, page := range []string{"backup.md", "operations.md"} {
		for _, section := range strings.Split(string(read(t, filepath.Join(testenv.Root(), "docs", page))), "\n## ")[1:] {
			title, text, _ := strings.Cut(section, "\n")
			for _, block := range fenced.FindAllStringSubmatch(text, -1) {
				all[title] = append(all[title], block[1])
			}
		}
	}
	return all
}

// operator is one shell session. What its commands set is in the environment of the next ones,
// and of the servers that are started from then on.
type operator struct {
	*bintest.Site
	t   *testing.T
	kms *kmstest.KMS
}

// fakeAWS takes the one call that the page makes, and leaves it for the test to pass on.
const fakeAWS = `aws() { [[ $# == 4 && "$1 $2 $3" == "kms disable-key --key-id" ]] && printf %s "$4" > .disable; }`

// asking finds the commands that would ask the operator, who has no terminal here.
var asking = regexp.MustCompile(`voidkeys (withdraw|revoke|resume|rebuild|ledger repair)`)

func newOperator(t *testing.T) *operator {
	t.Parallel()
	for _, program := range []string{"bash", "date"} {
		testenv.Program(t, program)
	}
	kms := kmstest.Start(t)
	o := &operator{bintest.New(t, kms.Env()...), t, kms}
	o.set("PATH", filepath.Dir(bintest.Binary(t))+string(os.PathListSeparator)+os.Getenv("PATH"))
	o.set("MIRROR", o.Path("mirror"))
	o.set("NEW_KEY", kms.CreateKey())
	o.set("NEW_DATABASE", pgtest.URL(t))
	return o
}

func (o *operator) set(name, value string) { o.Env = append(o.Env, name+"="+value) }

// follow returns a function that runs a runbook's next block and gives its output. The test fails
// unless it runs them all.
func (o *operator) follow(title string) (next func() string) {
	blocks := runbooks(o.t)[title]
	o.t.Cleanup(func() {
		if len(blocks) > 0 && !o.t.Failed() {
			o.t.Errorf("%q has commands that were not run: %q", title, blocks)
		}
	})
	return func() string {
		o.t.Helper()
		if len(blocks) == 0 {
			o.t.Fatalf("%q has no more commands", title)
		}
		out := o.Exec("bash", "-aeuo", "pipefail", "-c", fakeAWS+"\n"+asking.ReplaceAllString(blocks[0], "$0 --yes")+"\nenv -0 > .env").OK()
		blocks = blocks[1:]
		o.Env = slices.DeleteFunc(strings.Split(string(read(o.t, o.Path(".env"))), "\x00"), func(pair string) bool { return pair == "" })
		if arn, err := os.ReadFile(o.Path(".disable")); err == nil {
			o.kms.Disable(string(arn))
			check(o.t, os.Remove(o.Path(".disable")))
		}
		return out
	}
}

// service is a server with a producer, and the first signature that it made.
type service struct {
	*bintest.Server
	token string
	first bintest.Signature
}

// inProduction creates a store on PostgreSQL and KMS with two projects and a mirror, and serves it.
func (o *operator) inProduction() service {
	key := o.kms.CreateKey()
	o.set("OLD_KEY", key)
	o.set("VOIDKEYS_LEDGER_MIRROR", o.Path("mirror"))
	o.set("VOIDKEYS_KMS_KEY", key)
	o.set("VOIDKEYS_DATABASE_URL", pgtest.URL(o.t))
	token := o.Run("init").OK()
	o.Run("project", "create", "news").OK()
	server := o.serve()
	return service{server, token, server.Client(token).Sign(snapshot)}
}

func (o *operator) serve(args ...string) *bintest.Server {
	return o.Serve(append(args, "--kms-recheck", "200ms")...)
}

func (o *operator) backUp() { o.set("BACKUP", o.follow("Backing up")()) }

// signs has the server sign, and checks that and the earlier signatures against its list.
func signs(t *testing.T, c *bintest.Client, earlier ...bintest.Signature) bintest.Signature {
	t.Helper()
	sig := c.Sign(snapshot)
	for _, s := range append(earlier, sig) {
		check(t, c.Keys().Verify(snapshot, s))
	}
	return sig
}

func signingBecomes(t *testing.T, c *bintest.Client, status int) {
	t.Helper()
	bintest.Eventually(t, "another answer from /api/sign", func() bool { return c.Post("/api/sign", snapshot).Status == status })
}

func makeToken(c *bintest.Client, scope string) (id, token string) {
	reply := c.Post("/api/tokens", map[string]any{"name": "test", "scopes": []string{scope}, "project": "void"}).Want(201)
	return reply.Text("id"), reply.Text("token")
}
