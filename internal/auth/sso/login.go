package sso

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/oauth2"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
)

// loginCodeLife is how long a person has to confirm that the command is theirs.
const loginCodeLife = 2 * time.Minute

// Login is a command that waits for a sign-in, as in RFC 8252. The code that it needs goes only to a port on the
// browser's own machine, and works only with the verifier that the command kept. So whoever starts a login and sends
// someone the link never sees the code, and whoever sees the code cannot use it.
type Login struct {
	Port      uint16 `json:"port"`
	Challenge string `json:"challenge"` // PKCE's, by S256
	State     string `json:"state"`     // by which the command knows its own reply
}

var (
	challengeForm = regexp.MustCompile(`^[\w-]{43}$`)
	stateForm     = regexp.MustCompile(`^\w{16,64}$`)

	errLoginCode = failure{acl.InvalidToken, `this login has expired, has been used or is another command's; run "voidkeys login" again`}
)

// Query is what the command adds to StartPath.
func (l *Login) Query() url.Values {
	return url.Values{"port": {strconv.Itoa(int(l.Port))}, "challenge": {l.Challenge}, "state": {l.State}}
}

// ParseLogin reads what Query wrote. It returns nil if the query is not a command's.
func ParseLogin(query url.Values) (*Login, error) {
	if !query.Has("port") && !query.Has("challenge") && !query.Has("state") {
		return nil, nil
	}
	port, err := strconv.ParseUint(query.Get("port"), 10, 16)
	l := Login{Port: uint16(port), Challenge: query.Get("challenge"), State: query.Get("state")}
	if err != nil || port == 0 || !challengeForm.MatchString(l.Challenge) || !stateForm.MatchString(l.State) {
		return nil, acl.Refuse(acl.InvalidRequest, `this link is not whole; copy all that "voidkeys login" printed`)
	}
	return &l, nil
}

// loginCode is sealed under the store key, and not stored.
type loginCode struct {
	Admission
	Challenge string       `json:"challenge"`
	Ticket    store.Ticket `json:"ticket"`
	Expires   time.Time    `json:"expires"`
}

const loginCodeKind = "login code"

// HandOver returns the address at which a browser gives the command its code.
func (p *Provider) HandOver(l *Login, a Admission) string {
	code := loginCode{Admission: a, Challenge: l.Challenge, Ticket: store.Ticket(rand.Text()), Expires: p.store.Now().Add(loginCodeLife)}
	return p.toCommand(l, "code", p.seal(code, loginCodeKind))
}

// HandOverRefusal returns the address at which a browser tells the command why it gets no code.
func (p *Provider) HandOverRefusal(l *Login, why string) string { return p.toCommand(l, "error", why) }

// toCommand names the server, so that a command does not give one server's code to another that sent the browser here.
func (p *Provider) toCommand(l *Login, name, value string) string {
	query := url.Values{name: {value}, "state": {l.State}, "server": {p.config.URL}}
	return fmt.Sprintf("http://127.0.0.1:%d/?%s", l.Port, query.Encode())
}

// Offer is the reply to a GET of LoginPath. It lets a command fail before a browser is opened.
type Offer struct {
	URL string `json:"url"`
}

// Redemption is what a command posts to LoginPath.
type Redemption struct {
	Code     string `json:"code"`
	Verifier string `json:"verifier"`
}

// Credential is the reply to a Redemption.
type Credential struct {
	Token     string     `json:"token"`
	Name      string     `json:"name"`
	Roles     []acl.Role `json:"roles"`
	ExpiresAt time.Time  `json:"expiresAt"`
}

// Redeem returns the admission in a code, once, to the command that began the sign-in.
func (p *Provider) Redeem(ctx context.Context, r Redemption) (Admission, error) {
	var code loginCode
	if !p.open(r.Code, loginCodeKind, &code) || !p.store.Now().Before(code.Expires) {
		return Admission{}, p.record(ctx, errLoginCode.because(errors.New("a command's code is malformed or has expired")))
	}
	if oauth2.S256ChallengeFromVerifier(r.Verifier) != code.Challenge {
		return Admission{}, p.record(ctx, errLoginCode.because(errors.New("a command's code came with the wrong verifier")))
	}
	if err := p.use(ctx, code.Ticket, code.Roles, errLoginCode.because(errors.New("a command's code was used before"))); err != nil {
		return Admission{}, p.record(ctx, err)
	}
	return code.Admission, nil
}
