package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/alecthomas/kong"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/host/logsink"
	"github.com/voidkeys/voidkeys/internal/host/otlp"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/ledger/witness"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/server/portal"
)

type serveCmd struct {
	Server   serverFlags        `embed:"" group:"server"`
	SSO      ssoFlags           `embed:"" group:"sso"`
	Ledger   outsideLedgerFlags `embed:"" group:"ledger"`
	Delivery deliveryFlags      `embed:"" group:"delivery"`
	Limits   limitFlags         `embed:"" group:"limits"`
}

type serverFlags struct {
	Listen         address          `default:"${listen}" placeholder:"HOST:PORT" help:"Where to serve every route."`
	PublicListen   address          `placeholder:"HOST:PORT" help:"A second port, with only the routes that need no token."`
	PublicPortal   origin           `placeholder:"URL" help:"The address at which tenants reach --public-listen. It then serves the portal too, to tenants alone."`
	PortalName     string           `placeholder:"NAME" help:"What the portal calls itself in place of voidkeys, such as the name of your product."`
	MetricsListen  address          `placeholder:"HOST:PORT" help:"A port for Prometheus, which serves /metrics without a token."`
	TLSCert        string           `name:"tls-cert" placeholder:"FILE" help:"A PEM certificate chain. With --tls-key, it turns on TLS for every port."`
	TLSKey         string           `name:"tls-key" placeholder:"FILE" help:"The certificate's PEM private key."`
	AutoRotate     bool             `default:"${autoRotate}" help:"Rotate keys when due. Give --auto-rotate=false to leave that to a scheduled job."`
	KMSRecheck     keyring.Duration `name:"kms-recheck" default:"${kmsRecheck}" placeholder:"DURATION" help:"How often to ask KMS whether signing may go on."`
	MaxStale       keyring.Duration `default:"${maxStale}" placeholder:"DURATION" help:"How long signing goes on while KMS is unreachable, or the database if the ledger is off."`
	OIDCNetworks   []network        `name:"oidc-networks" placeholder:"CIDR" help:"Private networks in which the sign-in provider and the issuers that tokens trust may be reached, such as 10.0.0.0/8."`
	TrustedProxies []network        `placeholder:"CIDR" help:"The networks of your proxies or load balancers. Only their X-Forwarded-For is believed about a request's source."`
	DrainDelay     keyring.Duration `default:"0s" placeholder:"DURATION" help:"How long /readyz fails after SIGTERM before the ports close."`
	LogLevel       slog.Level       `default:"info" placeholder:"LEVEL" help:"One of debug, info, warn and error. Signatures and audit records are logged at every level."`

	OTLPHeadersFile string `name:"otlp-headers-file" placeholder:"FILE" help:"A file that takes the place of OTEL_EXPORTER_OTLP_HEADERS."`
}

type limitFlags struct {
	MaxSnapshot    size             `default:"${snapshot}" placeholder:"SIZE" help:"The largest snapshot."`
	MaxBatch       size             `default:"${batch}" placeholder:"SIZE" help:"The largest body of a batch."`
	MaxBatchItems  int              `default:"${batchItems}" placeholder:"N" help:"The most snapshots in a batch."`
	MaxEvent       size             `default:"${event}" placeholder:"SIZE" help:"The largest event, or webhook body to sign."`
	MaxEventDepth  int              `default:"${eventDepth}" placeholder:"N" help:"How deeply an event may nest."`
	MemoryBudget   size             `default:"${memoryBudget}" placeholder:"SIZE" help:"The memory that large bodies in flight share. One token can take half. Give at least 7 times --max-snapshot, and 4 times --max-batch and --max-event."`
	BodyTimeout    keyring.Duration `default:"${bodyTimeout}" placeholder:"DURATION" help:"How long a body may take to arrive."`
	MaxConnections int              `default:"${connections}" placeholder:"N" help:"The most connections from clients. With TLS each counts twice."`
	MaxStoreSize   size             `placeholder:"SIZE" help:"The size of the database at which events and new ledger entries are refused."`
}

func (l limitFlags) limits() api.Limits {
	return api.Limits{
		Snapshot: int64(l.MaxSnapshot), Batch: int64(l.MaxBatch), BatchItems: l.MaxBatchItems,
		Event: int64(l.MaxEvent), EventDepth: l.MaxEventDepth,
		MemoryBudget: int64(l.MemoryBudget), BodyTimeout: time.Duration(l.BodyTimeout), Connections: l.MaxConnections,
	}
}

func (*serveCmd) Help() string {
	return `With no configuration, the first start creates a store, a key file, a key and an admin token in the data folder. ` +
		`Any other store needs "voidkeys init" first.

Examples:

    voidkeys serve
    voidkeys serve --kms-key alias/voidkeys --listen :8080 --public-listen :8081`
}

func (c *serveCmd) Validate() error {
	switch s := c.Server; {
	case (s.TLSCert == "") != (s.TLSKey == ""):
		return errors.New("TLS needs both --tls-cert and --tls-key; give both, or neither")
	case s.PublicPortal != "" && s.PublicListen == "":
		return errors.New("--public-portal is served on --public-listen; give that too")
	case acl.CheckText("", s.PortalName, portal.MaxName) != nil || strings.ContainsFunc(strings.TrimSpace(s.PortalName), unicode.IsControl):
		return fmt.Errorf("--portal-name must be one line of at most %d characters", portal.MaxName)
	case time.Duration(c.Ledger.WitnessInterval) < witness.MinInterval || time.Duration(c.Ledger.WitnessInterval) > witness.MaxInterval:
		return errors.New("--witness-interval must be from 1s to 24h")
	case s.KMSRecheck == 0 || s.MaxStale == 0:
		return errors.New("--kms-recheck and --max-stale must be longer than 0s")
	}
	return cmp.Or(witness.CheckNames(c.Ledger.Witness), c.Delivery.options().Validate(), c.Limits.limits().Validate())
}

