package instance

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/voidkeys/voidkeys/internal/host/connlimit"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/server/metrics"
	"github.com/voidkeys/voidkeys/internal/server/observe"
	"github.com/voidkeys/voidkeys/internal/server/portal"
)

// drainTimeout leaves time to finish within the 30 s that container platforms allow by default.
const drainTimeout = 20 * time.Second

// listener is a bound port and the server for it.
type listener struct {
	name, flag, address string
	handler             http.Handler
	tls                 *tls.Config

	socket net.Listener
	server *http.Server
}

type listeners struct {
	all []*listener // the main one first
	log *slog.Logger
}

// listenerError ends a server whose port stopped working.
type listenerError struct{ error }

func listen(ctx context.Context, opts ServeOptions, handlers *api.API, pages *portal.Portal, measured *metrics.Metrics, log *slog.Logger) (*listeners, error) {
	secure, err := tlsConfig(ctx, opts.TLSCert, opts.TLSKey, log)
	if err != nil {
		return nil, err
	}
	connections := connlimit.New(connectionLimit(opts.Limits.Connections, secure != nil, log))
	var count observe.Counter
	if measured != nil {
		count = measured.ObserveRequest
	}
	watched := observe.New(count, opts.Tracer, log).Handler
	wanted := []*listener{{name: "main", flag: "--listen", address: opts.Listen, handler: watched(pages.Beside(handlers.Handler())), tls: secure}}
	if opts.PublicListen != "" {
		public := handlers.PublicHandler()
		if opts.PublicPortal != "" {
			public = pages.ForTenants(opts.PublicPortal).Beside(public)
		}
		wanted = append(wanted, &listener{name: "public", flag: "--public-listen", address: opts.PublicListen, handler: watched(public), tls: secure})
	}
	if measured != nil {
		measured.WatchProcess(log, connections, handlers.Busy)
		measured.WatchCertificate(func() float64 { return expiry(secure) })
		wanted = append(wanted, &listener{name: "metrics", flag: "--metrics-listen", address: opts.MetricsListen, handler: measured.Handler(), tls: secure})
	}
	spareFiles := connlimit.Affordable() - connections.Stats().Limit
	connections.Prefer(api.UrgentRequests().Match, spareFiles/len(wanted))
	ls := &listeners{log: log}
	for _, l := range wanted {
		l.socket, err = net.Listen("tcp", l.address)
		if err != nil {
			ls.close()
			return nil, fmt.Errorf("cannot listen; give %s a free HOST:PORT: %w", l.flag, err)
		}
		l.server = api.NewServer(opts.Proxies.Handler(l.handler), log)
		l.server.TLSConfig = l.tls.Clone()
		l.socket = connections.Limit(l.server, l.socket)
		ls.all = append(ls.all, l)
	}
	return ls, nil
}

func connectionLimit(wanted int, secure bool, log *slog.Logger) int {
	if secure {
		wanted /= 2 // TLS and HTTP/2 have buffers of their own
	}
	affordable := connlimit.Affordable()
	if affordable < wanted {
		log.Warn("the limit on open files (ulimit -n) allows fewer connections than --max-connections", "connections", affordable)
	}
	return min(wanted, affordable)
}

func (l *listener) url() string {
	if l.tls != nil {
		return "https://" + l.socket.Addr().String()
	}
	return "http://" + l.socket.Addr().String()
}

func (ls *listeners) url() string { return ls.all[0].url() }

// accept starts answering the connections that have queued since listen.
func (ls *listeners) accept(fail func(error)) {
	for _, l := range ls.all {
		ls.log.Info("listening", "listener", l.name, "url", l.url())
		go func() {
			if err := l.server.Serve(l.socket); !errors.Is(err, http.ErrServerClosed) {
				fail(listenerError{fmt.Errorf("%s stopped working: %w", l.flag, err)})
			}
		}()
	}
}

// drain stops accepting, and lets the requests in flight finish.
func (ls *listeners) drain() {
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	var draining sync.WaitGroup
	for _, l := range ls.all {
		draining.Go(func() {
			if err := l.server.Shutdown(ctx); err != nil {
				ls.log.Warn("cutting off requests that did not finish in time", "listener", l.name)
			}
		})
	}
	draining.Wait()
	ls.close()
}

func (ls *listeners) close() {
	for _, l := range ls.all {
		_ = l.server.Close()
		_ = l.socket.Close() // in case the server never took it
	}
}
