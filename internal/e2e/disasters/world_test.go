package disasters

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/mototest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

type object = map[string]any

// projects are those of a world. The last is younger than its backup.
var projects = []string{"void", "news", "shop"}

// world is a service that has been backed up, has had changes of every kind since, and has a mirror with them all.
type world struct {
	*bintest.Site
	t        *testing.T
	postgres bool
	moto     *mototest.Moto // nil if the mirror is a folder

	mirror, backup string
	server         *bintest.Server // the latest
	ledgerKey      string          // as it was before the disaster
	admin          token
	live, dead     []token           // sign in every project, or did
	endpoints      map[string]string // the id of each path of the receiver
	signatures     []signed
	lists          map[string]string // each project's key list before the disaster

	receiver *httptest.Server
	mu       sync.Mutex
	arrivals []string // each a path, a space and a body
}

type token struct{ id, secret string }

// signed is a signature, which stands unless it was withdrawn.
type signed struct {
	project, file string // the signature is in the file's name with ".sig" added
	keyID         string
	stands        bool
}

// eachWorld runs a test on SQLite with a folder, and on PostgreSQL with S3. The server is still running.
func eachWorld(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	inWorld(t, "sqlite and a folder", false, false, test)
	inWorld(t, "postgres and s3", true, true, test)
}

// eachDatabase is eachWorld without S3, whose emulator is slow. Each command has another test that uses it.
func eachDatabase(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	inWorld(t, "sqlite", false, false, test)
	inWorld(t, "postgres", true, false, test)
}

func inWorld(t *testing.T, name string, postgres, s3 bool, test func(*testing.T, *world)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t, newWorld(t, postgres, s3))
	})
}

func newWorld(t *testing.T, postgres, s3 bool) *world {
	w := &world{Site: bintest.New(t), t: t, postgres: postgres, endpoints: map[string]string{}, lists: map[string]string{}}
	w.mirror, w.backup = w.Path("mirror"), w.Path("backup.jsonl")
	if s3 {
		w.moto = mototest.Start(t)
		w.moto.Put("saved", nil)
		w.Env = append(w.Env, w.moto.Env()...)
		w.mirror, w.backup = "s3://saved/mirror", "s3://saved/backup.jsonl"
	}
	w.receiver = httptest.NewServer(http.HandlerFunc(w.receive))
	t.Cleanup(w.receiver.Close)
	w.Env = append(w.Env, "VOIDKEYS_KMS_KEY=file:"+w.Path("wrap.key"))
	w.newDatabase()
	w.admin.secret = w.Run("init").OK()
	w.Run("project", "create", "news").OK()
	w.serve()
	w.ledgerKey = w.client().Get("/api/ledger").Want(http.StatusOK).Text("key")
	w.live = []token{w.newToken("producer")}
	w.liveThroughChanges()
	w.awaitMirror()
	for _, project := range projects {
		w.lists[project] = w.list(project)
	}
	return w
}

// liveThroughChanges makes the backup on the way.
func (w *world) liveThroughChanges() {
	producer, leaked, fired := w.live[0], w.newToken("leaked"), w.newToken("fired")
	for _, path := range []string{"kept", "deleted"} {
		w.newEndpoint(path)
		w.client().Post(w.endpoint(path)+"/pause", nil).Want(http.StatusOK)
	}
	w.publish(producer, "honest")
	w.publish(fired, "cancelled")
	first := w.sign(producer, "void", true)
	w.sign(producer, "news", true)
	w.Run("backup", w.backup).OK()

	w.Run("project", "create", "shop").OK()
	w.Run("project", "update", "news", "--key-lifetime", "200d").OK()
	beforeTheft := w.Write("before-theft", []byte(w.Run("ledger", "show", "--checkpoint").OK()+"\n"))
	w.sign(producer, "void", false)
	w.Run("revoke", first.keyID, "--reason", "stolen", "--keep-checkpoint", beforeTheft, "--yes").OK()
	w.sign(leaked, "news", false)
	w.Run("withdraw", "--actor", leaked.id, "--since", time.Now().Add(-time.Hour).Format(time.RFC3339), "--reason", "leaked", "--yes").OK()
	w.Run("token", "revoke", fired.id, "--cascade").OK()
	w.live, w.dead = append(w.live, w.newToken("younger")), []token{leaked, fired}
	w.client().Do(http.MethodDelete, w.endpoint("deleted"), nil).Want(http.StatusNoContent)
	w.client().Do(http.MethodPatch, w.endpoint("kept"), object{"url": w.receiver.URL + "/moved"}).Want(http.StatusOK)
	w.newEndpoint("younger")
	for _, project := range projects {
		w.sign(w.live[1], project, true)
	}
}

