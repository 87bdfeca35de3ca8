package bench

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/receivertest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// BenchmarkWaysIn times each feature of the three libraries, and the everyday commands, in turns with a floor.
// A library's floor is the same request by its language's bare keep-alive HTTP, or the bare cryptography.
// A command's is "voidkeys version". The commands run before and after the libraries have filled the store.
func BenchmarkWaysIn(b *testing.B) {
	onEachDatabase(b, func(b *testing.B, newDatabase func() string) {
		s := startSender(b, newDatabase())
		var libraries, commands comparison
		s.timeRevocations(&commands, "NEW STORE")
		env := s.prepareFiles(b)
		s.timeCommands(&commands, "NEW STORE")
		libraries.drive(receivertest.Go.Start(b, "internal/bench/driver/main.go", env...), "GO")
		libraries.drive(receivertest.Node.Start(b, "internal/bench/testdata/driver.mjs", env...), "NODE")
		libraries.drive(receivertest.Python.Start(b, "internal/bench/testdata/driver.py", env...), "PYTHON")
		s.timeCommands(&commands, "FILLED STORE")
		s.timeRevocations(&commands, "FILLED STORE")
		libraries.print()
		commands.print()
	})
}

// prepareFiles writes the files that the drivers and the commands work on, and returns the drivers' environment.
func (s sender) prepareFiles(b *testing.B) []string {
	keyID := s.saveSigned("revoked", 700).KeyID
	s.Post(inProject+"/keys/"+keyID+"/revoke", map[string]string{"reason": "stolen", "keepUntil": "now"}).Want(http.StatusOK)
	var list wire.KeyList
	s.Get("/api/keys").Decode(&list)
	kept := list.Revoked[slices.IndexFunc(list.Revoked, func(k wire.Key) bool { return k.ID == keyID })].Kept
	receipt := s.site.Run("receipt", "--url", s.URL, "--signature", "revoked.sig", "--size", fmt.Sprint(kept.Size)).OK()
	s.site.Write("revoked.receipt", []byte(receipt))
	s.saveSigned("large", 3_000_000)
	key, _ := s.Keys().Find(s.saveSigned("small", 700).KeyID)
	s.site.Write("key.der", key.SPKI)
	secret := s.saveDeliveries(b)

	// The proxy ends TLS as a load balancer does. Its root joins the system's, since reading those is a client's cost.
	proxy := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(Must(url.Parse(s.URL))))
	b.Cleanup(proxy.Close)
	system, _ := os.ReadFile("/etc/ssl/certs/ca-certificates.crt")
	roots := s.site.Write("roots.pem", append(system, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw})...))
	return []string{
		"FILES=" + s.site.Dir, "URL=" + s.URL, "TLS_URL=" + proxy.URL, "TOKEN=" + adminToken, "SECRET=" + secret,
		"SSL_CERT_FILE=" + roots, "NODE_EXTRA_CA_CERTS=" + roots,
	}
}

func (s sender) saveSigned(name string, size int) bintest.Signature {
	snapshot := randomSnapshots(1, size)[0]
	signature := s.Sign(snapshot)
	s.site.Write(name, snapshot)
	s.site.Write(name+".sig", Must(json.Marshal(signature)))
	return signature
}

// saveDeliveries saves a small and a large event, each with what an endpoint got of it. It returns the endpoint's secret.
func (s sender) saveDeliveries(b *testing.B) string {
	type delivery struct {
		Headers http.Header `json:"headers"`
		Body    []byte      `json:"body"`
	}
	arrived := make(chan delivery, 1)
	endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		select {
		case arrived <- delivery{r.Header, body}:
		default:
		}
	}))
	b.Cleanup(endpoint.Close)
	settings := map[string]string{"url": endpoint.URL, "environment": "development", "tenantId": "one", "format": "quorvyn"}
	secret := s.Post(inProject+"/endpoints", settings).Want(http.StatusCreated).Text("secret")
	for name, rows := range map[string]int{"small": 3, "large": 3000} {
		event := Must(json.Marshal(map[string]any{
			"type": "document.signed", "tenantId": "one",
			"data":     slices.Repeat([]any{map[string]any{"page": 17, "title": "Über <alles>", "spans": []int{3, 141, 59}}}, rows),
			"document": map[string]any{"snapshotBytes": randomSnapshots(1, 200*rows)[0]},
		}))
		s.Post(inProject+"/events", string(event)).Want(http.StatusAccepted)
		s.site.Write(name+".event", event)
		s.site.Write(name+".delivery", Must(json.Marshal(<-arrived)))
	}
	return secret
}

