package bench

import (
	"bytes"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"os"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

const (
	kib              = 1 << 10
	usualConnections = 32

	typeBytes = "application/octet-stream"
	typeJSON  = "application/json"

	// unrecorded is the name that a benchmark gives to a project whose ledger mode is off.
	unrecorded = "unrecorded"
)

// A service is "voidkeys serve" with its defaults, which logs to a file.
type service struct {
	*bintest.Server
	b       *testing.B
	site    *bintest.Site
	entries *int64 // that its ledger should have
}

func startService(b *testing.B, site *bintest.Site) service {
	address := freeAddress()
	process := site.Exec("sh", "-c", `exec "$0" serve --listen "$1" 2>>log`, bintest.Binary(b), address)
	return service{(&bintest.Server{Process: process, URL: "http://" + address}).Ready(), b, site, new(int64)}
}

func freeAddress() string {
	free := Must(net.Listen("tcp", "127.0.0.1:0"))
	defer free.Close()
	return free.Addr().String()
}

func randomSnapshots(count, size int) [][]byte {
	snapshots := make([][]byte, count)
	for i := range snapshots {
		snapshots[i] = make([]byte, size)
		_, _ = rand.Read(snapshots[i])
	}
	return snapshots
}

// producer returns a client with a new token, which may only sign in the project.
func (s service) producer(project string) *bintest.Client {
	return s.Client(s.site.Run("token", "create", "--name", "bench", "--project", project, "--scope", "sign").OK())
}

// signing returns a load that signs a new snapshot in each request, or several as a batch.
func (s service) signing(project string, snapshots [][]byte) *load {
	return s.signingAt(project, "", snapshots)
}

func (s service) signingAt(project, query string, snapshots [][]byte) *load {
	return s.signingAs(s.producer(project), project, query, snapshots)
}

func (s service) signingAs(client *bintest.Client, project, query string, snapshots [][]byte) *load {
	base := "/api/projects/" + project
	var list bintest.KeyList
	client.Get(base + "/keys").Want(http.StatusOK).Decode(&list)
	l := singleSigning(s.PID(), client, base+"/sign"+query, list, snapshots[0])
	if len(snapshots) > 1 {
		body := Must(json.Marshal(map[string]any{"snapshots": snapshots}))
		l = newLoad(s.PID(), client, base+"/sign/batch"+query, typeJSON, body, l.want)
		l.varied = placesOf(body, snapshots)
		l.verify = func(body, reply []byte) error { return verifyBatch(list, body, reply) }
	}
	recorded := s.recorded(project)
	l.after = func(requests int) {
		s.wantLogged(requests * len(snapshots))
		recorded(requests * len(snapshots))
	}
	return l
}

func singleSigning(pid int, client *bintest.Client, path string, list bintest.KeyList, snapshot []byte) *load {
	l := newLoad(pid, client, path, typeBytes, snapshot, []byte(`"sig":"`))
	l.varied = []int{0}
	l.verify = func(body, reply []byte) error {
		var signature bintest.Signature
		return errors.Join(json.Unmarshal(reply, &signature), list.Verify(body, signature))
	}
	return l
}

func verifyBatch(list bintest.KeyList, body, reply []byte) error {
	var batch struct {
		Snapshots  [][]byte            `json:"snapshots"`
		Signatures []bintest.Signature `json:"signatures"`
	}
	err := errors.Join(json.Unmarshal(body, &batch), json.Unmarshal(reply, &batch))
	if err != nil || len(batch.Signatures) != len(batch.Snapshots) {
		return errors.Join(err, errors.New("a batch lacks signatures"))
	}
	for i, snapshot := range batch.Snapshots {
		err = errors.Join(err, list.Verify(snapshot, batch.Signatures[i]))
	}
	return err
}

// recorded returns a function that waits until the ledger has grown by exactly some signatures, so that
// the work of recording them counts toward the turn that made them.
func (s service) recorded(project string) func(signatures int) {
	client := s.Client("")
	size := func() int64 {
		var info ledger.Info
		client.Get("/api/ledger").Want(http.StatusOK).Decode(&info)
		return info.Size
	}
	*s.entries = size() // the commands have appended their own audit entries
	return func(signatures int) {
		if project != unrecorded {
			*s.entries += int64(signatures)
		}
		s.Await("the ledger to hold every signature, and no more", func() bool { return size() == *s.entries })
	}
}

// listing returns a load that fetches a key list of the given length.
func (s service) listing(path string, keys int) *load {
	client := s.Client("")
	reply := client.Get(path).Want(http.StatusOK)
	var list bintest.KeyList
	reply.Decode(&list)
	if len(list.Keys) != keys {
		s.b.Fatalf("%s lists %d keys, want %d", path, len(list.Keys), keys)
	}
	return newLoad(s.PID(), client, path, "", nil, reply.Body)
}

// logged counts the log's lines that have a message.
func (s service) logged(message string) int {
	return bytes.Count(Must(os.ReadFile(s.site.Path("log"))), []byte(`"msg":"`+message+`"`))
}

// wantLogged checks that the log has a line for each signature, and empties it.
func (s service) wantLogged(signatures int) {
	if lines := s.logged("signed snapshot"); lines != signatures {
		s.b.Fatalf("the log has %d lines for %d signatures", lines, signatures)
	}
	s.site.Write("log", nil)
}
