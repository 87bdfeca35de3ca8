//go:build kubernetes

package clients

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/receivertest"
	"github.com/voidkeys/voidkeys/sdk/go/client"
)

func TestKubernetesWorkloadsSignThroughRenewalAndAChangeOfTheIssuersKey(t *testing.T) {
	c := startCluster(t)
	c.openDiscovery()
	trust := fmt.Sprintf(`"issuer": %q, "subject": "system:serviceaccount:newsroom:publisher",
		"claims": {"/kubernetes.io/serviceaccount/uid": %q}`, c.URL, c.addWorkload("publisher"))
	site := bintest.New(t, "SSL_CERT_FILE="+c.Roots)
	s := serveIn(site, "--oidc-networks", "127.0.0.0/8")
	createToken := func(name, members string) string {
		return site.Run("token", "create", "--name", name, "--scope", "sign", "--trust", site.Write("trust.json", []byte("{"+members+"}"))).OK()
	}
	tokenID := createToken("discovered", trust)
	pinnedID := createToken("pinned", trust+`, "jwks": `+string(c.Admin.Get("/openid/v1/jwks").Want(http.StatusOK).Body))

	signOnce := func(tokenID, jwt string) outcome {
		return startWorkload(t, receivertest.Go, s.admin.URL, tokenID, site.Write("once.jwt", []byte(jwt)))()
	}
	wantRefused := func(tokenID, jwt, cause string) {
		t.Helper()
		checkRefused(t, signOnce(tokenID, jwt), jwt)
		s.server.Await("the log to say "+cause, func() bool { return strings.Contains(s.server.Stderr(), cause) })
	}

	jwtFile, firstJWT := site.Path("projected.jwt"), c.jwt("publisher", tokenID)
	writeJWT(t, jwtFile, firstJWT)
	commandWatcher := startWatcher(t, s.admin.URL, 1)
	workloads := map[*watcher]workload{commandWatcher: startCommand(t, site, commandWatcher.URL, tokenID, jwtFile)}
	for _, language := range receivertest.Languages {
		w := startWatcher(t, s.admin.URL, 1)
		workloads[w] = startWorkload(t, language, w.URL, tokenID, jwtFile)
	}
	renewAll := func() {
		for w, sign := range workloads {
			s.signUntilRenewed(t, sign, w)
		}
	}

	t.Log("each workload signs, and renews")
	renewAll()
	renewAll()
	s.checkSigned(t, signOnce(pinnedID, c.jwt("publisher", pinnedID)))

	t.Log("the pod's default token, and another account's, are refused")
	wantRefused(tokenID, c.jwt("publisher"), "claim /aud/0 is")
	c.addWorkload("neighbour")
	wantRefused(tokenID, c.jwt("neighbour", tokenID), "claim /sub is")

	t.Log("the issuer changes its key, which a token with pinned keys does not follow")
	c.ReplaceKey()
	wantRefused(pinnedID, c.jwt("publisher", pinnedID), "no key of the issuer")
	secondJWT := c.jwt("publisher", tokenID)
	writeJWT(t, jwtFile, secondJWT)
	renewAll()

	t.Log("the first JWT no longer works, so whoever renews has read the second")
	checkRefused(t, signOnce(tokenID, firstJWT), firstJWT)
	renewAll()

	t.Log("a new account of the same name is refused")
	c.Admin.Do(http.MethodDelete, serviceAccounts+"/publisher", nil).Want(http.StatusOK)
	c.create(serviceAccounts, `{"metadata":{"name":"publisher"}}`)
	wantRefused(tokenID, c.jwt("publisher", tokenID), "claim /kubernetes.io/serviceaccount/uid is")
}

// startCommand makes a workload of one "voidkeys sign". Its files are a named pipe, so it waits for each call.
func startCommand(t *testing.T, site *bintest.Site, url, tokenID, jwtFile string) workload {
	pipe := site.Path("pipe")
	check(t, syscall.Mkfifo(pipe, 0o600))
	args := []string{"sign", "--url", url, "--token-id", tokenID, "--oidc-token-file", jwtFile}
	command := site.Start(append(args, slices.Repeat([]string{"pipe"}, 200)...)...)
	return func() outcome {
		printed := len(command.Stdout())
		var writer *os.File
		command.Await("the pipe to be read", func() bool {
			var err error
			writer, err = os.OpenFile(pipe, os.O_WRONLY|syscall.O_NONBLOCK, 0)
			return err == nil
		})
		must(writer.Write(snapshots[0]))
		check(t, writer.Close())
		command.Await("a signature", func() bool { return strings.HasSuffix(command.Stdout()[printed:], "\n") })
		var signature client.Signature
		check(t, json.Unmarshal([]byte(command.Stdout()[printed:]), &signature))
		return outcome{Signatures: []client.Signature{signature}}
	}
}
