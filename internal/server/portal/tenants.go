package portal

import "github.com/voidkeys/voidkeys/internal/ops"

const pausedPage = "/endpoints/paused-tenants"

func showPausedTenants(c *call) error {
	list, err := filtered(c, ops.ListPausedTenants, &ops.None{}, nil)
	if err != nil {
		return err
	}
	return c.show("tenants", "Paused tenants", data{"List": list})
}

func pauseTenant(c *call) (outcome, error) {
	pause, err := run(c, ops.PauseTenant, ops.TenantPauseRequest{Tenant: ops.Tenant{TenantID: c.text("tenantId")}, Reason: c.text("reason")})
	said := good("The tenant is paused, which holds %s.", count(int64(pause.Endpoints), "endpoint", "endpoints"))
	if pause.Endpoints == 0 {
		said = warn("The tenant is paused, but it has no endpoint. Check its id.")
	}
	return outcome{Page: c.in(pausedPage), Notice: said}, err
}

func resumeTenant(c *call) (outcome, error) {
	_, err := run(c, ops.ResumeTenant, ops.Tenant{TenantID: c.text("tenant")})
	return outcome{Page: c.in(pausedPage), Notice: good("The tenant is resumed. Endpoints that were paused one by one stay so.")}, err
}
