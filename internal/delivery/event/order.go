package event

import (
	"math"

	"github.com/go-json-experiment/json/jsontext"
)

// OrderKey returns the event's orderKey if that is a string, else its document's id if that is a string or a number, else "".
func (ev *Event) OrderKey() string {
	switch {
	case ev.orderKey.Kind() == '"':
		return unquote(ev.orderKey)
	case ev.documentID.Kind() == '"':
		return unquote(ev.documentID)
	case ev.documentID.Kind() == '0':
		return string(ev.documentID)
	}
	return ""
}

func unquote(value jsontext.Value) string {
	text, _ := jsontext.AppendUnquote(nil, value) // the syntax has been checked
	return string(text)
}

// OrderKey is that of the event that was stored, or "" if it was erased.
func (s *Stored) OrderKey() string {
	withoutSnapshot := Stored{Members: s.Members, Document: s.Document}
	ev, err := Parse(withoutSnapshot.Body("", Variant{}), Limits{Depth: math.MaxInt})
	if err != nil {
		return ""
	}
	return ev.OrderKey()
}
