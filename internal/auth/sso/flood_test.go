package sso_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func TestJunkCodesKeepNobodyElseFromSigningIn(t *testing.T) {
	Each(t, func(t *testing.T, f *Fixture) {
		s := startReplicas(f).site(t)
		var settled atomic.Int64 // junk that waits at the provider, or has been turned away
		signedIn := make(chan struct{})
		slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.ContentLength < 1000 {
				httputil.NewSingleHostReverseProxy(Must(url.Parse(s.provider.URL))).ServeHTTP(w, r)
				return
			}
			settled.Add(1)
			<-signedIn
		}))
		defer slow.Close()
		discovery := fmt.Sprintf(`{"issuer":%q,"jwks_uri":"%[1]s/keys","authorization_endpoint":"%[1]s/authorize","token_endpoint":"%s/token"}`, s.provider.URL, slow.URL)
		s.provider.Behave(answers("/.well-known/openid-configuration", http.StatusOK, discovery))

		stranger := s.browser()
		junk := with(stranger.callback(), "code", fmt.Sprintf("%01000d", 0))
		var flood sync.WaitGroup
		defer flood.Wait()
		defer close(signedIn)
		const count = 80 // more than both replicas let one source have
		for range count {
			flood.Go(func() {
				request := Must(http.NewRequest(http.MethodGet, junk, nil))
				request.Header.Set("X-Forwarded-For", "192.0.2.1")
				stranger.send(request, false)
				settled.Add(1)
			})
		}
		bintest.Eventually(t, "the junk to arrive", func() bool { return settled.Load() >= count })
		s.browser().signIn().says("Signed in as")
	})
}
