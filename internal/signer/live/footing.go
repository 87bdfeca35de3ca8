package live

// Footing is what a server knows of whether its store has lost some of its past. The words are published.
type Footing string

// The footings. A server signs on the first three, and serves key lists on all but the last.
const (
	Sound            Footing = "sound"              // it passed every check, the comparison with its mirror included
	NewMirror        Footing = "new_mirror"         // it has a mirror that the store never had before
	WithoutMirror    Footing = "without_mirror"     // an operator let it go on until the mirror is back
	WaitingForMirror Footing = "waiting_for_mirror" // it cannot yet compare the store with its mirror
	AuditDamaged     Footing = "audit_damaged"      // an audit record is lost, and may have been a revocation
	RolledBack       Footing = "rolled_back"        // the mirror has what the store lacks
)

// Footings returns them all.
func Footings() []Footing {
	return []Footing{Sound, NewMirror, WithoutMirror, WaitingForMirror, AuditDamaged, RolledBack}
}

type footing struct {
	Footing
	refusal error
}

// SetFooting takes the refusal with which the store is barred on that footing, or nil if the server may sign.
func (v *View) SetFooting(f Footing, refusal error) {
	v.store.Bar(refusal)
	v.footing.Store(&footing{f, refusal})
}

// Footing returns the present one.
func (v *View) Footing() Footing {
	if f := v.footing.Load(); f != nil {
		return f.Footing
	}
	return Sound
}

// MayPublish refuses while the key lists are known to be older than those that were published before.
func (v *View) MayPublish() error {
	if f := v.footing.Load(); f != nil && f.Footing == RolledBack {
		return f.refusal
	}
	return nil
}
