package issuertest

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"golang.org/x/oauth2"
)

// The one client that a Provider knows, and what its other secrets begin with.
const (
	ClientID     = "voidkeys"
	ClientSecret = "CLIENTSECRET+/0123"
	CodePrefix   = "PROVIDERCODE"
	AccessToken  = "PROVIDERACCESS"
)

// Behaviour is whom a Provider signs in, and what it does wrong.
type Behaviour struct {
	Claims   map[string]any              // changes to the ID token; a nil value removes a claim
	UserInfo map[string]any              // changes to UserInfo, which otherwise has only the subject
	Signer   *Issuer                     // of the ID token, if not the provider
	Routes   map[string]http.HandlerFunc // in place of its own, by path
}

// Provider is an issuer at which Alice, of the group ops, is always signed in. It checks the client's secret and PKCE, and takes a code once.
type Provider struct {
	Issuer

	mu        sync.Mutex
	behaviour Behaviour
	codes     map[string]url.Values // the request that each was given for
}

// StartProvider starts a provider that lasts as long as the test.
func StartProvider(t testing.TB) *Provider {
	p := &Provider{codes: map[string]url.Values{}}
	p.ReplaceKey()
	server := httptest.NewServer(http.HandlerFunc(p.serve))
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

// Behave replaces the provider's behaviour.
func (p *Provider) Behave(b Behaviour) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.behaviour = b
}

func (p *Provider) serve(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.Requests.Add(1)
	w.Header().Set("Content-Type", "application/json")
	switch path := r.URL.Path; {
	case p.Down.Load():
		w.WriteHeader(http.StatusBadGateway)
	case p.behaviour.Routes[path] != nil:
		p.behaviour.Routes[path](w, r)
	case strings.HasPrefix(path, "/.well-known/"):
		reply(w, http.StatusOK, map[string]any{
			"issuer": p.URL, "jwks_uri": p.URL + "/keys",
			"authorization_endpoint": p.URL + "/authorize", "token_endpoint": p.URL + "/token", "userinfo_endpoint": p.URL + "/userinfo",
		})
	case path == "/keys":
		_, _ = w.Write(p.JWKS())
	case path == "/authorize":
		asked, code := r.URL.Query(), CodePrefix+rand.Text()
		p.codes[code] = asked
		back := url.Values{"code": {code}, "state": {asked.Get("state")}, "iss": {p.URL}}
		http.Redirect(w, r, asked.Get("redirect_uri")+"?"+back.Encode(), http.StatusFound)
	case path == "/token":
		p.exchange(w, r)
	case path == "/userinfo" && r.Header.Get("Authorization") == "Bearer "+AccessToken:
		info := map[string]any{"sub": "alice"}
		maps.Copy(info, p.behaviour.UserInfo)
		reply(w, http.StatusOK, info)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

func (p *Provider) exchange(w http.ResponseWriter, r *http.Request) {
	if id, secret, _ := r.BasicAuth(); id != ClientID || secret != url.QueryEscape(ClientSecret) {
		reply(w, http.StatusUnauthorized, map[string]any{"error": "invalid_client"})
		return
	}
	code := r.PostFormValue("code")
	asked, known := p.codes[code]
	delete(p.codes, code)
	proven := asked.Get("code_challenge") == oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier"))
	if !known || !proven || asked.Get("redirect_uri") != r.PostFormValue("redirect_uri") {
		reply(w, http.StatusBadRequest, map[string]any{"error": "invalid_grant", "error_description": "no such code: " + code})
		return
	}
	claims := map[string]any{"sub": "alice", "email": "alice@example.com", "groups": []string{"ops"}, "nonce": asked.Get("nonce")}
	maps.Copy(claims, p.behaviour.Claims)
	signer := &p.Issuer
	if p.behaviour.Signer != nil {
		signer = p.behaviour.Signer
	}
	reply(w, http.StatusOK, map[string]any{"token_type": "Bearer", "access_token": AccessToken, "id_token": signer.Sign(p.Claims(ClientID, claims), nil)})
}

func reply(w http.ResponseWriter, status int, body map[string]any) {
	w.WriteHeader(status)
	_, _ = w.Write(must(json.Marshal(body)))
}
