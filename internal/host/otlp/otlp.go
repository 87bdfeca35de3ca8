// Package otlp sends traces to a collector, as the standard OTEL_ variables ask. It is the only package
// that imports the OpenTelemetry SDK, and only the command imports it.
//
// Spans wait in a bounded queue, and are dropped when it is full. So a collector that stalls holds up nothing.
package otlp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/go-logr/logr/funcr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"

	"github.com/voidkeys/voidkeys/internal/host/logsink"
	"github.com/voidkeys/voidkeys/internal/host/source"
	"github.com/voidkeys/voidkeys/internal/host/tracing"
)

// lastSend is how long a server that stops waits for the collector to take its last spans.
const lastSend = time.Second

// Start returns a nil tracer unless the environment asks for traces. stop sends the spans that are left.
func Start(ctx context.Context, version string, log *slog.Logger) (_ tracing.Tracer, stop func(), err error) {
	if on, err := wanted(); !on {
		return nil, func() {}, err
	}
	// The SDK only complains of a bad setting, and goes on without it: with no client certificate, say, or sampling everything.
	var mistakes []error
	onComplaint(func(err error) { mistakes = append(mistakes, err) })
	provider, err := newProvider(ctx, version)
	if err := errors.Join(append(mistakes, err)...); err != nil {
		return nil, nil, fmt.Errorf("an OTEL_ variable is wrong; correct it, or set OTEL_SDK_DISABLED=true: %w", err)
	}

	bounded := logsink.Bounded(log, time.Now)
	warn := func(err error) {
		cause, _, _ := strings.Cut(err.Error(), "body:") // a collector's reply may quote the key that it refused
		bounded.Warn("cannot send traces", "error", strings.TrimRight(cause, " (:"))
	}
	onComplaint(warn)
	return tracer{provider.Tracer("voidkeys")}, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSend)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			warn(err)
		}
	}, nil
}

func newProvider(ctx context.Context, version string) (*sdk.TracerProvider, error) {
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, err
	}
	defaults := resource.WithAttributes(
		attribute.String("service.name", "voidkeys"), attribute.String("service.version", version), attribute.String("host.name", source.Host()))
	service, err := resource.New(ctx, defaults, resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	return sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(service)), nil
}

// onComplaint takes over both ways in which the SDK would write to standard error, which may block.
func onComplaint(hear func(error)) {
	otel.SetErrorHandler(otel.ErrorHandlerFunc(hear))
	otel.SetLogger(funcr.New(func(_, line string) { hear(errors.New(line)) }, funcr.Options{}))
}