func (c *serveCmd) Run(ctx context.Context, con *console, call *kong.Context, store *storeFlags) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process without waiting for the drain

	s, log := c.Server, con.serverLog(c.Server.LogLevel)
	surviveHangUps(log)
	signOn, err := c.SSO.config(ctx, call, prefixes(s.OIDCNetworks), log)
	if err != nil {
		return err
	}
	place, err := c.Ledger.place(ctx)
	if err != nil {
		return err
	}
	admin, err := adminToken()
	if err != nil {
		return err
	}
	if err := loadOTLPHeaders(c.Server.OTLPHeadersFile); err != nil {
		return err
	}
	tracer, stopTracing, err := otlp.Start(ctx, version(), log)
	if err != nil {
		return err
	}
	defer stopTracing()
	limitMemory(c.Limits.limits())
	return instance.Serve(ctx, store.config(log), instance.ServeOptions{
		RunOptions: instance.RunOptions{
			AutoRotate: s.AutoRotate, KMSRecheck: time.Duration(s.KMSRecheck), MaxStale: time.Duration(s.MaxStale), Delivery: c.Delivery.options(),
			MaxStoreSize: int64(c.Limits.MaxStoreSize), Mirror: place, OIDCNetworks: prefixes(s.OIDCNetworks),
			Witnesses: c.Ledger.Witness, WitnessInterval: time.Duration(c.Ledger.WitnessInterval),
			Tracer: tracer,
		},
		Listen: string(s.Listen), PublicListen: string(s.PublicListen), MetricsListen: string(s.MetricsListen),
		PublicPortal: string(s.PublicPortal), PortalName: strings.TrimSpace(s.PortalName), TLSCert: s.TLSCert, TLSKey: s.TLSKey,
		Proxies:    prefixes(s.TrustedProxies),
		Limits:     c.Limits.limits(),
		SSO:        signOn,
		DrainDelay: time.Duration(s.DrainDelay),
		AdminToken: admin,
		Ready: func(ready instance.Ready) {
			if os.Getenv("GOGC") == "" {
				paceCollector(time.Time{}, 0) // only now, so that the start does not count as being busy
			}
			if line := curlLine(ready); line != "" {
				// The server is no less useful if nobody reads this, and must not wait for them.
				_, _ = fmt.Fprintf(logsink.New(con.out).Flushing(), "To sign something:\n\n%s\n\nThe portal takes the same token: %s\n\n",
					printable(line), reachable(ready.URL)+portal.Path)
			}
		},
	})
}

// curlLine returns a command that signs, or "" if no token is at hand. It says where the token is
// and never holds it, because standard output often ends up in a log.
func curlLine(ready instance.Ready) string {
	var token string
	switch {
	case ready.TokenFile != "":
		token = "$(cat " + shellWord(ready.TokenFile) + ")"
	case ready.Created && adminTokenSource() == adminTokenFileVariable:
		token = "$(cat " + shellWord(variable(adminTokenFileVariable)) + ")"
	case ready.Created:
		token = "$" + adminTokenVariable
	default:
		return ""
	}
	return fmt.Sprintf(`curl -sS %s -H "Authorization: Bearer %s" -H 'Content-Type: application/octet-stream' --data-binary 'hello'`,
		shellWord(reachable(ready.URL)+"/api/sign"), token)
}

// reachable names localhost in the URL of a listener on every interface.
func reachable(listener string) string {
	target, err := url.Parse(listener)
	if err != nil || !net.ParseIP(target.Hostname()).IsUnspecified() {
		return listener
	}
	target.Host = "localhost:" + target.Port()
	return target.String()
}

var plainWord = regexp.MustCompile(`^[\w./][\w./:-]*$`)

func shellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

type deliveryFlags struct {
	Deliver       bool               `default:"${deliver}" help:"Send webhooks. Give --deliver=false to leave that to other replicas."`
	RetrySchedule []keyring.Duration `default:"${retrySchedule}" placeholder:"DURATION" help:"The wait before each retry. The last one repeats."`
	PauseGrace    keyring.Duration   `default:"${pauseGrace}" placeholder:"DURATION" help:"How long 25 failures in a row must span before they pause an endpoint."`
	Retention     keyring.Duration   `default:"${retention}" placeholder:"DURATION" help:"How long a delivery may wait, and how long it is kept once finished."`
	DevNetworks   []network          `placeholder:"CIDR" help:"Private networks that development endpoints may reach, such as 127.0.0.0/8."`
}

func (f deliveryFlags) options() queue.Options {
	o := queue.Options{Deliver: f.Deliver, PauseGrace: time.Duration(f.PauseGrace), Retention: time.Duration(f.Retention)}
	o.DevNetworks = prefixes(f.DevNetworks)
	for _, wait := range f.RetrySchedule {
		o.RetrySchedule = append(o.RetrySchedule, time.Duration(wait))
	}
	return o
}

func formatSchedule(waits []time.Duration) string {
	texts := make([]string, len(waits))
	for i, wait := range waits {
		texts[i] = keyring.FormatDuration(wait)
	}
	return strings.Join(texts, ",")
}
