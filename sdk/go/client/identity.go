package client

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"strings"
	"sync"
	"time"
)

// renewAt is the part of an access token's life after which it is replaced.
const renewAt = 0.75

// identity exchanges a workload's JWTs for access tokens (RFC 8693), and keeps the latest.
type identity struct {
	tokenID string
	jwt     func(context.Context) (string, error)
	send    func(context.Context, request, string) error

	mu      sync.Mutex
	held    accessToken
	pending *exchange // nil while there is none
}

type accessToken struct {
	text       string
	renew, end time.Time
}

// exchange is one attempt, whose outcome all who wait for it share.
type exchange struct {
	done  chan struct{}
	token accessToken
	err   error
}

// token returns an access token. While one is still valid, neither a slow renewal nor a failed one holds up a call.
func (i *identity) token(ctx context.Context, timeout time.Duration) (string, error) {
	i.mu.Lock()
	now, held := time.Now(), i.held
	if i.pending == nil && !now.Before(held.renew) {
		i.pending = &exchange{done: make(chan struct{})}
		go i.renew(context.WithoutCancel(ctx), timeout, i.pending) // others may wait for it too
	}
	pending := i.pending
	i.mu.Unlock()

	if now.Before(held.end) {
		return held.text, nil
	}
	select {
	case <-pending.done:
		return pending.token.text, pending.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// forget drops an access token that the server refused, unless it has been replaced already.
func (i *identity) forget(token string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.held.text == token {
		i.held = accessToken{}
	}
}

func (i *identity) renew(ctx context.Context, timeout time.Duration, e *exchange) {
	e.token, e.err = i.exchange(ctx, timeout)
	i.mu.Lock()
	defer i.mu.Unlock()
	if e.err == nil {
		i.held = e.token
	} else {
		// The next try comes halfway to the end, so that a busy caller does not flood a failing issuer.
		i.held.renew = time.Now().Add(time.Until(i.held.end) / 2)
	}
	i.pending = nil
	close(e.done)
}

func (i *identity) exchange(ctx context.Context, timeout time.Duration) (accessToken, error) {
	timed, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	jwt, err := i.jwt(timed)
	if err != nil {
		return accessToken{}, noJWT{error: err, permanent: errors.As(err, new(noJWT))}
	}
	jwt = strings.TrimSpace(strings.TrimPrefix(jwt, "\ufeff"))
	if !isToken(jwt) { // its file may be half written
		return accessToken{}, noJWT{error: errors.New("the JWT is empty, or holds a space, a line break or a character outside ASCII")}
	}
	form := url.Values{
		"grant_type":         {"urn:ietf:params:oauth:grant-type:token-exchange"},
		"client_id":          {i.tokenID},
		"subject_token":      {jwt},
		"subject_token_type": {"urn:ietf:params:oauth:token-type:jwt"},
	}
	var reply struct {
		AccessToken string `json:"access_token"`
		ExpiresIn   uint32 `json:"expires_in"`
	}
	asked := time.Now().Round(0) // by the wall clock, which keeps running while a machine is suspended
	err = i.send(ctx, request{
		path: "../../oauth/token", contentType: typeForm, body: []byte(form.Encode()),
		wanted: "access token",
		read:   func(text []byte) bool { return json.Unmarshal(text, &reply) == nil && isToken(reply.AccessToken) },
	}, "")
	var failed *Error
	if errors.As(err, &failed) && failed.Code == "invalid_request" {
		failed.Code = CodeJWTRefused
		failed.Detail = "the server refused the JWT; check the token's id and the JWT's audience, and see the server's log for the cause"
	}
	if err != nil {
		return accessToken{}, err
	}
	life := time.Duration(reply.ExpiresIn) * time.Second
	return accessToken{reply.AccessToken, asked.Add(time.Duration(renewAt * float64(life))), asked.Add(life)}, nil
}
