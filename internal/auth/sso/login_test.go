package sso_test

import (
	"bytes"
	"context"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/session"
	"github.com/voidkeys/voidkeys/internal/auth/sso"
	"github.com/voidkeys/voidkeys/internal/store/db"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func (s *site) command() *sso.Loopback {
	waiting := Must(sso.Listen(s.url, 0))
	s.t.Cleanup(waiting.Close)
	return waiting
}

// handOver returns where the page that confirms a login leads.
func (b browser) handOver(link string) string {
	b.t.Helper()
	p := b.open(link).says("only if you have just run")
	return regexp.MustCompile(`href="([^"]*)">Sign in the command`).FindStringSubmatch(p.text)[1]
}

func (s *site) login() sso.Redemption {
	waiting, b := s.command(), s.browser()
	b.open(b.handOver(waiting.Link())).says("Return to the terminal")
	return Must(waiting.Await(s.t.Context()))
}

func (s *site) redeem(r sso.Redemption) page {
	return s.browser().send(Must(http.NewRequest(http.MethodPost, s.url+sso.LoginPath, bytes.NewReader(Must(json.Marshal(r))))), true)
}

func TestLoginCodeWorksOnceInTimeAndOnlyForItsCommand(t *testing.T) {
	Each(t, func(t *testing.T, f *Fixture) {
		s := startReplicas(f).site(t)
		const refused = "has expired, has been used or is another command's"
		own, other := s.login(), s.login()
		s.redeem(sso.Redemption{Code: own.Code, Verifier: other.Verifier}).says(refused)
		s.redeem(sso.Redemption{Code: own.Code}).says(refused)
		s.redeem(sso.Redemption{Code: parameter(s.browser().callback(), "state"), Verifier: own.Verifier}).says(refused)
		s.redeem(own).says(`"token":"vks_`, "alice@example.com")
		s.redeem(own).says(refused)
		f.Advance(2 * time.Minute)
		s.redeem(other).says(refused)
	})
}

func TestSignInThatBeganBeforeARevocationStartsNoSession(t *testing.T) {
	Each(t, func(t *testing.T, f *Fixture) {
		s := startReplicas(f).site(t)
		s.browser().signIn()
		person := Must(f.Sessions.List(t.Context(), acl.Operator, session.Filter{}, db.Page{})).Items[0].Actor
		b := s.browser()
		heldCode, heldCallback := s.login(), b.callback()

		f.Advance(time.Second)
		Must(f.Sessions.Revoke(t.Context(), acl.Operator, person, true))
		s.redeem(heldCode).says("revoked after this sign-in began")
		b.open(heldCallback).says("revoked after this sign-in began")

		f.Advance(time.Second)
		s.redeem(s.login()).says(`"token":"vks_`) // which is up to the provider
	})
}

func TestWhoeverSendsALoginLinkGetsNothing(t *testing.T) {
	Each(t, func(t *testing.T, f *Fixture) {
		s := startReplicas(f).site(t)
		sender, person := s.command(), s.browser()

		// The code can go only to the person's own machine, and only once they confirm.
		link := sender.Link() + "&next=https://other.example&redirect_uri=https://other.example&host=other.example"
		if to := person.handOver(link); !strings.HasPrefix(to, "http://127.0.0.1:"+parameter(link, "port")+"/?") {
			t.Errorf("the code goes to %s", to)
		}
		for _, port := range []string{"1@other.example", "80/..//other.example", "0", "65536", ""} {
			person.open(with(link, "port", port)).says("link is not whole")
		}
		person.open(with(link, "challenge", "")).says("link is not whole")

		// Nor does it help to begin in the sender's browser, and send on the provider's address.
		person.open(s.browser().step(link)).says(stale)

		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		_, err := sender.Await(ctx)
		if sessions := Must(f.Sessions.List(t.Context(), acl.Operator, session.Filter{}, db.Page{})).Items; err == nil || len(sessions) > 0 {
			t.Errorf("the sender's command ended with %v, and the sessions are %v", err, sessions)
		}
	})
}

func TestCommandTakesOnlyItsOwnReplyFromItsOwnServer(t *testing.T) {
	Each(t, func(t *testing.T, f *Fixture) {
		r := startReplicas(f)
		s, other := r.site(t), r.site(t)
		waiting, b := other.command(), s.browser()
		to := b.handOver(strings.Replace(waiting.Link(), other.url, s.url, 1)) // as if the other server had redirected
		b.open(with(to, "state", "guessed")).says("not the login that is waiting")
		b.open(to).says("You are not signed in")
		if got, err := waiting.Await(t.Context()); got.Code != "" || err == nil || !strings.Contains(err.Error(), "another server") {
			t.Errorf("the command would redeem %q: %v", got.Code, err)
		}
	})
}

func TestCommandIsToldWhomToAsk(t *testing.T) {
	Each(t, func(t *testing.T, f *Fixture) {
		s := startReplicas(f).site(t)
		s.provider.Behave(behaviour{Claims: claims{"groups": []string{"sales"}}})
		waiting := s.command()
		s.browser().open(waiting.Link()).says(whomToAsk)
		if _, err := waiting.Await(t.Context()); err == nil || !strings.Contains(err.Error(), whomToAsk) {
			t.Errorf("the command ends with %v", err)
		}
	})
}

func TestPersonIsTheirSubjectAndNotTheirAddress(t *testing.T) {
	Each(t, func(t *testing.T, f *Fixture) {
		s := startReplicas(f).site(t)
		actor := func(said claims) string {
			s.provider.Behave(behaviour{Claims: said})
			s.redeem(s.login()).says("vks_")
			return Must(f.Sessions.List(t.Context(), acl.Operator, session.Filter{}, db.Page{})).Items[0].Actor
		}
		alice, renamed, heir := actor(nil), actor(claims{"email": "smith@example.com"}), actor(claims{"sub": "bob"})
		if renamed != alice || heir == alice {
			t.Errorf("Alice is %s, and %s with another address; whoever has her old one is %s", alice, renamed, heir)
		}
	})
}
