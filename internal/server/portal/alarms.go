package portal

import (
	"github.com/voidkeys/voidkeys/internal/acl"
)

// Alarms returns what keeps the server from its work in the page's project. Operators see them on every page,
// which would otherwise read as if all were well.
func (v view) Alarms() (alarms []string) {
	if v.Project == "" || v.Caller.IsTenant() {
		return nil
	}
	c := v.call
	if err := c.Signer.Ready(c.ctx(), v.Project); acl.CodeOf(err) == acl.NoActiveKey {
		alarms = append(alarms, "No key is active, so nothing can be signed or delivered. A rotation starts one.")
	} else if err != nil {
		alarms = append(alarms, "Signing has stopped. "+inPlainWords(acl.RefusalOf(err).Detail)+".")
	}
	if err := c.Store.CheckRoom(); err != nil {
		alarms = append(alarms, inPlainWords(acl.RefusalOf(err).Detail)+".")
	}
	if s := c.Store.Suspension(); s.Active() {
		alarms = append(alarms, "The store has been suspended since its recovery at "+v.When(s.Since).UTC+
			`. Older tokens do not work, and older endpoints get nothing, until an operator runs "voidkeys resume".`)
	}
	return alarms
}
