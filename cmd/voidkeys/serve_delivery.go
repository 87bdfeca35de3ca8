package main

import (
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
)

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

// network is a CIDR.
type network netip.Prefix

func (n *network) UnmarshalText(text []byte) error {
	prefix, err := netip.ParsePrefix(strings.TrimSpace(string(text)))
	if err != nil {
		return fmt.Errorf("%q is not a network; write one like 127.0.0.0/8, or 127.0.0.1/32 for a single address", text)
	}
	*n = network(prefix)
	return nil
}

func prefixes(networks []network) (all []netip.Prefix) {
	for _, n := range networks {
		all = append(all, netip.Prefix(n))
	}
	return all
}

func formatSchedule(waits []time.Duration) string {
	texts := make([]string, len(waits))
	for i, wait := range waits {
		texts[i] = keyring.FormatDuration(wait)
	}
	return strings.Join(texts, ",")
}
