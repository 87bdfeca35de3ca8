// Package kubetest runs a real Kubernetes API server for a test.
package kubetest

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

// A Cluster is etcd and kube-apiserver on loopback. It has no nodes, so its pods never run.
type Cluster struct {
	URL   string // of the API server, which is also the issuer of its tokens
	Roots string // the file of its certificate
	Key   string // and of that certificate's key
	Admin *bintest.Client

	t          *testing.T
	site       *bintest.Site
	etcd, port string
	apiserver  *bintest.Process
}

// Start runs an empty cluster until the test ends.
func Start(t *testing.T) *Cluster {
	c := &Cluster{t: t, site: bintest.New(t, "GOGC=400"), etcd: "http://" + bintest.FreeAddress(t)}
	_, c.port, _ = strings.Cut(bintest.FreeAddress(t), ":")
	c.URL, c.Roots = "https://127.0.0.1:"+c.port, c.site.Path("certs", "apiserver.crt")
	c.Key = c.site.Path("certs", "apiserver.key")
	c.Admin = bintest.NewClient(t, c.URL, rand.Text())
	c.site.Write("users.csv", []byte(c.Admin.Token+",admin,admin,system:masters\n"))

	peer := "http://" + bintest.FreeAddress(t)
	c.site.Exec(testenv.Program(t, "etcd"), "--data-dir=etcd", "--listen-client-urls="+c.etcd, "--advertise-client-urls="+c.etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	c.startAPIServer()
	return c
}

// startAPIServer starts one that signs with a new key, and publishes no other.
func (c *Cluster) startAPIServer() {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		c.t.Fatal(err)
	}
	key := x509.MarshalPKCS1PrivateKey(private)
	c.site.Write("issuer.key", pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: key}))
	c.apiserver = c.site.Exec(testenv.Program(c.t, "kube-apiserver"),
		"--etcd-servers="+c.etcd, "--cert-dir=certs", "--token-auth-file=users.csv", "--authorization-mode=RBAC",
		"--bind-address=127.0.0.1", "--secure-port="+c.port, "--service-cluster-ip-range=10.0.0.0/24",
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", // the reconciler refuses loopback
		"--service-account-issuer="+c.URL,
		"--service-account-signing-key-file=issuer.key", "--service-account-key-file=issuer.key")

	// The first start writes a certificate, which is complete once its key follows. Later starts keep it.
	c.apiserver.Await("its certificate", func() bool {
		_, err := os.Stat(c.Key)
		return err == nil
	})
	certificate, err := os.ReadFile(c.Roots)
	if err != nil {
		c.t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	c.Admin = bintest.NewClient(c.t, c.URL, c.Admin.Token)
	c.Admin.Transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	c.AwaitOK(c.Admin, "/readyz")
}

// ReplaceKey restarts the API server with another key for its tokens.
func (c *Cluster) ReplaceKey() {
	c.apiserver.Kill()
	c.startAPIServer()
}

// AwaitOK waits until a caller may get a path.
func (c *Cluster) AwaitOK(caller *bintest.Client, path string) {
	c.apiserver.Await(path, func() bool {
		reply, err := caller.Try(http.MethodGet, path, nil)
		return err == nil && reply.Status == http.StatusOK
	})
}
