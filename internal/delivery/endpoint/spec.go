package endpoint

import (
	"bytes"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/host/egress"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// The bounds of an endpoint's retryLimit.
const (
	DefaultRetryLimit = 5
	MaxRetryLimit     = 8
)

const (
	maxDescription = 500
	maxEventTypes  = 100
	minSecret      = 16
	maxSecret      = 512
)

// Spec is the settings to give an endpoint. What is not set keeps its value, or has its default.
type Spec struct {
	URL           *string       `json:"url"`
	Name          Clearable     `json:"name"`
	Headers       HeaderSpec    `json:"headers"`
	HeaderChanges HeaderChanges `json:"headerChanges"`
	Format        *Format       `json:"format"`
	Environment   *Environment  `json:"environment"`
	EventTypes    *[]string     `json:"eventTypes"` // empty for all
	TenantID      Clearable     `json:"tenantId"`
	HubID         Clearable     `json:"hubId"`
	RetryLimit    *int64        `json:"retryLimit"`
	Ordered       *bool         `json:"ordered"`
	Description   *string       `json:"description"`
}

// Clearable is a setting that JSON null removes.
type Clearable struct {
	Set   bool
	Value string // empty to remove it
}

// ErrEmptySetting refuses a Clearable that is given as an empty string.
var ErrEmptySetting = acl.Refuse(acl.InvalidRequest, "name, tenantId and hubId must each be a string that is not empty, or null for none")

// UnmarshalJSON reads a string or null. An empty string is most likely a variable that was not set,
// and taking it for null would send a tenant's endpoint the events that belong to no tenant.
func (c *Clearable) UnmarshalJSON(b []byte) error {
	c.Set = true
	if json.Unmarshal(b, &c.Value) != nil || string(b) == `""` {
		return ErrEmptySetting
	}
	return nil
}

func set[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

// Applied returns the endpoint with the settings, or refuses them. The URL is checked elsewhere, since that takes a lookup.
func (s Spec) Applied(e Endpoint, box seal.Box) (Endpoint, error) {
	was := e
	set(&e.URL, s.URL)
	set(&e.Format, s.Format)
	set(&e.Environment, s.Environment)
	set(&e.EventTypes, s.EventTypes)
	set(&e.RetryLimit, s.RetryLimit)
	set(&e.Ordered, s.Ordered)
	set(&e.Description, s.Description)
	if s.Name.Set {
		e.Name = s.Name.Value
	}
	if s.TenantID.Set {
		e.TenantID = s.TenantID.Value
	}
	if s.HubID.Set {
		e.HubID = s.HubID.Value
	}
	e.URL = strings.TrimSpace(e.URL)
	if len(e.EventTypes) == 0 {
		e.EventTypes = []string{Any}
	}
	// Headers hold credentials for one host, so whoever may change the URL cannot have them sent elsewhere.
	moved := len(was.HeaderNames) > 0 && origin(was.URL) != origin(e.URL)
	if moved && !s.Headers.Set {
		e.Warning = "the url has another host, so the endpoint's headers were removed; give them again if the new host needs them"
	}
	passedOn := len(was.HeaderNames) > 0 && e.changesHands(&was)
	if passedOn && !s.Headers.Set {
		e.Warning = "the endpoint has another tenant, so its headers were removed; give them again if that tenant may have them"
	}
	var badHeaders error
	if moved || passedOn || s.Headers.Set {
		badHeaders = acl.InField("headers", s.Headers.setIn(&e, box))
	}
	switch {
	case len(s.HeaderChanges) == 0:
	case s.Headers.Set:
		badHeaders = acl.Invalid("headerChanges", "give headers or headerChanges, not both")
	default:
		badHeaders = acl.InField("headerChanges", s.HeaderChanges.makeIn(&e, box))
	}
	return e, acl.All(badHeaders, e.check())
}

func origin(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Scheme + "://" + strings.ToLower(u.Host)
}

func (e *Endpoint) check() error {
	var errs []error
	refuseIf := func(bad bool, field, format string, args ...any) {
		if bad {
			errs = append(errs, acl.Invalid(field, format, args...))
		}
	}
	refuseIf(e.URL == "", "url", "url is missing; give one such as https://example.com/webhook")
	refuseIf(!slices.Contains([]Format{Void, Quorvyn, Standard}, e.Format), "format", "format %.40q is unknown; use void, quorvyn or standard", e.Format)
	refuseIf(!slices.Contains([]Environment{Production, Staging, Development}, e.Environment),
		"environment", "environment %.40q is unknown; use production, staging or development", e.Environment)
	refuseIf(e.RetryLimit < 0 || e.RetryLimit > MaxRetryLimit, "retryLimit", "retryLimit must be a whole number from 0 to %d", MaxRetryLimit)
	refuseIf(!acl.ValidID(e.Name), "name", "name must be %s", acl.IDRule)
	refuseIf(!acl.ValidID(e.TenantID), "tenantId", "tenantId must be %s", acl.IDRule)
	refuseIf(!acl.ValidID(e.HubID), "hubId", "hubId must be %s", acl.IDRule)
	return acl.All(append(errs, checkTypes(e.EventTypes), acl.CheckText("description", e.Description, maxDescription))...)
}

func checkTypes(patterns []string) error {
	if len(patterns) > maxEventTypes {
		return acl.Invalid("eventTypes", "eventTypes has more than %d entries; use patterns such as document.*", maxEventTypes)
	}
	for _, pattern := range patterns {
		if pattern != Any && !event.ValidType(strings.TrimSuffix(pattern, "."+Any)) {
			return acl.Invalid("eventTypes", "%.60q in eventTypes is not a type; write %s, with .* at the end to match a family", pattern, event.TypeRule)
		}
	}
	return nil
}

// AimedLike reports whether two versions of an endpoint get the same events at the same place.
func (e *Endpoint) AimedLike(other *Endpoint) bool {
	return e.URL == other.URL && e.TenantID == other.TenantID && e.HubID == other.HubID && slices.Equal(e.EventTypes, other.EventTypes)
}

// RoutesLike is AimedLike, with the same environment and headers.
func (e *Endpoint) RoutesLike(other *Endpoint) bool {
	return e.AimedLike(other) && e.Environment == other.Environment && bytes.Equal(e.headers, other.headers)
}

// URLRefusal explains why the address guard refused the endpoint's URL, if it did. A tenant is not told
// what a name resolves to, nor of the ways round the guard that are closed to it.
func (e *Endpoint) URLRefusal(caller acl.Caller, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, egress.ErrNotPublic) && caller.IsTenant():
		return acl.Refuse(acl.InvalidURL, "the url's host is %v; give one that can be reached from the internet", egress.ErrNotPublic)
	case errors.Is(err, egress.ErrNotPublic) && e.Environment == Development:
		return acl.Refuse(acl.InvalidURL, "the url's host is %v; have the operator add its network to --dev-networks", err)
	case errors.Is(err, egress.ErrNotPublic):
		return acl.Refuse(acl.InvalidURL, `the url's host is %v; for a local receiver, set environment to "development" and serve with --dev-networks`, err)
	case e.Environment != Development && strings.HasPrefix(e.URL, "http:") && !caller.IsTenant():
		return acl.Refuse(acl.InvalidURL, `the url cannot be used: %v, unless environment is "development"`, err)
	}
	return acl.Refuse(acl.InvalidURL, "the url cannot be used: %v", err)
}
