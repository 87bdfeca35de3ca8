package sso

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"

	"github.com/voidkeys/voidkeys/internal/auth/identity"
	"github.com/voidkeys/voidkeys/internal/auth/session"
	"github.com/voidkeys/voidkeys/internal/host/egress"
)

var errCrowded = errDown.because(errors.New("too many sign-ins are waiting for it"))

func (p *Provider) discover(ctx context.Context) (identity.Discovery, error) {
	release, ok := p.asking.Take(ctx)
	if !ok {
		return identity.Discovery{}, errCrowded
	}
	defer release()
	discovery, err := p.verifier.Discover(ctx, p.config.Issuer)
	if errors.Is(err, egress.ErrNotPublic) {
		err = fmt.Errorf("%w; name its network in --oidc-networks", err)
	}
	if err != nil {
		return discovery, errDown.because(err)
	}
	return discovery, nil
}

func (p *Provider) client(d identity.Discovery) *oauth2.Config {
	scopes := []string{oidc.ScopeOpenID, "email", "profile"}
	// Okta sends groups only if that scope is asked for, and Entra and Keycloak refuse a scope that they do not list.
	if slices.Contains(d.Scopes, p.config.GroupsClaim) {
		scopes = append(scopes, p.config.GroupsClaim)
	}
	// The style is named, because the library would find it by presenting a refused code twice.
	style := oauth2.AuthStyleInHeader
	if slices.Contains(d.ClientAuth, "client_secret_post") && !slices.Contains(d.ClientAuth, "client_secret_basic") {
		style = oauth2.AuthStyleInParams
	}
	return &oauth2.Config{
		ClientID: p.config.ClientID, ClientSecret: string(p.config.ClientSecret.Reveal()), Scopes: scopes,
		RedirectURL: p.config.URL + CallbackPath,
		Endpoint:    oauth2.Endpoint{AuthURL: d.Authorization, TokenURL: d.Token, AuthStyle: style},
	}
}

// identify asks the provider whom a code stands for, and which groups they are in.
func (p *Provider) identify(ctx context.Context, a attempt, code string) (person session.Person, groups []string, err error) {
	discovery, err := p.discover(ctx)
	if err != nil {
		return person, nil, err
	}
	release, ok := p.asking.Take(ctx)
	if !ok {
		return person, nil, errCrowded
	}
	defer release()

	tokens, err := p.client(discovery).Exchange(oidc.ClientContext(ctx, p.verifier.HTTPClient()), code, oauth2.VerifierOption(a.Verifier))
	if err != nil {
		return person, nil, exchangeFailure(err)
	}
	said, err := p.verify(ctx, tokens, a.Nonce)
	if err != nil {
		return person, nil, err
	}
	if discovery.UserInfo != "" && (said.lacks(p.config.GroupsClaim) || said.address() == "") {
		more, err := p.userInfo(ctx, discovery.UserInfo, tokens, said.text("sub"))
		if err != nil && said.lacks(p.config.GroupsClaim) { // a name alone is not worth a refusal
			return person, nil, err
		}
		said = said.completedBy(more)
	}
	person = session.Person{Issuer: p.config.Issuer, Subject: said.text("sub"), Name: said.name()}
	groups, err = p.groupsOf(person, said)
	return person, groups, err
}

// exchangeFailure keeps nothing of what the provider wrote, which may repeat the code or the client's secret.
func exchangeFailure(err error) error {
	if unreached, ok := errors.AsType[*url.Error](err); ok {
		return errDown.because(fmt.Errorf("the token endpoint: %w", unreached.Err))
	}
	refused, ok := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case !ok:
		return errAnswer.because(errors.New("the token endpoint's reply is malformed, cut short or too long"))
	case refused.Response.StatusCode >= http.StatusInternalServerError || refused.Response.StatusCode == http.StatusTooManyRequests:
		return errDown.because(fmt.Errorf("the token endpoint answered %d", refused.Response.StatusCode))
	}
	return refusalAt("token", refused.ErrorCode)
}

// verify returns the claims of the ID token, if that was made for this attempt.
func (p *Provider) verify(ctx context.Context, tokens *oauth2.Token, nonce string) (claims, error) {
	jwt, _ := tokens.Extra("id_token").(string)
	if jwt == "" {
		return nil, errAnswer.because(errors.New("the token endpoint gave no ID token"))
	}
	token, err := p.verifier.VerifyIDToken(ctx, p.config.Issuer, p.config.ClientID, jwt)
	switch {
	case errors.Is(err, identity.ErrUnavailable):
		return nil, errDown.because(err)
	case errors.Is(err, identity.ErrTooLong):
		return nil, errTooManyGroups.because(err)
	case err != nil:
		return nil, errAnswer.because(fmt.Errorf("the ID token: %w", err))
	case token.Nonce != nonce:
		return nil, errAnswer.because(errors.New("the ID token has another nonce"))
	}
	var said claims
	if token.Claims(&said) != nil || said.text("sub") == "" {
		return nil, errAnswer.because(errors.New("the ID token has no usable subject"))
	}
	return said, nil
}

// userInfo asks for the claims that a provider left out of the ID token. go-oidc's own call would put the reply in its error.
func (p *Provider) userInfo(ctx context.Context, endpoint string, tokens *oauth2.Token, subject string) (claims, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, endpoint, nil)
	if err != nil {
		return nil, err
	}
	tokens.SetAuthHeader(request)
	response, err := p.verifier.HTTPClient().Do(request)
	if err != nil {
		return nil, errDown.because(fmt.Errorf("UserInfo: %w", err))
	}
	defer response.Body.Close()
	var said claims
	switch {
	case response.StatusCode != http.StatusOK:
		return nil, errDown.because(fmt.Errorf("UserInfo answered %d", response.StatusCode))
	case json.UnmarshalRead(response.Body, &said) != nil:
		return nil, errAnswer.because(errors.New("UserInfo is not plain JSON, or is too long"))
	case said.text("sub") != subject:
		return nil, errAnswer.because(errors.New("UserInfo is about another subject"))
	}
	return said, nil
}
