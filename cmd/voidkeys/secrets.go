package main

import (
	"fmt"
	"os"

	"github.com/voidkeys/voidkeys/internal/wire/bounded"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
	"github.com/voidkeys/voidkeys/internal/wire/textfile"
)

const (
	// adminTokenVariable has no flag, because other users of a machine can read a command line.
	adminTokenVariable     = "VOIDKEYS_ADMIN_TOKEN"
	adminTokenFileVariable = adminTokenVariable + "_FILE"
	otlpHeadersVariable    = "OTEL_EXPORTER_OTLP_HEADERS"
)

// adminToken returns the token that the operator chose for a new store, which is empty if there is none.
func adminToken() (secret.Value, error) {
	token, path := variable(adminTokenVariable), variable(adminTokenFileVariable)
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
	if variable(adminTokenFileVariable) != "" {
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

// readSecret reads the file that a flag names. Its errors leave out the path, since the usual mistake is to give the secret in its place.
func readSecret(flag, path string) ([]byte, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", flag, bounded.WithoutPath(err))
	}
	if len(text) == 0 {
		return nil, fmt.Errorf("the file that %s names is empty; save the secret in it", flag)
	}
	return text, nil
}
