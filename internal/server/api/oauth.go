package api

import (
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/identity"
)

// The names of RFC 8693.
const (
	grantExchange = "urn:ietf:params:oauth:grant-type:token-exchange"
	typeJWT       = "urn:ietf:params:oauth:token-type:jwt"
	typeID        = "urn:ietf:params:oauth:token-type:id_token"
	typeAccess    = "urn:ietf:params:oauth:token-type:access_token"
)

// Anyone may send this form, so it draws on no pool that tokens need. It is small and brief instead,
// and the limit on connections bounds how many there are.
const (
	maxExchangeForm = identity.MaxJWT + 2*kib
	exchangeTimeout = 5 * time.Second
)

var errGrantType = acl.Refuse(acl.InvalidRequest, "grant_type must be %s", grantExchange)

type exchangeReply struct {
	AccessToken string `json:"access_token"`
	IssuedType  string `json:"issued_token_type"`
	TokenType   string `json:"token_type"`
	ExpiresIn   int64  `json:"expires_in"`
}

// oauthError is an error of RFC 6749, which OAuth clients expect in place of a problem.
type oauthError struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

func exchangeToken(c *call) error {
	reply, err := c.exchange()
	if err != nil {
		return c.failOAuth(acl.RefusalOf(err))
	}
	return c.reply(http.StatusOK, reply)
}

func (c *call) exchange() (exchangeReply, error) {
	if c.Backend == nil {
		return exchangeReply{}, errStarting
	}
	form, err := c.readExchangeForm()
	if err != nil {
		return exchangeReply{}, err
	}
	if err := checkExchangeForm(form); err != nil {
		return exchangeReply{}, err
	}
	// A JWT that was read from a file often brings its line ending.
	access, life, err := c.View.Exchange(c.ctx(), form.Get("client_id"), strings.TrimSpace(form.Get("subject_token")))
	if err != nil {
		return exchangeReply{}, err
	}
	return exchangeReply{
		AccessToken: string(access.Reveal()), IssuedType: typeAccess, TokenType: "Bearer", ExpiresIn: int64(life.Round(time.Second).Seconds()),
	}, nil
}

func (c *call) readExchangeForm() (url.Values, error) {
	r := c.Request
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if mediaType != typeForm || r.URL.RawQuery != "" {
		return nil, acl.Refuse(acl.InvalidRequest, "send the parameters in the body, as application/x-www-form-urlencoded")
	}
	c.setReadDeadline(time.Now().Add(min(exchangeTimeout, c.api.limits.BodyTimeout)))
	body, err := io.ReadAll(io.LimitReader(r.Body, maxExchangeForm+1))
	if err != nil {
		return nil, readFailure(err)
	}
	if len(body) > maxExchangeForm {
		return nil, acl.Refuse(acl.TooLarge, "the form is too large; a JWT may have at most %s", formatSize(identity.MaxJWT))
	}
	c.bodyRead = true
	form, err := url.ParseQuery(string(body))
	if err != nil {
		return nil, acl.Refuse(acl.InvalidRequest, "the form is malformed; percent-encode its values")
	}
	return form, checkDigest(r.Header, body)
}

func checkExchangeForm(form url.Values) error {
	if grant := form.Get("grant_type"); grant != "" && grant != grantExchange {
		return errGrantType
	}
	for _, name := range []string{"grant_type", "client_id", "subject_token", "subject_token_type"} {
		if len(form[name]) != 1 || form.Get(name) == "" {
			return acl.Refuse(acl.InvalidRequest, "%s is missing or repeated; give it once", name)
		}
	}
	if given := form.Get("subject_token_type"); given != typeJWT && given != typeID {
		return acl.Refuse(acl.InvalidRequest, "subject_token_type must be %s or %s", typeJWT, typeID)
	}
	if wanted := form.Get("requested_token_type"); wanted != "" && wanted != typeAccess {
		return acl.Refuse(acl.InvalidRequest, "requested_token_type must be %s, or left out", typeAccess)
	}
	// OAuth has unknown parameters ignored. These would look as if they had narrowed the access token.
	for _, name := range []string{"scope", "actor_token"} {
		if form.Get(name) != "" {
			return acl.Refuse(acl.InvalidRequest, "%s is not supported; an access token has the scopes of the token in client_id", name)
		}
	}
	return nil
}

func (c *call) failOAuth(refusal *acl.Refusal) error {
	status, code := acl.Statuses[refusal.Code], "invalid_request"
	switch {
	case refusal == errGrantType:
		code = "unsupported_grant_type"
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		code = "temporarily_unavailable"
		c.header().Set("Retry-After", "1")
	default:
		status = http.StatusBadRequest
	}
	linger := c.abandonBody(refusal.Code == acl.BodyTimeout)
	err := c.reply(status, oauthError{Code: code, Description: refusal.Detail})
	if err == nil && linger {
		c.linger()
	}
	return err
}
