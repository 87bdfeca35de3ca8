package instance

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"

	"github.com/voidkeys/voidkeys/internal/host/reread"
	"github.com/voidkeys/voidkeys/internal/wire/textfile"
)

// tlsConfig returns nil without TLS. A renewed certificate is served until ctx ends.
func tlsConfig(ctx context.Context, certFile, keyFile string, log *slog.Logger) (*tls.Config, error) {
	if certFile == "" && keyFile == "" {
		return nil, nil
	}
	if certFile == "" || keyFile == "" {
		return nil, errors.New("TLS needs both --tls-cert and --tls-key; give both, or neither")
	}
	pair, err := reread.Open("--tls-cert", func() (certificate, error) { return readCertificate(certFile, keyFile) }, sameChain)
	if err != nil {
		return nil, err
	}
	go pair.Follow(ctx, log)
	get := func(*tls.ClientHelloInfo) (certificate, error) { return pair.Get(), nil }
	return &tls.Config{GetCertificate: get, MinVersion: tls.VersionTLS12}, nil
}

// expiry is when the certificate being served ends, in Unix time. Without TLS that is never.
func expiry(secure *tls.Config) float64 {
	if secure == nil {
		return math.Inf(1)
	}
	served, _ := secure.GetCertificate(nil)
	return float64(served.Leaf.NotAfter.Unix())
}

type certificate = *tls.Certificate

func sameChain(a, b certificate) bool {
	return slices.EqualFunc(a.Certificate, b.Certificate, bytes.Equal)
}

func readCertificate(certFile, keyFile string) (certificate, error) {
	cert, err := textfile.Read(certFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert: %w", err)
	}
	key, err := textfile.Read(keyFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-key: %w", err)
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key must be a PEM certificate chain and its unencrypted key: %w", err)
	}
	return &pair, nil
}
