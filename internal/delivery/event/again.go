package event

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// SameButForTenants reports whether two events have the same content, whichever tenants they name.
func (s *Stored) SameButForTenants(other *Stored) bool {
	return bytes.Equal(s.withoutTenant(), other.withoutTenant()) && bytes.Equal(s.Document, other.Document) && bytes.Equal(s.Snapshot, other.Snapshot)
}

// withoutTenant returns Members without tenantId. An event that was published for one tenant keeps that member
// when others are added, and those must not see it.
func (s *Stored) withoutTenant() []byte {
	dec := decode(slices.Concat([]byte("{"), s.Members, []byte("}")))
	_, _ = dec.ReadToken() // the syntax was checked when the event was accepted
	for dec.PeekKind() == jsontext.KindString {
		start := dec.InputOffset() - 1 // of the comma, since the first member is the id
		name, _ := dec.ReadToken()
		isTenant := name.String() == "tenantId"
		_ = dec.SkipValue()
		if isTenant {
			return slices.Concat(s.Members[:start], s.Members[dec.InputOffset()-1:])
		}
	}
	return s.Members
}
