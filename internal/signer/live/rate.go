package live

import (
	"golang.org/x/time/rate"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
)

type tenantKey struct{ project, tenant string }

// CountRequest counts one request against its caller's rate limit, and refuses one that is past it.
// A second's worth of requests may come at once. Revocations must not be counted.
func (v *View) CountRequest(caller acl.Caller) error {
	switch {
	case caller.RateLimit > 0 && !v.allow(caller.ID, caller.RateLimit):
		return acl.Refuse(acl.RateLimited, "this token is past its rateLimit of %d requests a second; slow down, and retry in a second", caller.RateLimit)
	case caller.RateLimit == 0 && caller.IsTenant() && !v.allow(tenantKey{caller.Project, caller.Tenant}, token.TenantRate):
		return acl.Refuse(acl.RateLimited, "this tenant is past its limit of %d requests a second; slow down, and retry in a second", token.TenantRate)
	}
	return nil
}

// allow takes one request from the allowance of a token's id or a tenantKey.
func (v *View) allow(key any, perSecond int64) bool {
	limiter, found := v.rates.Load(key)
	if !found {
		limiter, _ = v.rates.LoadOrStore(key, rate.NewLimiter(rate.Limit(perSecond), int(perSecond)))
	}
	allowed := limiter.(*rate.Limiter).AllowN(v.Now(), 1)
	if !allowed {
		v.rateLimited.Add(1)
	}
	return allowed
}

// RateLimited returns how many requests CountRequest has refused.
func (v *View) RateLimited() int64 { return v.rateLimited.Load() }