// newDatabase gives the processes that start from now on an empty database.
func (w *world) newDatabase() {
	w.Env = append(w.Env, "VOIDKEYS_DATA_DIR="+w.t.TempDir())
	if w.postgres {
		w.Env = append(w.Env, "VOIDKEYS_DATABASE_URL="+pgtest.URL(w.t))
	}
}

// loseDatabase kills the server too.
func (w *world) loseDatabase() {
	w.server.Kill()
	w.newDatabase()
}

func (w *world) serve() {
	w.server = w.Serve("--ledger-mirror", w.mirror, "--dev-networks", "127.0.0.1/32")
}

func (w *world) client() *bintest.Client { return w.server.Client(w.admin.secret) }

func (w *world) list(project string) string {
	return string(w.server.Client("").Get("/api/projects/" + project + "/keys").Want(http.StatusOK).Body)
}

func (w *world) newToken(name string) token {
	made := w.client().Post("/api/tokens", object{"name": name, "scopes": []string{"sign", "publish"}, "project": "*"}).Want(http.StatusCreated)
	return token{made.Text("id"), made.Text("token")}
}

func (w *world) newEndpoint(path string) {
	settings := object{"url": w.receiver.URL + "/" + path, "environment": "development", "eventTypes": []string{"order.*"}}
	w.endpoints[path] = w.client().Post("/api/projects/void/endpoints", settings).Want(http.StatusCreated).Text("id")
}

func (w *world) endpoint(path string) string {
	return "/api/projects/void/endpoints/" + w.endpoints[path]
}

func (w *world) publish(by token, id string) {
	w.server.Client(by.secret).Post("/api/projects/void/events", object{"id": id, "type": "order.paid"}).Want(http.StatusAccepted)
}

// sign signs a new snapshot. It waits for a project or a key that a command has just made.
func (w *world) sign(by token, project string, stands bool) signed {
	w.t.Helper()
	name := fmt.Sprint("snapshot-", len(w.signatures))
	var reply bintest.Reply
	w.server.Await("a signature of "+project, func() bool {
		reply = w.server.Client(by.secret).Post("/api/projects/"+project+"/sign", []byte(name))
		return reply.Status != http.StatusNotFound && reply.Status != http.StatusServiceUnavailable
	})
	w.Write(name+".sig", reply.Want(http.StatusOK).Body)
	s := signed{project, w.Write(name, []byte(name)), reply.Text("keyId"), stands}
	w.signatures = append(w.signatures, s)
	return s
}

func (w *world) receive(_ http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.arrivals = append(w.arrivals, r.URL.Path+" "+string(body))
}

// awaitMirror waits until the mirror has every entry that the server has now.
func (w *world) awaitMirror() {
	w.t.Helper()
	want := sizeOf(w.server.Client("").Get("/api/ledger/checkpoint").Want(http.StatusOK).Body)
	w.server.Await("the mirror", func() bool { return sizeOf(w.mirrored("checkpoint")) >= want })
}

// mirrored returns a file of the mirror, or something else if there is none.
func (w *world) mirrored(path string) []byte {
	if w.moto != nil {
		return bintest.NewClient(w.t, w.moto.URL, "test").Get("/" + strings.TrimPrefix(w.mirror, "s3://") + "/" + path).Body
	}
	data, _ := os.ReadFile(w.mirror + "/" + path)
	return data
}

// sizeOf returns the number of entries in a checkpoint, or 0.
func sizeOf(checkpoint []byte) int {
	_, rest, _ := strings.Cut(string(checkpoint), "\n")
	line, _, _ := strings.Cut(rest, "\n")
	size, _ := strconv.Atoi(line)
	return size
}
