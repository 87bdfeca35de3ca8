package portal

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
)

// problem is one thing that is wrong with a request, and the field that it is about, if any.
type problem struct{ Field, Text string }

func (c *call) problemsOf(refusal *acl.Refusal) (problems []problem) {
	for _, r := range refusal.Each() {
		if r.Field == "" || !slices.ContainsFunc(problems, func(p problem) bool { return p.Field == r.Field }) {
			problems = append(problems, problem{r.Field, inPlainWords(c.explain(r)) + "."})
		}
	}
	return problems
}

// sortByField puts problems in the order in which a page has their fields. Those with no field come first.
func sortByField(problems []problem, page string) {
	position := func(p problem) int { return strings.Index(page, ` id="`+p.Field+`"`) }
	slices.SortStableFunc(problems, func(a, b problem) int { return cmp.Compare(position(a), position(b)) })
}

// plainWords gives what the pages call each member of the API.
var plainWords = map[string]string{
	"url": "URL", "tenantId": "tenant id", "hubId": "hub id", "eventTypes": "event types", "eventType": "event type", "eventId": "event id",
	"endpointId": "endpoint id", "keyId": "key id", "retryLimit": "retry limit", "rateLimit": "rate limit", "expiresAt": "expiry", "sha256": "SHA-256",
	"oidc": "the trust", "oidc.issuer": "issuer", "oidc.subject": "subject", "oidc.audience": "audience", "oidc.claims": "claims", "oidc.jwks": "jwks",
}

// wordOrQuote lets quoted text pass whole, since that is the user's own.
var wordOrQuote = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[\w-]+(?:\.\w+)?`)

// inPlainWords rewords a sentence that was written for the API.
func inPlainWords(detail string) string {
	text := wordOrQuote.ReplaceAllStringFunc(detail, func(word string) string { return cmp.Or(plainWords[word], word) })
	if text != "" && text[0] >= 'a' && text[0] <= 'z' {
		return strings.ToUpper(text[:1]) + text[1:]
	}
	return text
}
