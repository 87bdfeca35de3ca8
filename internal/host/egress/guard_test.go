package egress

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"testing"
)

// Nothing in this file connects anywhere: it asks the classifier, with a resolver of its own.

func resolving(answers ...string) Lookup {
	return func(context.Context, string) (addrs []netip.Addr, err error) {
		for _, answer := range answers {
			addrs = append(addrs, netip.MustParseAddr(answer))
		}
		return addrs, nil
	}
}

const publicAddress = "93.184.215.14"

func last(network netip.Prefix) netip.Addr {
	b := network.Addr().AsSlice()
	for bit := network.Bits(); bit < len(b)*8; bit++ {
		b[bit/8] |= 0x80 >> (bit % 8)
	}
	addr, _ := netip.AddrFromSlice(b)
	return addr
}

func TestEveryNonPublicRangeIsRefusedAsALiteralAndAsAnAnswer(t *testing.T) {
	for network := range strings.FieldsSeq(`
		0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24
		192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/4 240.0.0.0/4
		::/128 ::1/128 ::/96 ::ffff:10.0.0.0/104 ::ffff:127.0.0.0/104 ::ffff:0:0:0/96 64:ff9b::/96 64:ff9b:1::/48 100::/64
		2001::/32 2001:2::/48 2001:db8::/32 2002::/16 3fff::/20 5f00::/16 fc00::/7 fe80::/10 fec0::/10 ff00::/8`) {
		prefix := netip.MustParsePrefix(network)
		for _, addr := range []netip.Addr{prefix.Addr(), last(prefix)} {
			literal := Guard{}.CheckURL(t.Context(), "https://"+netip.AddrPortFrom(addr, 443).String())
			answer := Guard{Lookup: resolving(publicAddress, addr.String())}.CheckURL(t.Context(), "https://receiver.example")
			if !errors.Is(literal, ErrNotPublic) || !errors.Is(answer, ErrNotPublic) {
				t.Errorf("%s of %s: %v, and %v", addr, network, literal, answer)
			}
		}
	}
}

func TestNoSpellingOfAPrivateHostPassesWhateverTheResolverSays(t *testing.T) {
	guard := Guard{Lookup: resolving(publicAddress)}
	for host := range strings.FieldsSeq(`
		localhost LOCALHOST. a.localhost 127.1 127.0.1 0 2130706433 0x7f000001 0X7F.1 017700000001 0177.0.0.1 127.000.000.001
		127.0.0.1. 0xa9.0xfe.0xa9.0xfe %31%32%37.0.0.1 ①②⑦.0.0.1 127。0。0。1 ｌocalhost [::] [0:0:0:0:0:0:0:1] [::ffff:7f00:1]
		[fe80::1%25eth0] [2606:4700::1%25lo] receiver.example@127.0.0.1 127.0.0.1#@receiver.example 127.0.0.1\.receiver.example :443`) {
		if guard.CheckURL(t.Context(), "https://"+host+"/") == nil {
			t.Errorf("%s passes", host)
		}
	}
}

func TestOnlyPublicHTTPSPassesUnlessTheGuardSaysMore(t *testing.T) {
	strict := Guard{Lookup: resolving(publicAddress, "::ffff:"+publicAddress, "2606:4700::1")}
	lenient := Guard{Lookup: strict.Lookup, PlainHTTP: true, Networks: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}
	for url, want := range map[string][2]bool{
		"https://Receiver.example.:8443/a?b=c": {true, true},
		"https://[2606:4700::1]/":              {true, true},
		"https://172.32.0.1/":                  {true, true},
		"http://receiver.example/":             {false, true},
		"https://localhost:8787/":              {false, true},
		"http://10.0.0.1/":                     {false, false},
		"https://me:hunter2@receiver.example/": {false, false},
		"https://receiver.example:0/":          {false, false},
		"https://receiver.example/a\r\nb":      {false, false},
		"ftp://receiver.example/hunter2":       {false, false},
		"receiver.example":                     {false, false},
	} {
		for i, guard := range []Guard{strict, lenient} {
			if err := guard.CheckURL(t.Context(), url); (err == nil) != want[i] || err != nil && strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q under guard %d: %v", url, i, err)
			}
		}
	}
}
