package portal_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func TestSignatureIsFoundAsPeoplePasteIt(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		v, sig := r.as("void", acl.Read), r.sign(acl.Operator, "a snapshot")
		for _, pasted := range []string{
			sig, "\uFEFF" + sig[:64] + "\r\n" + sig[64:] + "\r\n", `"` + sig + `"`, strings.NewReplacer("+", "-", "/", "_", "=", "").Replace(sig),
			`{"alg": "ed25519", "keyId": "k", "sig": "` + strings.ReplaceAll(sig, "/", `\/`) + `"}`,
		} {
			v.check(pasted).want(200, "It stands.", "command line", hashOf("a snapshot"))
		}
		v.check(strings.Repeat("A", 86)).want(200, "has no entry")
		v.check(sig[:60]).want(400, "not a signature").marks("signature")
	})
}

func TestFiltersTakeTimesAndHashesAsPagesShowThem(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		v := r.as("void", acl.Read)
		s.Freeze()
		minute := s.Now().UTC().Truncate(time.Minute).Add(2 * time.Minute)
		s.Advance(minute.Add(30500 * time.Millisecond).Sub(s.Now()))
		r.sign(acl.Operator, "a snapshot")
		s.Token(acl.Operator, "void", acl.Sign)
		at, shown := minute.Format("2006-01-02 15:04"), hashOf("a snapshot")[:16]+"…"
		for until, found := range map[string]bool{
			at[:10]: true, at: true, at + ":30 UTC": true, at + ":30.500Z": true, at + ":30.499": false, at + ":29": false,
		} {
			for page, phrase := range map[string]string{"/signatures": shown, "/audit": ">token.created<"} {
				body := v.get(void + page + "?since=" + url.QueryEscape(at) + "&until=" + url.QueryEscape(until)).want(200).Body.String()
				if strings.Contains(body, phrase) != found {
					t.Errorf("%s until %s: found is %t", page, until, !found)
				}
			}
		}
		v.get(void+"/signatures?sha256="+url.QueryEscape(shown)).want(200, hashOf("a snapshot"))
		v.get(void+"/signatures?sha256="+shown[:11]).want(400, "first 12")
	})
}

func TestTwoTokensOfOneNameAreToldApart(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		v := r.as("void", acl.Read)
		for range 2 {
			twin, _ := s.Token(acl.Operator, "void", acl.Admin, acl.Sign)
			r.sign(twin, "a snapshot")
			s.Token(twin, "void", acl.Sign)
			for _, page := range []string{"/signatures", "/audit"} {
				v.get(void+page).want(200, ">test (…"+twin.ID[len(twin.ID)-6:]+")<").lacks(">test</a>")
			}
		}
	})
}
