package otlp

import (
	"fmt"
	"net/url"
	"os"
	"strings"
)

// wanted reports whether the environment asks for traces. Left to itself, the SDK would send them to
// localhost if it had no endpoint or a bad one, and in a protocol other than the one that was asked for.
func wanted() (bool, error) {
	exporter := strings.ToLower(variable("OTEL_TRACES_EXPORTER"))
	name, endpoint := setting("ENDPOINT")
	switch {
	case strings.EqualFold(variable("OTEL_SDK_DISABLED"), "true"), exporter == "none", exporter == "" && endpoint == "":
		return false, nil
	case exporter != "" && exporter != "otlp":
		return false, fmt.Errorf("OTEL_TRACES_EXPORTER is %.40q; set it to otlp or none", exporter)
	case !isCollectorURL(endpoint):
		return false, fmt.Errorf("%s must be a collector's URL, such as http://collector:4318, with no user or query; "+
			"credentials go in OTEL_EXPORTER_OTLP_HEADERS", name)
	}
	name, protocol := setting("PROTOCOL")
	if protocol != "" && protocol != "http/protobuf" && protocol != "http/json" {
		return false, fmt.Errorf("%s is %.40q, which is not supported; set it to http/protobuf or http/json, "+
			"and name the collector's HTTP port, which is usually 4318", name, protocol)
	}
	return true, nil
}

func isCollectorURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && u.User == nil && u.RawQuery == ""
}

// setting returns the exporter's variable for traces if that is set, and otherwise the one for all signals.
func setting(suffix string) (name, value string) {
	name = "OTEL_EXPORTER_OTLP_TRACES_" + suffix
	if variable(name) == "" {
		name = "OTEL_EXPORTER_OTLP_" + suffix
	}
	return name, variable(name)
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }
