package egress

import (
	"context"
	"net/http"
	"net/netip"
	"regexp"
	"strings"
	"testing"
)

// authority finds the host without net/url, and only where every reader of URLs would find the same.
var authority = regexp.MustCompile(`^(?i:https)://(?:\[([^\]]+)\]|([\w.-]+))(?::\d*)?(?:[/?#]|$)`)

// Nothing here connects or resolves: the guard is only asked, and its resolver is a fake.
func FuzzURLPassesOnlyIfItsHostWasFoundPublic(f *testing.F) {
	for _, seed := range []string{
		"https://Receiver.example.:8443/a?b=c#d", "https://" + publicAddress, "https://[2606:4700::1]:443/", "https://[::ffff:10.0.0.1]/",
		"http://receiver.example/", "https://a@receiver.example/", "https://0x7f.1/", "https://a.localhost/", "https://[fe80::1%25lo]/",
		"https://2606:4700::1:443/",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var asked string
		guard := Guard{Lookup: func(ctx context.Context, host string) ([]netip.Addr, error) {
			asked = host
			return resolving(publicAddress)(ctx, host)
		}}
		if err := guard.CheckURL(t.Context(), text); err != nil {
			if len(text) > 30 && strings.Contains(err.Error(), text) {
				t.Errorf("the error repeats the URL: %v", err)
			}
			return
		}
		match := authority.FindStringSubmatch(text)
		request, err := http.NewRequest(http.MethodPost, text, nil)
		if match == nil || err != nil {
			t.Fatalf("it passes, and is no plain https URL (%v)", err)
		}
		host := match[1] + match[2]
		if request.URL.Hostname() != host {
			t.Errorf("it names %q, and would be sent to %q", host, request.URL.Hostname())
		}
		if addr, err := netip.ParseAddr(host); err == nil {
			addr = addr.Unmap()
			if !addr.IsGlobalUnicast() || addr.IsPrivate() || addr.Zone() != "" {
				t.Errorf("%s passes", addr)
			}
		} else if asked != host || (Guard{Lookup: resolving(publicAddress, "10.0.0.1")}).CheckURL(t.Context(), text) == nil {
			t.Errorf("%q passes without the resolver's word, which was asked for %q", host, asked)
		}
	})
}
