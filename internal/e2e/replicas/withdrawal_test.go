package replicas

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	"github.com/voidkeys/voidkeys/internal/testenv/receivertest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

func TestWithdrawalsUnderLoadVoidEveryForgeryAndNothingElse(t *testing.T) {
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) { withdrawUnderLoad(t, "") })
	t.Run("PostgreSQL", func(t *testing.T) { withdrawUnderLoad(t, pgtest.URL(t)) })
}

// archive is the signatures that callers were given, by project.
type archive struct {
	mu        sync.Mutex
	byProject map[string][]signed
}

func (a *archive) add(project string, got []signed) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.byProject[project] = append(a.byProject[project], got...)
}

func withdrawUnderLoad(t *testing.T, databaseURL string) {
	t.Parallel()
	f := newFleet(t, databaseURL)
	f.Run("project", "create", "news").OK()
	f.add(3)
	projects := []string{"void", "news"}
	honest, forged := &archive{byProject: map[string][]signed{}}, &archive{byProject: map[string][]signed{}}
	newToken := func(maker string, scopes ...string) (id, token string) {
		made := f.replicas[0].Client(maker).Post("/api/tokens", map[string]any{"name": "producer", "project": "*", "scopes": scopes}).Want(http.StatusCreated)
		return made.Text("id"), made.Text("token")
	}
	// keepAsking has a token use every replica, project and way, and keeps what it is given.
	keepAsking := func(token string, into *archive, refusals ...int) (answered *atomic.Int64, stop func()) {
		answered = new(atomic.Int64)
		turns := make([]int, len(f.replicas))
		var clients []*bintest.Client
		for _, r := range f.replicas {
			clients = append(clients, r.Client(token))
		}
		return answered, repeat(t, len(clients), func(i int) {
			turns[i]++
			project, w := projects[turns[i]%len(projects)], recordedWays[turns[i]%len(recordedWays)]
			got, reply := w.askIn(t, clients[i], project)
			if got != nil {
				into.add(project, got)
				answered.Add(1)
			} else if !slices.Contains(refusals, reply.Status) {
				t.Errorf("%s answered %d: %s", w.path, reply.Status, reply.Body)
			}
			time.Sleep(40 * time.Millisecond) // since every signature is verified four times
		})
	}
	signAs := func(token string, into *archive) signed {
		var got []signed
		bintest.Eventually(t, "a signature", func() bool {
			got, _ = bySigning.ask(t, f.replicas[1].Client(token))
			return got != nil
		})
		into.add("void", got)
		return got[0]
	}

	_, producer := newToken(f.admin, "sign", "publish")
	firstID, first := newToken(f.admin, "admin")
	secondID, second := newToken(f.admin, "sign")
	answered, stopHonest := keepAsking(producer, honest, http.StatusServiceUnavailable)
	goOn := func() { grows(t, "the honest load", answered, 6) }
	signAs(first, honest)
	signAs(second, honest)
	goOn()

	since := time.Now().Format(time.RFC3339Nano)
	beforeRotation := signAs(first, forged)
	signAs(second, forged)
	f.client(2).Post(inProject+"/keys/rotate", `{"now":true}`).Want(http.StatusOK)
	f.agrees()
	if signAs(first, forged).KeyID == beforeRotation.KeyID {
		t.Fatal("the key did not rotate")
	}
	_, child := newToken(first, "sign", "publish")
	forgeries, stopThief := keepAsking(child, forged, http.StatusServiceUnavailable, http.StatusUnauthorized)
	grows(t, "forgeries in both projects", forgeries, 9)
	f.Run("withdraw", "--actor", firstID, "--since", since, "--yes").OK()
	stopThief()
	goOn()

	f.client(0).Post(inProject+"/withdrawals", map[string]any{"actor": secondID, "since": since}).Want(http.StatusOK)
	wrong := signAs(producer, forged)
	f.Run("withdraw", "--sha256", fmt.Sprintf("%x", sha256.Sum256(wrong.snapshot)), "--yes").OK()
	goOn()
	stopHonest()
	f.agrees()

	verifiers := map[string]func(t *testing.T) verifier{"command": func(*testing.T) verifier { return f.countByCommand }}
	for _, language := range receivertest.Languages {
		verifiers[language.Name] = func(t *testing.T) verifier { return f.countBy(receivertest.StartLibrary(t, language)) }
	}
	for name, start := range verifiers {
		t.Run(name, func(t *testing.T) {
			accepted := start(t)
			for _, project := range projects {
				right, wrong := honest.byProject[project], forged.byProject[project]
				if n := accepted(project, right); n != len(right) || n == 0 {
					t.Errorf("%s: %d of %d honest signatures are accepted", project, n, len(right))
				}
				if n := accepted(project, wrong); n != 0 || len(wrong) == 0 {
					t.Errorf("%s: %d of %d forgeries are accepted", project, n, len(wrong))
				}
			}
		})
	}
}

// A verifier returns how many of a project's signatures it accepts.
type verifier func(project string, signatures []signed) int

// countBy gives a library the published list, and each receipt that the server has for the tree that the list names.
func (f *fleet) countBy(library *receivertest.Library) verifier {
	c := f.replicas[2].Client("")
	return func(project string, signatures []signed) (accepted int) {
		base := "/api/projects/" + project
		list := c.Get(base + "/keys").Want(http.StatusOK).Body
		sizes := map[string]int64{}
		for _, k := range Must(wire.ParseKeyList(list)).Revoked {
			sizes[k.ID] = k.Tree().Size
		}
		for _, s := range signatures {
			call := receivertest.Call{Options: receivertest.Options{SavedList: string(list)}, Body: s.snapshot, Signature: Must(json.Marshal(s.Signature))}
			if size := sizes[s.KeyID]; size > 0 {
				call.Receipt = c.Get(fmt.Sprint(base, "/receipts/", base64.RawURLEncoding.EncodeToString(s.Sig), "?size=", size)).Want(http.StatusOK).Body
			}
			switch outcome := library.Verify(call); outcome.Code {
			case "":
				accepted++
			case "revoked_key":
			default:
				f.t.Errorf("%s says %+v", library.Name, outcome)
			}
		}
		return accepted
	}
}

// countByCommand puts the signatures in a manifest, so that one process checks them all.
func (f *fleet) countByCommand(project string, signatures []signed) (accepted int) {
	var manifest []byte
	for i, s := range signatures {
		path := fmt.Sprint("snapshot-", i)
		f.Write(path, s.snapshot)
		line := map[string]any{"path": path, "size": len(s.snapshot), "sha256": fmt.Sprintf("%x", sha256.Sum256(s.snapshot)), "signature": s.Signature}
		manifest = fmt.Appendf(manifest, "%s\n", Must(json.Marshal(line)))
	}
	command := f.Run("verify", "--unsealed", "--keys", f.replicas[2].URL+"/api/projects/"+project+"/keys", "--manifest", f.Write("manifest.jsonl", manifest))
	_, tally, _ := strings.Cut(command.Stdout(), "verified: ")
	_, err := fmt.Sscanf(tally, "%d of", &accepted)
	if err != nil || strings.Count(command.Output(), "revoked_key") < len(signatures)-accepted {
		f.t.Errorf("verify says %s", command.Output())
	}
	return accepted
}
