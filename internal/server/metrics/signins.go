package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/voidkeys/voidkeys/internal/auth/sso"
)

// CountSignIns adds the counter of sign-ins, and returns what sso.New takes to move it.
func (m *Metrics) CountSignIns() func(sso.Outcome) {
	signIns := counters(promauto.With(m.registry).NewCounterVec(prometheus.CounterOpts{
		Name: "voidkeys_sign_ins_total", Help: "People's sign-ins at the provider: admitted, no_role, refused or unavailable.",
	}, []string{"outcome"}), sso.Outcomes()...)
	return func(outcome sso.Outcome) { signIns[outcome].Inc() }
}