// These commands run through a server, or on files alone. $N differs in each run.
var clientCommands = []string{
	"sign --url $URL small",
	"sign --url $URL large",
	"publish --url $URL small.event",
	"publish --url $URL large.event",
	"receipt --url $URL --signature small.sig",
	"verify --keys $URL/api/keys --signature small.sig small",
	"verify --keys $URL/api/keys --signature large.sig large",
	"verify --keys $URL/api/keys --signature revoked.sig revoked",
	"evidence --keys $URL/api/keys --out $N.evidence small revoked",
	"verify --keys $URL/api/keys --evidence $N.evidence small",
	"events --url $URL",
	"delivery list --url $URL",
	"endpoint list --url $URL",
}

// These run both on the store and through a server.
var storeCommands = []string{"keys", "signatures", "audit list", "token list", "token create --name $N --scope sign", "revoke $KEY --dry-run"}

var bothWays = []string{"", " --url $URL"}

func (s sender) timeCommands(c *comparison, column string) {
	commands := slices.Concat(clientCommands, []string{"backup $N.backup"})
	for _, command := range storeCommands {
		commands = append(commands, command+bothWays[0], command+bothWays[1])
	}
	for _, command := range commands {
		for n := range 5 {
			s.timeCommand(c, column, command, "$KEY", s.Keys().Active, "$N", fmt.Sprint(column[:1], n))
		}
	}
}

// timeRevocations runs each only once: it replaces the active key, and no two keys start in one second.
func (s sender) timeRevocations(c *comparison, column string) {
	for _, command := range []string{"withdraw --yes --sha256 $DIGEST", "revoke $KEY --yes --reason stolen --keep-until now"} {
		for _, way := range bothWays {
			time.Sleep(time.Second)
			snapshot := randomSnapshots(1, 700)[0]
			s.timeCommand(c, column, command+way, "$KEY", s.Sign(snapshot).KeyID, "$DIGEST", fmt.Sprintf("%x", sha256.Sum256(snapshot)))
		}
	}
}

// timeCommand takes the command's variables as pairs of name and value.
func (s sender) timeCommand(c *comparison, column, command string, variables ...string) {
	site := s.site.With("VOIDKEYS_TOKEN=" + adminToken)
	line := strings.NewReplacer(append(variables, "$URL", s.URL)...).Replace(command)
	c.add(command, column, timeRun(site, strings.Fields(line)...), timeRun(site, "version"))
}

func timeRun(site *bintest.Site, args ...string) cost {
	began := time.Now()
	p := site.Run(args...)
	elapsed := time.Since(began)
	p.OK()
	return cost{elapsed.Seconds(), p.CPU().Seconds()}
}

// A comparison is a table whose cells hold the turns of a feature and of its floor.
type comparison struct {
	rows, columns []string
	turns         map[[2]string][]turn
}

type turn struct{ ours, floor cost }

func (c *comparison) add(row, column string, ours, floor cost) {
	if c.turns == nil {
		c.turns = map[[2]string][]turn{}
	}
	if !slices.Contains(c.rows, row) {
		c.rows = append(c.rows, row)
	}
	if !slices.Contains(c.columns, column) {
		c.columns = append(c.columns, column)
	}
	cell := [2]string{row, column}
	c.turns[cell] = append(c.turns[cell], turn{ours, floor})
}

// drive reads a driver's lines. Each has a feature's name, a tab, and the elapsed and CPU seconds of a call and then of its floor.
func (c *comparison) drive(driver *bintest.Process, column string) {
	for line := range strings.Lines(driver.OK()) {
		var ours, floor cost
		row, figures, _ := strings.Cut(line, "\t")
		Must(fmt.Sscan(figures, &ours.elapsed, &ours.cpu, &floor.elapsed, &floor.cpu))
		c.add(row, column, ours, floor)
	}
}

func (c *comparison) print() {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprint(table, "\nMEDIAN MS, ÷ FLOOR (CALLER'S CPU ÷ FLOOR'S)\t", strings.Join(c.columns, "\t"), "\n")
	for _, row := range c.rows {
		fmt.Fprint(table, row)
		for _, column := range c.columns {
			fmt.Fprint(table, "\t", summarise(c.turns[[2]string{row, column}]))
		}
		fmt.Fprintln(table)
	}
	_ = table.Flush()
}

func summarise(turns []turn) string {
	if len(turns) == 0 {
		return ""
	}
	var elapsed, ratios, cpuRatios []float64
	for _, t := range turns {
		elapsed = append(elapsed, t.ours.elapsed)
		ratios = append(ratios, t.ours.elapsed/t.floor.elapsed)
		cpuRatios = append(cpuRatios, t.ours.cpu/t.floor.cpu)
	}
	return fmt.Sprintf("%7.2f %5.1f (%.1f)", 1000*median(elapsed), median(ratios), median(cpuRatios))
}
