package token

import (
	"context"
	"crypto/rand"
	"net/url"
	"regexp"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
	"github.com/voidkeys/voidkeys/internal/wire/times"
)

const (
	linkLife = 5 * time.Minute
	// linkMemory is how long a link's use is remembered. It leaves room for replicas whose clocks differ.
	linkMemory = time.Hour
	linkPrefix = "vkl_"
	// maxReturnURL is small, because a cookie carries it, and a browser may hold several tenants' cookies.
	maxReturnURL = 256
)

// LinkSpec asks for a link that lets a tenant into the portal.
type LinkSpec struct {
	TenantID string      `json:"tenantId"`
	Scopes   []acl.Scope `json:"scopes"`
	// ReturnURL is where the portal's link back leads.
	ReturnURL string `json:"returnUrl,omitzero"`
}

// Grant is what a link gives: a tenant's rights, for as long as the token that made the link stands.
type Grant struct {
	TokenID   string      `json:"tokenId"`
	Project   string      `json:"project"`
	Tenant    string      `json:"tenant"`
	Scopes    []acl.Scope `json:"scopes"`
	Until     time.Time   `json:"until,omitzero"`   // the end of the access token that made the link, if one did
	Session   string      `json:"session,omitzero"` // of the person who made the link, if one did
	ReturnURL string      `json:"returnUrl,omitzero"`
}

// Caller returns whom the grant stands for. It does not check the token behind it.
func (g Grant) Caller() acl.Caller {
	return acl.Caller{ID: g.TokenID, Name: g.Tenant, Project: g.Project, Tenant: g.Tenant, Scopes: g.Scopes, Until: g.Until, Session: g.Session, Linked: true}
}

// link is sealed under the store key, and not stored.
type link struct {
	Grant
	Ticket    store.Ticket `json:"ticket"`
	ExpiresAt time.Time    `json:"expiresAt"`
}

// CreateLink returns the secret part of a link, and when it stops working.
func (ts *Tokens) CreateLink(ctx context.Context, caller acl.Caller, name string, spec LinkSpec) (code secret.Value, expires time.Time, err error) {
	if err := caller.May(acl.Admin, name); err != nil {
		return code, expires, err
	}
	if len(spec.Scopes) == 0 {
		return code, expires, acl.Invalid("scopes", "scopes is missing or empty; give read, endpoints or both")
	}
	if err := acl.All(checkTenant(name, spec.TenantID, spec.Scopes), checkReturnURL(spec.ReturnURL)); err != nil {
		return code, expires, err
	}
	l := link{Grant: Grant{caller.ID, name, spec.TenantID, inOrder(spec.Scopes), caller.Until, caller.Session, spec.ReturnURL}, Ticket: store.Ticket(rand.Text())}
	err = ts.store.Change(ctx, caller, func(c *store.Change) error {
		c.Record(name, "portal_link.created", l.Caller().Actor(), store.Detail{"scopes": scopeColumn(l.Scopes).String()})
		end, err := callersEnd(c)
		if err != nil {
			return err
		}
		l.ExpiresAt = times.Earlier(c.At.Add(linkLife).Truncate(time.Second), end)
		return project.Exists(c.Tx, name)
	})
	if err != nil {
		return code, expires, err
	}
	plain, err := json.Marshal(l)
	return sealText(ts.links, linkPrefix, plain), l.ExpiresAt, err
}

// returnURL has only the characters that browsers and net/url read alike, and no user name that could pass for the host.
var returnURL = regexp.MustCompile(`^https?://[\w.:\[\]-]+([/?#][\w.~:/?#\[\]@!$&'()*+,;=%-]*)?$`)

func checkReturnURL(address string) error {
	if address == "" {
		return nil
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || len(address) > maxReturnURL || !returnURL.MatchString(address) {
		return acl.Invalid("returnUrl", "returnUrl must look like https://app.example.com/settings: http or https, no user name, "+
			"percent-encoded, and at most %d characters", maxReturnURL)
	}
	return nil
}

var errLinkSpent = acl.Refuse(acl.InvalidToken, "this link has been used, has expired or is not whole; a link works once, so go back for a new one")

// UseLink returns a link's grant, to the first who presents it in time.
func (ts *Tokens) UseLink(ctx context.Context, code []byte) (Grant, error) {
	var l link
	plain, ok := openText(ts.links, linkPrefix, code)
	if !ok || json.Unmarshal(plain, &l) != nil || !ts.store.Now().Before(l.ExpiresAt) {
		return Grant{}, errLinkSpent
	}
	first, err := ts.store.Use(ctx, l.Ticket, linkMemory)
	if err != nil {
		return Grant{}, err
	}
	if !first {
		return Grant{}, errLinkSpent
	}
	return l.Grant, nil
}
