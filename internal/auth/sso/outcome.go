package sso

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/session"
)

// Outcome is how a sign-in ended, for the log and the metrics.
type Outcome string

// The outcomes.
const (
	Admitted    Outcome = "admitted"
	NoRole      Outcome = "no_role"     // the provider knows the person, but no group gives them a role
	Refused     Outcome = "refused"     // by the provider, or because a state, code or token was wrong
	Unavailable Outcome = "unavailable" // the provider or the store did not answer
)

// Outcomes lists every outcome.
func Outcomes() []Outcome { return []Outcome{Admitted, NoRole, Refused, Unavailable} }

// failure is what a person is told. Its cause is for the log alone.
type failure struct {
	code acl.Code
	text string
}

func (f failure) because(cause error) error { return acl.Refuse(f.code, "%s", f.text).Because(cause) }

var (
	errState = failure{acl.InvalidToken, "this sign-in has expired, has been used, or began in another browser; allow this site's cookies, and sign in again"}
	errCode  = failure{acl.InvalidToken, "the provider no longer accepts this sign-in; sign in again"}
	errDeny  = failure{acl.InvalidToken, "the sign-in was cancelled, or the provider does not let you use this server; " +
		"sign in again, or ask the provider's administrator"}
	errAnswer = failure{acl.InvalidToken, "the provider's answer cannot be accepted; sign in again, or ask whoever runs this server, whose log has the cause"}
	errDown   = failure{acl.NotReady, "the sign-in provider cannot be reached; try again shortly, or use a token, which does not need it"}

	errTooManyGroups = failure{acl.MissingScope, "you are in more groups than the provider will list, so you have no role here; " +
		"ask the provider's administrator to send this server only the groups or roles that are assigned to it"}
)

// standardErrors are those of OAuth 2.0 and OpenID Connect that a sign-in can meet. No other is repeated, since anyone can write one.
var standardErrors = []string{
	"access_denied", "consent_required", "interaction_required", "invalid_client", "invalid_grant", "invalid_request", "invalid_scope", "login_required",
	"server_error", "temporarily_unavailable", "unauthorized_client", "unsupported_grant_type", "unsupported_response_type",
}

// refusalAt explains the error code that one of the provider's endpoints gave.
func refusalAt(endpoint, code string) error {
	if !slices.Contains(standardErrors, code) {
		code = "an unknown error"
	}
	cause := fmt.Errorf("the %s endpoint answered with %s", endpoint, code)
	switch code {
	case "access_denied":
		return errDeny.because(cause)
	case "invalid_grant":
		return errCode.because(cause)
	case "server_error", "temporarily_unavailable":
		return errDown.because(cause)
	case "invalid_client":
		return errAnswer.because(fmt.Errorf("%w; check --sso-client-id, and whether the client's secret is right and has not expired", cause))
	}
	return errAnswer.because(cause)
}

func (p *Provider) noRole(person session.Person, groups int) error {
	return acl.Refuse(acl.MissingScope, "you are %q, and none of your groups has a role here; %s", person.Name, p.whomToAsk()).
		Because(fmt.Errorf("no --sso-role names any of the %d groups of %q, subject %q", groups, person.Name, person.Subject))
}

func (p *Provider) noGroups(person session.Person) error {
	return acl.Refuse(acl.MissingScope, "you are %q, and the provider named no groups for you, so you have no role here; %s", person.Name, p.whomToAsk()).
		Because(fmt.Errorf("the provider sent no %q claim for %q, subject %q; check --sso-groups-claim, and that the provider is set to send it",
			p.config.GroupsClaim, person.Name, person.Subject))
}

func (p *Provider) whomToAsk() string {
	return fmt.Sprintf("ask whoever runs %s which group you need, and the administrator of %s to add you to it", hostOf(p.config.URL), hostOf(p.config.Issuer))
}

func hostOf(address string) string {
	u, _ := url.Parse(address) // Config.Check has parsed it
	return u.Host
}

// record counts a sign-in that has ended, logs one that failed, and returns its error without the cause.
func (p *Provider) record(ctx context.Context, err error) error {
	if err == nil {
		p.observe(Admitted)
		return nil
	}
	refusal, outcome := acl.RefusalOf(err), Unavailable
	switch refusal.Code {
	case acl.MissingScope:
		outcome = NoRole
	case acl.InvalidToken:
		outcome = Refused
	}
	p.observe(outcome)
	p.log.WarnContext(ctx, "a sign-in failed", "code", outcome, "error", refusal.Cause) // each code has its own bound
	return acl.Refuse(refusal.Code, "%s", refusal.Detail)
}
