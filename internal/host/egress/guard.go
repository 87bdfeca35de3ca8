// Package egress sends requests to addresses that other people chose. It keeps them from private
// networks, and bounds what a hostile server can cost in time and memory.
//
// A URL is checked when it is saved, and again at each connection: the client resolves the name itself and
// dials only the addresses that it has checked. It uses no proxy and follows no redirect.
package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"code.dny.dev/ssrf"
)

const (
	maxURL        = 2000
	lookupTimeout = 3 * time.Second
)

// ErrNotPublic refuses an address.
var ErrNotPublic = errors.New("not a public address")

// Lookup resolves a host name.
type Lookup func(ctx context.Context, host string) ([]netip.Addr, error)

// Guard says where requests may go. The zero Guard allows only public https.
type Guard struct {
	PlainHTTP bool
	Networks  []netip.Prefix // allowed although they are not public
	Lookup    Lookup         // nil for the system's resolver
}

var public = ssrf.New()

// nat64 is where a subnet with DNS64 puts IPv4-only hosts. Such an address is judged by the one inside it.
var nat64 = netip.MustParsePrefix("64:ff9b::/96")

// CheckAddr refuses an address that is neither public nor in Networks.
func (g Guard) CheckAddr(addr netip.Addr) error {
	addr = addr.Unmap()
	if nat64.Contains(addr) {
		inside := addr.As16()
		addr = netip.AddrFrom4([4]byte(inside[12:]))
	}
	allowed := slices.ContainsFunc(g.Networks, func(network netip.Prefix) bool { return network.Contains(addr) })
	if !addr.IsValid() || !allowed && public.SafeAddr(addr) != nil {
		return ErrNotPublic // without the address, which would tell a tenant about our network
	}
	return nil
}

// CheckURL refuses a URL that may not be called. A name that does not resolve yet passes: every
// connection is checked again.
func (g Guard) CheckURL(ctx context.Context, text string) error {
	u, err := g.parse(text)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	if _, err := g.resolve(ctx, u.Hostname()); errors.Is(err, ErrNotPublic) {
		return err
	}
	return nil
}

var (
	hostName = regexp.MustCompile(`^([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}\.?$`)
	// Resolvers disagree about hosts such as 127.1, 0x7f000001 and 0177.0.0.1. No real name ends so.
	endsInNumber = regexp.MustCompile(`(^|\.)(\d+|0x[0-9a-f]*)\.?$`)
	localName    = regexp.MustCompile(`(^|\.)localhost\.?$`)
)

// parse makes the checks that need no network. Its errors never repeat the URL, which may hold a secret.
func (g Guard) parse(text string) (*url.URL, error) {
	if len(text) > maxURL || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, fmt.Errorf("it must be at most %d ASCII characters without spaces; use punycode in the host and percent-encode the rest", maxURL)
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return nil, errors.New("it must look like https://example.com/webhook")
	case u.Scheme == "http" && !g.PlainHTTP:
		return nil, errors.New("it must start with https://")
	case u.User != nil:
		return nil, errors.New("it holds a user name or password, which would show wherever the URL does; rely on the signature instead")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return nil, errors.New("its port must be from 1 to 65535")
	}
	host := strings.ToLower(u.Hostname())
	if _, err := netip.ParseAddr(host); err != nil && (!hostName.MatchString(host) || endsInNumber.MatchString(host)) {
		return nil, errors.New("its host is neither a name nor an address in its usual form, such as 192.0.2.1")
	}
	return u, nil
}

// resolve returns a host's addresses, unless any one of them is refused.
func (g Guard) resolve(ctx context.Context, host string) (addrs []netip.Addr, err error) {
	switch literal, notLiteral := netip.ParseAddr(host); {
	case notLiteral == nil:
		addrs = []netip.Addr{literal}
	case localName.MatchString(strings.ToLower(host)):
		return g.loopback()
	case g.Lookup != nil:
		addrs, err = g.Lookup(ctx, host)
	default:
		addrs, err = net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	}
	for _, addr := range addrs {
		if err := g.CheckAddr(addr); err != nil {
			return nil, err
		}
	}
	return addrs, err
}

// loopback is what localhost means, whatever a resolver says. Allowing 127.0.0.0/8 is enough to use it.
func (g Guard) loopback() ([]netip.Addr, error) {
	addrs := slices.DeleteFunc([]netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()},
		func(addr netip.Addr) bool { return g.CheckAddr(addr) != nil })
	if len(addrs) == 0 {
		return nil, ErrNotPublic
	}
	return addrs, nil
}
