package portal

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
)

// The rules word their refusals for an operator, who can change a flag or run a command. A customer can do neither.

// forCustomer reports whether the page's reader is a tenant, or came as one.
func (c *call) forCustomer() bool {
	if c.caller.ID != "" {
		return c.caller.IsTenant()
	}
	return c.portal.public != "" || c.markInView() != "" || c.r.URL.Path == Path+linkPage
}

const (
	notAllowed = "you may not do that here; if you need to, ask whoever gave you access"
	ourFault   = "the service has a problem, which is no fault of yours; wait a moment, and check what was done before you try again"
)

// customersRefusals stand in for the refusals of a code.
var customersRefusals = map[acl.Code]string{
	acl.WrongProject:     errNoPage.Detail,
	acl.ProjectNotFound:  errNoPage.Detail,
	acl.EndpointNotFound: "you have no such endpoint; it may have been deleted",
	acl.DeliveryNotFound: "you have no such delivery; it may be too old to be kept",
	acl.EventNotFound:    "you have no such event; it may be too old to be kept",
	acl.EventErased:      "this event was erased, so it cannot be read or sent",
	acl.RateLimited:      "there have been too many requests; wait a moment, and try again",
}

// aboutTokens finds a refusal that speaks of the caller's token, unlike one that passes on an operator's reason.
var aboutTokens = regexp.MustCompile(`^(this|the) token |"voidkeys `)

// explain returns a refusal's sentence for the page's reader.
func (c *call) explain(r *acl.Refusal) string {
	switch {
	case !c.forCustomer():
		return r.Detail
	case acl.Statuses[r.Code] >= http.StatusInternalServerError && r.Detail != errStillIn.Detail:
		return ourFault
	case r.Code == acl.MissingScope && aboutTokens.MatchString(r.Detail):
		return notAllowed
	case r.Code == acl.InvalidToken && strings.Contains(r.Detail, `"voidkeys `):
		return "you cannot be signed in at present; ask whoever gave you access"
	}
	return cmp.Or(customersRefusals[r.Code], c.reword(r.Detail))
}

// customersWords rewords the sentences that a customer needs as much as an operator does.
var customersWords = strings.NewReplacer(
	"the token that it was sent for was revoked with a cascade", "the sender has stopped it",
	"The token that it was sent for was revoked with a cascade", "The sender has stopped it",
	"was revoked with a cascade (only an admin may retry such a delivery)", "the sender has stopped",
	"was revoked with a cascade", "has been stopped by the sender",
	" (an admin may have it signed again)", "",
	"the ledger has no entry for that signature", "that signature is not kept",
	"the project's ledger is off, so a new signature could not be withdrawn", "it cannot be signed again",
	"is past its retention", "is too old to be kept",
	"it waited longer than the retention", "it waited too long",
	"; publish the event again, with a new id", ", so it cannot be sent again",
	"release 0.2 kept none for an event that matched no endpoint", "it was not kept",
	"by release 0.1, which kept no record", "too long ago to have a record",
	"past its retention", "too old",
	"waited longer than the retention", "waited too long",
	"one that voidkeys controls", "one that the sender sets",
	": it ran out, it was signed out, or its token expired or was revoked", "",
)

func (c *call) reword(sentence string) string {
	if c.forCustomer() {
		return customersWords.Replace(sentence)
	}
	return sentence
}

// Plain words one of the rules' sentences for the page's reader.
func (v view) Plain(sentence string) string { return inPlainWords(v.call.reword(sentence)) }

// obstacles says why each of an endpoint's buttons could only fail, or "" if it may work.
type obstacles struct{ Add, Change, Resume, Delete string }

// Obstacles returns those of an endpoint. For the id "" it has only Add.
func (v view) Obstacles(id string) (obstacles, error) {
	found, err := v.call.Webhooks.Obstacles(v.call.ctx(), v.Caller, v.Project, id)
	why := func(err error) string {
		if err == nil {
			return ""
		}
		return inPlainWords(v.call.explain(v.call.refusal(err))) + "."
	}
	return obstacles{why(found.Add), why(found.Change), why(found.Resume), why(found.Delete)}, err
}
