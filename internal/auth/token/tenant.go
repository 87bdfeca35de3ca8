package token

import "github.com/voidkeys/voidkeys/internal/acl"

// TenantRate is the requests a second that a tenant's callers share, unless they have a rateLimit of their own.
const TenantRate = 10

// inheritedRate is the rateLimit of a token whose Spec gives none. A tenant's never gains by it.
func inheritedRate(maker acl.Caller, spec Spec) int64 {
	if spec.TenantID != nil && maker.RateLimit >= TenantRate {
		return 0
	}
	return maker.RateLimit
}

// checkTenant refuses what a tenant's token or session may not be: it names one project and one tenant,
// and has no scope but read and endpoints.
func checkTenant(project, tenant string, scopes []acl.Scope) error {
	switch {
	case tenant == "" || tenant == "*" || !acl.ValidID(tenant):
		return acl.Invalid("tenantId", `tenantId must name one tenant, so not "*", in %s`, acl.IDRule)
	case project == acl.AllProjects:
		return acl.Invalid("tenantId", `a tenant belongs to one project; name it in place of "*"`)
	}
	for _, scope := range scopes {
		if scope != acl.Read && scope != acl.Endpoints {
			return acl.Invalid("scopes", "a tenant cannot have the scope %.40q; give read, endpoints or both", scope)
		}
	}
	return nil
}
