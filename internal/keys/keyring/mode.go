package keyring

import (
	"errors"
	"fmt"
)

// LedgerMode says whether a project's snapshot signatures are recorded in the ledger.
type LedgerMode int

// The modes. The zero value is the default.
const (
	Require LedgerMode = iota // no signature is given out before its entry is committed
	Off                       // nothing is recorded
)

func (m LedgerMode) String() string {
	if m == Off {
		return "off"
	}
	return "require"
}

// MarshalText implements encoding.TextMarshaler.
func (m LedgerMode) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *LedgerMode) UnmarshalText(text []byte) error {
	switch string(text) {
	case "require":
		*m = Require
	case "off":
		*m = Off
	case "record":
		return errors.New(`"record" is not a ledger mode, since it could lose entries; write require, which is the default, or off`)
	default:
		return fmt.Errorf("%.40q is not a ledger mode; write require or off", text)
	}
	return nil
}
