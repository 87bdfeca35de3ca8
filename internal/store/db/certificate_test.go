package db_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// selfSigned returns a new certificate for the loopback address, which is its own root.
func selfSigned() *tls.Certificate {
	public, private, err := ed25519.GenerateKey(nil)
	Must(0, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der := Must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}
}

// behindTLS returns an address at which a server speaks TLS, with the certificate of the moment.
func behindTLS(t *testing.T, server string, served *atomic.Pointer[tls.Certificate]) string {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	relay := func(client net.Conn) {
		defer client.Close()
		const sslRequestSize = 8
		_, _ = io.CopyN(io.Discard, client, sslRequestSize)
		_, _ = client.Write([]byte("S"))
		secure := tls.Server(client, &tls.Config{Certificates: []tls.Certificate{*served.Load()}})
		plain, err := net.Dial("tcp", server)
		if err != nil {
			return
		}
		defer plain.Close()
		go func() { _, _ = io.Copy(secure, plain) }()
		_, _ = io.Copy(plain, secure)
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return listener.Addr().String()
}

func TestNewConnectionsTrustTheRootCertificateAsItIsThen(t *testing.T) {
	t.Parallel()
	u, rootFile := Must(url.Parse(pgtest.URL(t))), filepath.Join(t.TempDir(), "root.pem")
	trust := func(c *tls.Certificate) {
		Must(0, os.WriteFile(rootFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Certificate[0]}), 0o600))
	}
	first, renewed := selfSigned(), selfSigned()
	var served atomic.Pointer[tls.Certificate]
	served.Store(first)
	trust(first)
	u.Host, u.RawQuery = behindTLS(t, u.Host, &served), url.Values{"sslmode": {"verify-full"}, "sslrootcert": {rootFile}}.Encode()
	d := Must(open(t, instance.Config{DatabaseURL: u.String()}, true))

	// Transactions within each other use up the connections that are open, so the innermost needs a new one.
	var connect func(held int) error
	connect = func(held int) error {
		if held == 0 {
			return nil
		}
		return d.Read(t.Context(), func(*db.Tx) error { return connect(held - 1) })
	}
	served.Store(renewed)
	if connect(4) == nil {
		t.Fatal("it trusts a certificate that the file does not have")
	}
	trust(renewed)
	if err := connect(4); err != nil {
		t.Fatalf("with the renewed certificate in the file: %v", err)
	}
	served.Store(first)
	Must(0, os.WriteFile(rootFile, []byte("-----BEGIN CERT"), 0o600))
	if err := connect(5); err != nil {
		t.Fatalf("while the file is being written, the certificate of the start is not trusted: %v", err)
	}
}
