package e2e

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

func TestPublicListenerServesOnlyTheOpenRoutes(t *testing.T) {
	t.Parallel()
	site := bintest.New(t)
	server := site.Serve("--public-listen", "127.0.0.1:0")
	// Even the admin token opens nothing more there.
	private, public := server.Client(site.AdminToken()), bintest.NewClient(t, server.ListenerURL("public"), site.AdminToken())
	for _, path := range []string{
		"/api/keys", "/api/projects/void/keys", "/.well-known/jwks.json", "/api/projects/void/jwks.json", "/healthz", "/readyz", "/openapi.yaml",
	} {
		if got, want := public.Get(path).Want(http.StatusOK).Body, private.Get(path).Body; string(got) != string(want) {
			t.Errorf("%s is %s in public and %s in private", path, got, want)
		}
	}
	before := private.Keys()
	for _, path := range []string{"/api/tokens", "/api/projects", "/api/projects/void", "/api/projects/void/audit"} {
		private.Get(path).Want(http.StatusOK)
		public.Get(path).Want(http.StatusNotFound)
	}
	for _, path := range []string{"/api/sign", "/api/projects/void/sign", "/api/projects/void/sign/webhook"} {
		public.Post(path, snapshot).Want(http.StatusNotFound)
	}
	public.Post("/api/projects/void/keys/rotate", `{"now":true}`).Want(http.StatusNotFound)
	public.Post("/api/projects/void/keys/"+before.Active+"/revoke", `{"reason":"test"}`).Want(http.StatusNotFound)
	sameKeys(t, site.Keys(), before)
}

// selfSigned writes NAME.crt and NAME.key for 127.0.0.1, and returns a pool that trusts them.
func selfSigned(t *testing.T, site *bintest.Site, name string) *x509.CertPool {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	site.Write(name+".crt", cert)
	site.Write(name+".key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(cert)
	return pool
}

func TestTLSCoversBothListenersAndLeavesNoPlainWayIn(t *testing.T) {
	t.Parallel()
	site := bintest.New(t)
	roots := selfSigned(t, site, "tls")
	server := site.StartServe("--tls-cert", "tls.crt", "--tls-key", "tls.key", "--public-listen", "127.0.0.1:0")
	secure := func(listener, token string) *bintest.Client {
		client := bintest.NewClient(t, server.ListenerURL(listener), token)
		client.Transport.TLSClientConfig = &tls.Config{RootCAs: roots}
		return client
	}
	for _, listener := range []string{"main", "public"} {
		client := secure(listener, "")
		address, ok := strings.CutPrefix(client.URL, "https://")
		if !ok {
			t.Fatalf("the %s listener is %s", listener, client.URL)
		}
		server.Await("the list over TLS", func() bool { return client.Get("/api/keys").Status == http.StatusOK })
		if reply, err := bintest.NewClient(t, "http://"+address, "").Try(http.MethodGet, "/api/keys", nil); err == nil {
			reply.Want(http.StatusBadRequest)
		}
		if conn, err := tls.Dial("tcp", address, &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11}); err == nil {
			_ = conn.Close()
			t.Errorf("the %s listener accepts TLS 1.1", listener)
		}
	}
	client := secure("main", site.AdminToken())
	signs(t, client)

	signIn, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, client.URL+"/portal/sign-in", strings.NewReader("token="+client.Token))
	signIn.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	reply, err := client.Transport.RoundTrip(signIn)
	check(t, err)
	defer reply.Body.Close()
	if cookies := reply.Cookies(); len(cookies) == 0 || cookies[0].Name != "__Host-voidkeys_session" || !cookies[0].Secure {
		t.Errorf("signing in to the portal sets %v", cookies)
	}
}

func TestUnusableListenerSettingsEndStartUpAndNameTheCause(t *testing.T) {
	t.Parallel()
	site := bintest.New(t)
	selfSigned(t, site, "a")
	selfSigned(t, site, "b")
	site.StartServe("--tls-cert", "a.crt").Exits(2, "--tls-key")
	site.StartServe("--tls-cert", "absent.crt", "--tls-key", "a.key").Exits(1, "absent.crt")
	site.StartServe("--tls-cert", "a.crt", "--tls-key", "b.key").Exits(1, "does not match")

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer taken.Close()
	site.Run("serve", "--listen", taken.Addr().String()).Exits(1, taken.Addr().String(), "--listen")
	site.StartServe("--public-listen", taken.Addr().String()).Exits(1, taken.Addr().String(), "--public-listen")
}

func TestSIGTERMLetsARequestInFlightFinish(t *testing.T) {
	t.Parallel()
	site := bintest.New(t)
	server := site.Serve()
	client := server.Client("")
	list := client.Keys()

	conn, err := net.Dial("tcp", strings.TrimPrefix(server.URL, "http://"))
	check(t, err)
	defer conn.Close()
	check(t, conn.SetDeadline(time.Now().Add(bintest.Patience)))
	replies := bufio.NewReader(conn)
	next := func(status int) *http.Response {
		resp, err := http.ReadResponse(replies, nil)
		check(t, err)
		if resp.StatusCode != status {
			t.Fatalf("got %s, want %d", resp.Status, status)
		}
		return resp
	}
	// 100 Continue proves that the handler has begun, and waits for the body.
	_, err = fmt.Fprintf(conn, "POST /api/sign HTTP/1.1\r\nHost: voidkeys\r\nAuthorization: Bearer %s\r\n"+
		"Content-Type: application/octet-stream\r\nContent-Length: %d\r\nExpect: 100-continue\r\n\r\n", site.AdminToken(), len(snapshot))
	check(t, err)
	check(t, next(http.StatusContinue).Body.Close())

	server.Signal(syscall.SIGTERM)
	server.Await("the port to close", func() bool {
		_, err := client.Try(http.MethodGet, "/readyz", nil)
		return err != nil
	})
	_, err = conn.Write(snapshot)
	check(t, err)
	resp := next(http.StatusOK)
	defer resp.Body.Close()
	var sig bintest.Signature
	check(t, json.UnmarshalRead(resp.Body, &sig))
	check(t, list.Verify(snapshot, sig))
	server.Exits(0)
}
