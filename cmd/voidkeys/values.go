package main

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/server/portal"
)

// moment is a time in RFC 3339, a date in UTC, "now", or a distance from now.
type moment struct {
	at       time.Time
	distance *time.Duration
}

func (m *moment) UnmarshalText(text []byte) error {
	if string(text) == "now" {
		*m = moment{distance: new(time.Duration)}
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, string(text)); err == nil {
			*m = moment{at: acl.Given(at)}
			return nil
		}
	}
	distance, err := keyring.ParseDuration(string(text))
	if err != nil {
		return fmt.Errorf("%q is not a time; write one like 2026-05-29T08:00:00Z, 2026-05-29 or 30d", text)
	}
	*m = moment{distance: &distance}
	return nil
}

func (m moment) isNow() bool { return m.distance != nil && *m.distance == 0 }

// ahead takes a distance to mean the future. It is zero if the flag was not given.
func (m moment) ahead() time.Time {
	if m.distance == nil {
		return m.at
	}
	return time.Now().Add(*m.distance)
}

// ago takes a distance to mean the past. It is zero if the flag was not given.
func (m moment) ago() time.Time {
	if m.distance == nil {
		return m.at
	}
	return time.Now().Add(-*m.distance)
}

// size is a number of bytes, written as 8MiB, 500kB or 4096.
type size int64

var sizeUnits = map[string]size{
	"": 1, "b": 1,
	"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
	"kb": 1e3, "mb": 1e6, "gb": 1e9,
}

func (s *size) UnmarshalText(text []byte) error {
	suffix := strings.TrimLeft(string(text), "0123456789")
	n, err := strconv.ParseInt(strings.TrimSuffix(string(text), suffix), 10, 64)
	unit, known := sizeUnits[strings.ToLower(strings.TrimSpace(suffix))]
	if err != nil || !known || size(n) > math.MaxInt64/unit {
		return fmt.Errorf("%q is not a size; write a whole number of bytes, KiB, MiB or GiB, such as 8MiB", text)
	}
	*s = size(n) * unit
	return nil
}

// String uses the largest binary unit that loses nothing.
func (s size) String() string {
	for _, name := range []string{"GiB", "MiB", "KiB"} {
		if unit := sizeUnits[strings.ToLower(name)]; s != 0 && s%unit == 0 {
			return fmt.Sprintf("%d%s", s/unit, name)
		}
	}
	return strconv.FormatInt(int64(s), 10)
}

// address is HOST:PORT. An empty one is refused: the system would take it for any port on every interface.
type address string

func (a *address) UnmarshalText(text []byte) error {
	if _, port, err := net.SplitHostPort(string(text)); err != nil || port == "" || strings.Contains(port, "/") {
		return fmt.Errorf("%q is not HOST:PORT; write one like %s, or :8080 for every interface", text, defaultListen)
	}
	*a = address(text)
	return nil
}

// origin is a scheme and a host. The portal's own path may follow, and is dropped.
type origin string

func (o *origin) UnmarshalText(text []byte) error {
	u, err := url.Parse(strings.TrimSuffix(strings.TrimSuffix(string(text), "/"), portal.Path))
	if err != nil || !isWebURL(u) || *u != (url.URL{Scheme: u.Scheme, Host: u.Host}) {
		return errors.New("it takes a scheme and a host with no path, such as https://keys.example.com")
	}
	*o = origin(strings.ToLower(u.String()))
	return nil
}

// plain drops the scheme's own port, as browsers do, so that one server has one spelling.
func (o origin) plain() string {
	if strings.HasPrefix(string(o), "https:") {
		return strings.TrimSuffix(string(o), ":443")
	}
	return strings.TrimSuffix(string(o), ":80")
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
