//go:build interop

package interop

import (
	"encoding/base64"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/testenv/witnesstest"
)

const (
	admin       = "the-admin-token-of-the-interop-tests"
	witnessName = "witness.example"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// litewitness is a real witness on loopback, which knows only the logs that it is told of.
type litewitness struct {
	site     *bintest.Site
	t        *testing.T
	key, url string
}

func startLitewitness(t *testing.T) *litewitness {
	site := bintest.New(t, "SSH_AUTH_SOCK=agent.sock")
	program := func(name string, args ...string) *bintest.Process {
		return site.Exec(testenv.Program(t, name), args...)
	}
	program("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key").OK()
	program("ssh-agent", "-D", "-a", "agent.sock").Await("its socket", func() bool { return program("ssh-add", "key").ExitCode() == 0 })
	fingerprint := strings.Fields(program("ssh-keygen", "-l", "-f", "key.pub").OK())[1]

	address := bintest.FreeAddress(t)
	p := program("litewitness", "-name", witnessName, "-db", "witness.db", "-ssh-agent", "agent.sock", "-key", fingerprint, "-listen", address)
	p.Await("its port", func() bool { return strings.Contains(p.Output(), "listening") })
	key := regexp.MustCompile(regexp.QuoteMeta(witnessName) + `\+\w{8}\+[\w+/]+`).FindString(p.Output())
	return &litewitness{site, t, key, "http://" + address}
}

// accept is what a witness's operator does for a ledger. It returns the ledger's key.
func (w *litewitness) accept(c *bintest.Client) string {
	info, control := c.Get("/api/ledger"), testenv.Program(w.t, "witnessctl")
	w.site.Exec(control, "add-log", "-db", "witness.db", "-origin", info.Text("name")).OK()
	w.site.Exec(control, "add-key", "-db", "witness.db", "-origin", info.Text("name"), "-key", info.Text("key")).OK()
	return info.Text("key")
}

// witnessed has a snapshot signed, and verifies it once the witness has cosigned.
func (w *litewitness) witnessed(site *bintest.Site, server *bintest.Server, ledgerKey, name string) {
	w.t.Helper()
	signed := time.Now().Truncate(time.Second)
	site.Write(name, []byte(name))
	plain := site.Write(name+".sig", server.Client(admin).Post("/api/sign?receipt=true", []byte(name)).Want(http.StatusOK).Body)
	path := "/api/receipts/" + base64.RawURLEncoding.EncodeToString(server.Client(admin).Sign([]byte(name)).Sig) + "?witness=" + witnessName
	client := server.Client("")
	server.Await("the cosignature", func() bool { return client.Get(path).Status == http.StatusOK })
	receipt := site.Write(name+".tlog-proof", []byte(site.Run("receipt", "--url", server.URL, "--signature", plain, "--witness", witnessName).OK()))

	out := site.Run("verify", "--ledger-key", ledgerKey, "--witness", w.key, "--receipt", receipt, name).OK()
	at := Must(time.Parse(time.RFC3339, regexp.MustCompile(`witnessed: at (\S+) by ` + witnessName).FindStringSubmatch(out)[1]))
	if at.Before(signed) || at.After(time.Now()) {
		w.t.Errorf("signed at %s, and %s", signed, out)
	}
	site.Run("verify", "--ledger-key", ledgerKey, "--witness", w.key, "--receipt", plain, name).Exits(1, "no cosignature")
	site.Run("verify", "--ledger-key", ledgerKey, "--witness", witnesstest.Start(w.t).Key, "--receipt", receipt, name).Exits(1, "no cosignature")
}

func alarmBecomes(t *testing.T, server *bintest.Server, value string) {
	metrics := bintest.NewClient(t, server.ListenerURL("metrics"), "")
	server.Await("the alarm to be "+value, func() bool {
		return strings.Contains(string(metrics.Get("/metrics").Body), `voidkeys_witness_failing{witness="`+witnessName+`"} `+value)
	})
}

func TestLitewitnessCosignsUnderEachNameThatTheLedgerTakes(t *testing.T) {
	t.Parallel()
	w := startLitewitness(t)
	site := bintest.New(t, "VOIDKEYS_ADMIN_TOKEN="+admin, "VOIDKEYS_WITNESS="+w.key+" "+w.url, "VOIDKEYS_METRICS_LISTEN=127.0.0.1:0")
	server := site.Serve("--ledger-mirror", "mirror")
	alarmBecomes(t, server, "1") // it has yet to be told of this ledger
	site.Run("backup", "saved.jsonl").OK()
	firstKey := w.accept(server.Client(""))
	w.witnessed(site, server, firstKey, "first")
	alarmBecomes(t, server, "0")
	w.witnessed(site, server, firstKey, "second") // which takes a proof that the tree has grown
	server.Stop()

	for name, command := range map[string][]string{
		"restored": {"restore", "saved.jsonl", "--keys", "mirror/keys", "--ledger", "mirror"},
		"adopted":  {"init", "--adopt-keys", "mirror/keys/void.json", "--accept-loss", "--adopt-ledger", "mirror", "--ledger-key", firstKey},
	} {
		next := site.With("VOIDKEYS_DATA_DIR="+name, "VOIDKEYS_KMS_KEY=file:"+site.Data("wrap.key"))
		next.Run(command...).OK()
		if command[0] == "restore" {
			next.Run("resume", "--yes").OK()
		}
		server := next.Serve()
		w.witnessed(next, server, w.accept(server.Client("")), name+".txt")
	}
}

func TestWitnessThatHangsRaisesItsAlarm(t *testing.T) {
	t.Parallel()
	w := witnesstest.Start(t)
	w.Instead.Store(new(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })))
	server := bintest.New(t).Serve("--witness", w.Flag(), "--metrics-listen", "127.0.0.1:0")
	alarmBecomes(t, server, "1")
	server.Stop()
}
