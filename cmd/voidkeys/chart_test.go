package main

import (
	"slices"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/go-json-experiment/json"
)

func TestChartHasEverySettingOfAServerAndNoOther(t *testing.T) {
	var schema struct {
		Properties map[string]struct {
			Properties map[string]any `json:"properties"`
		} `json:"properties"`
	}
	if err := json.Unmarshal([]byte(readDoc(t, "deploy/helm/values.schema.json")), &schema); err != nil {
		t.Fatal(err)
	}
	// The chart sets these from other values, or has no use for them.
	itsOwn := []string{
		"data-dir", "database-url", "database-password-secret", "database-password-file", "kms-key", "ledger-mirror",
		"listen", "public-listen", "metrics-listen", "tls-cert", "tls-key", "drain-delay",
		"sso-client-secret", "sso-client-secret-file", "otlp-headers-file",
	}
	settings, all := schema.Properties["settings"].Properties, commands()
	serve := all[slices.IndexFunc(all, func(command *kong.Node) bool { return command.Name == "serve" })]
	for _, flag := range slices.Concat(serve.AllFlags(true)...) {
		if flag.Group != nil && settings[flag.Name] == nil && !slices.Contains(itsOwn, flag.Name) {
			t.Errorf("the settings in deploy/helm/values.schema.json lack %s", flag.Name)
		}
		delete(settings, flag.Name)
	}
	for name := range settings {
		t.Errorf("the chart has the setting %s, which serve does not take", name)
	}
}
