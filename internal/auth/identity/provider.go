package identity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-json-experiment/json"
)

// Discovery is what an issuer's discovery document says about signing people in.
type Discovery struct {
	Authorization string   `json:"authorization_endpoint"`
	Token         string   `json:"token_endpoint"`
	UserInfo      string   `json:"userinfo_endpoint"`
	Scopes        []string `json:"scopes_supported"`
	ClientAuth    []string `json:"token_endpoint_auth_methods_supported"`
}

// IsIssuerURL reports whether an issuer's keys can safely be fetched from what it calls itself.
func IsIssuerURL(issuer string) bool {
	return isSecureURL(issuer) && !strings.ContainsAny(issuer, "?# ")
}

// Discover returns where people sign in at an issuer. The document is fetched and kept with the issuer's keys.
func (v *Verifier) Discover(ctx context.Context, issuer string) (Discovery, error) {
	from := v.issuer(issuer)
	held := from.held()
	if v.now().Sub(held.at) >= refreshAfter {
		held = v.refresh(ctx, from, held)
	}
	var d Discovery
	switch {
	case v.now().Sub(held.at) >= maxKeyAge:
		return d, cmp.Or(held.failure, errors.New("the discovery document is being fetched"))
	case json.Unmarshal(held.discovery, &d) != nil:
		return d, errors.New("the discovery document is malformed")
	case !isSecureURL(d.Authorization) || !isSecureURL(d.Token) || d.UserInfo != "" && !isSecureURL(d.UserInfo):
		return d, errors.New("the discovery document lacks an endpoint for signing in, or has one that is not an https:// URL")
	}
	return d, nil
}

// HTTPClient returns a client for an issuer's endpoints, with the guard and the limits under which its keys are fetched.
func (v *Verifier) HTTPClient() *http.Client { return v.client.HTTP(maxDocument) }

// VerifyIDToken returns an ID token that the issuer made for the client, and that is in date. The caller checks its nonce.
// An error names the cause, for the log alone.
func (v *Verifier) VerifyIDToken(ctx context.Context, issuer, clientID, jwt string) (*oidc.IDToken, error) {
	jws, claims, err := parse(jwt)
	if err != nil {
		return nil, err
	}
	// The signature is checked here, since go-oidc would not tell a forgery from keys that are not at hand.
	if err := v.checkSignature(ctx, &Trust{Issuer: issuer}, jws); err != nil {
		return nil, err
	}
	if err := cmp.Or(claims.checkTimes(v.now()), claims.checkParty(clientID)); err != nil {
		return nil, err
	}
	config := oidc.Config{ClientID: clientID, Now: v.now, SupportedSigningAlgs: []string{jws.Signatures[0].Header.Algorithm}}
	return oidc.NewVerifier(issuer, verified(jws.UnsafePayloadWithoutVerification()), &config).Verify(ctx, jwt)
}

// verified is the payload of a JWT whose signature has been checked, as an oidc.KeySet for that JWT.
type verified []byte

func (payload verified) VerifySignature(context.Context, string) ([]byte, error) { return payload, nil }

// checkParty refuses an ID token that names this client among its audiences, but may have been given to another.
func (c claims) checkParty(clientID string) error {
	if audiences, _ := c["aud"].([]any); len(audiences) <= 1 && c["azp"] == nil {
		return nil
	}
	if err := c.require("/azp", clientID); err != nil {
		return fmt.Errorf("it may be another client's: %w", err)
	}
	return nil
}
