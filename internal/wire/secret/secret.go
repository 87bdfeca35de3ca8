// Package secret holds bytes that must not reach a log, an error or a reply by accident.
package secret

// Value is a secret. It prints, logs and marshals as a placeholder, so a search for Reveal
// finds every use of the raw bytes. The zero Value is empty.
type Value struct {
	// fmt ignores String on unexported fields of other structs, but it never looks inside a func.
	reveal func() []byte
}

// New takes ownership of b.
func New(b []byte) Value { return Value{func() []byte { return b }} }

// Changing makes a secret whose bytes are whatever current returns at the time.
func Changing(current func() []byte) Value { return Value{current} }

// Text makes a secret of s.
func Text(s string) Value { return New([]byte(s)) }

// Reveal returns the raw bytes, which the caller must not change.
func (v Value) Reveal() []byte {
	if v.reveal == nil {
		return nil
	}
	return v.reveal()
}

// Empty reports whether there is no secret.
func (v Value) Empty() bool { return len(v.Reveal()) == 0 }

func (Value) String() string { return "[secret]" }

// MarshalText gives the placeholder, for JSON and slog.
func (v Value) MarshalText() ([]byte, error) { return []byte(v.String()), nil }
