package main

import (
	"os"
	"strings"

	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

const (
	adminTokenFileVariable = adminTokenVariable + "_FILE"
	otlpHeadersVariable    = "OTEL_EXPORTER_OTLP_HEADERS"
)

// adminToken returns the token that the operator chose for a new store, which is empty if there is none.
func adminToken() (secret.Value, error) {
	token, path := strings.TrimSpace(os.Getenv(adminTokenVariable)), os.Getenv(adminTokenFileVariable)
	switch {
	case path == "":
		return secret.Text(token), nil
	case token != "":
		return secret.Value{}, usagef("both %s and %s are set; give one", adminTokenVariable, adminTokenFileVariable)
	}
	text, err := readSecret(adminTokenFileVariable, path)
	return secret.New(text), err
}

// adminTokenSource names the variable that adminToken obeys.
func adminTokenSource() string {
	if os.Getenv(adminTokenFileVariable) != "" {
		return adminTokenFileVariable
	}
	return adminTokenVariable
}

// loadOTLPHeaders hands a file's headers to the OpenTelemetry SDK, which reads them only from its variable.
func loadOTLPHeaders(path string) error {
	if path == "" {
		return nil
	}
	headers, err := readSecret("--otlp-headers-file", path)
	if err != nil {
		return err
	}
	return os.Setenv(otlpHeadersVariable, string(headers))
}
