package e2e

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
)

func TestRenewedCertificateIsServedAndABadOneIsNot(t *testing.T) {
	t.Parallel()
	site := bintest.New(t)
	first, second := selfSigned(t, site, "first"), selfSigned(t, site, "second")
	// swap replaces a link, as Kubernetes does for a mounted secret.
	swap := func(link, target string) {
		check(t, os.Symlink(target, site.Path("next")))
		check(t, os.Rename(site.Path("next"), site.Path(link)))
	}
	swap("tls.crt", "first.crt")
	swap("tls.key", "first.key")
	server := site.StartServe("--tls-cert", "tls.crt", "--tls-key", "tls.key", "--metrics-listen", "127.0.0.1:0")
	trusting := func(roots *x509.CertPool, listener string) *bintest.Client {
		client := bintest.NewClient(t, server.ListenerURL(listener), "")
		client.Transport.TLSClientConfig = &tls.Config{RootCAs: roots}
		return client
	}
	logged := func(phrase string) { server.Await(phrase, func() bool { return len(server.Logs(phrase)) > 0 }) }
	trusting(first, "main").Get("/healthz").Want(http.StatusOK)

	server.Signal(syscall.SIGHUP)
	logged("SIGHUP changes nothing")
	swap("tls.crt", "second.crt")
	logged("the earlier one stays in use")
	trusting(first, "main").Get("/healthz").Want(http.StatusOK)

	swap("tls.key", "second.key")
	logged("a replaced file is in use")
	trusting(second, "main").Get("/healthz").Want(http.StatusOK)
	metrics := trusting(second, "metrics").Get("/metrics").Body
	found := regexp.MustCompile(`\nvoidkeys_tls_certificate_expiry_timestamp_seconds (\S+)`).FindSubmatch(metrics)
	if found == nil {
		t.Fatalf("no metric has the expiry: %s", metrics)
	}
	expiry, err := strconv.ParseFloat(string(found[1]), 64)
	if left := time.Until(time.Unix(int64(expiry), 0)); err != nil || left <= 0 || left > time.Hour {
		t.Errorf("the certificate of one hour has %s left (%v)", left, err)
	}
}

func TestDatabasePasswordFollowsItsFile(t *testing.T) {
	t.Parallel()
	database := pgtest.Start(t)
	site := bintest.New(t, "VOIDKEYS_DATABASE_URL="+database.PasswordURL(t), "VOIDKEYS_DATABASE_PASSWORD_FILE=password", "VOIDKEYS_KMS_KEY=file:wrap.key")
	site.Write("wrap.key", []byte(base64.StdEncoding.EncodeToString(bytes.Repeat([]byte("0123456789abcdef"), 2))))
	site.Run("init").Exits(1, "cannot read --database-password-file")
	rotate := func(password string) {
		site.Write("password", []byte("\uFEFF"+password+"\r\n"))
		database.SetPassword(t, password) // which ends every session
	}
	rotate("first")
	token := site.Run("init").OK()
	server := site.Serve()
	rotate("second")
	server.Await("a signature", func() bool { return server.Client(token).Post("/api/sign", snapshot).Status == http.StatusOK })
}
