// Package event parses the events that producers publish, and writes the bodies that endpoints get.
// It does no I/O and reads no clock.
package event

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// Usage says what an event looks like, for errors.
const Usage = `send one JSON object with a "type", as in {"type":"message.created","data":{}}`

// TypeRule says what the name of a type may be, for errors.
const TypeRule = "up to 200 letters, digits and _ . : / -"

// ValidType keeps a type fit for a header, a log and a list with commas.
var ValidType = regexp.MustCompile(`^[A-Za-z0-9_.:/-]{1,200}$`).MatchString

const (
	maxMembers = 1000 // of the event itself, and of its document
	// MaxTenants is how many tenants one event may have.
	MaxTenants = 1000
)

// Event is an event that a producer sent, checked and not yet stored. Its members are kept as the
// producer wrote them, white space aside, so that no number or string changes on the way.
type Event struct {
	Type, TenantID, HubID string
	Tenants               []string // sorted, in place of TenantID, if that was a list

	id, occurredAt string // empty where absent
	members        []byte // all others, each after a comma
	document       []byte // empty, "null", or "{" and each member but the snapshot's, each before a comma
	snapshot       wire.Snapshot

	orderKey, documentID jsontext.Value // nil where absent
}

// Limits bounds an event.
type Limits struct {
	Depth    int
	Snapshot int64 // bytes, once decoded
}

func invalidEvent(format string, args ...any) error {
	return acl.Refuse(acl.InvalidEvent, format, args...)
}

func invalidJSON(format string, args ...any) error {
	return acl.Refuse(acl.InvalidJSON, format+"; %s", append(args, Usage)...)
}

// Parse reads an event, and keeps none of body's memory.
func Parse(body []byte, limits Limits) (*Event, error) {
	if err := checkSyntax(body, limits.Depth); err != nil {
		return nil, err
	}
	ev := new(Event)
	known := []string{"id", "type", "occurredAt", "tenantId", "hubId", "webhookId", "webhookSequence", "document"}
	err := eachMember(body, known, func(name string, rawName, value jsontext.Value) (err error) {
		switch name {
		case "id":
			return readID(name, value, &ev.id)
		case "type":
			return readText(name, value, &ev.Type)
		case "occurredAt":
			return readText(name, value, &ev.occurredAt)
		case "webhookId", "webhookSequence":
			return nil
		case "document":
			return ev.readDocument(value, limits.Snapshot)
		case "tenantId":
			if value.Kind() == '[' {
				return ev.readTenants(value) // not among the members, which every endpoint gets
			}
			err = readID(name, value, &ev.TenantID)
		case "orderKey":
			ev.orderKey = value.Clone()
		case "hubId":
			err = readID(name, value, &ev.HubID)
		}
		ev.members = appendMember(append(ev.members, ','), rawName, value)
		return err
	})
	if err != nil {
		return nil, err
	}
	return ev, ev.check()
}

func (ev *Event) check() error {
	switch {
	case ev.Type == "":
		return invalidEvent("the event has no type; %s", Usage)
	case !ValidType(ev.Type):
		return invalidEvent("%.60q cannot be an event's type; use %s", ev.Type, TypeRule)
	case ev.occurredAt != "" && !isRFC3339(ev.occurredAt):
		return invalidEvent(`occurredAt must be an RFC 3339 time such as "2027-01-31T10:00:00.000Z"; leave it out to mean now`)
	case ev.Type == TestType && ev.hasDocument():
		return invalidEvent("receivers expect no document in a %s event; use another type", TestType)
	}
	return nil
}

// isRFC3339 is stricter than time.Parse, which takes times that receivers cannot read, such as T1:00:00.
func isRFC3339(text string) bool {
	return json.Unmarshal(appendString(nil, "", text), new(time.Time)) == nil
}

// HasSnapshot reports whether publishing the event is a request to sign.
func (ev *Event) HasSnapshot() bool { return len(ev.snapshot.Bytes()) > 0 }

// Snapshot returns what is to be signed.
func (ev *Event) Snapshot() wire.Snapshot { return ev.snapshot }

func (ev *Event) hasDocument() bool { return bytes.HasPrefix(ev.document, []byte("{")) }

// eachMember walks an object whose syntax is good. It refuses a repeated name, and a known name in
// another case: a receiver that ignores case would take that member for the one that we checked or set.
func eachMember(object []byte, known []string, fn func(name string, rawName, value jsontext.Value) error) error {
	dec, seen := decode(object), map[string]bool{}
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	for dec.PeekKind() == '"' {
		rawName, err := dec.ReadValue()
		if err != nil {
			return err
		}
		rawName = rawName.Clone() // the next read invalidates it
		var name string
		if err := json.Unmarshal(rawName, &name); err != nil {
			return err
		}
		i := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, name) })
		switch {
		case seen[name]:
			return invalidEvent("the member %.80q appears twice; send it once", name)
		case i >= 0 && known[i] != name:
			return invalidEvent("the member %q could be mistaken for %q; write it that way, or rename it", name, known[i])
		case len(seen) == maxMembers:
			return acl.Refuse(acl.TooLarge, `the event or its document has more than %d members; put them under "data"`, maxMembers)
		}
		seen[name] = true
		value, err := dec.ReadValue()
		if err != nil {
			return err
		}
		if err := fn(name, rawName, value); err != nil {
			return err
		}
	}
	return nil
}

func appendMember(dst []byte, rawName, value jsontext.Value) []byte {
	dst = append(append(dst, rawName...), ':')
	// The syntax has been checked, so this cannot fail.
	dst, _ = jsontext.AppendFormat(dst, value, jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))
	return dst
}

// readText reads a string. Null is the same as absent, but an empty string is a mistake: an empty
// tenantId would otherwise reach the endpoints that have none.
func readText(name string, value jsontext.Value, into *string) error {
	switch {
	case value.Kind() == 'n':
		return nil
	case value.Kind() != '"' || json.Unmarshal(value, into) != nil:
		return invalidEvent("%s must be a string, in quotes", name)
	case *into == "":
		return invalidEvent("%s must be a string that is not empty; check what produced it", name)
	}
	return nil
}

func readID(name string, value jsontext.Value, into *string) error {
	err := readText(name, value, into)
	switch id := *into; {
	case err != nil || acl.ValidID(id):
		return err
	case strings.ContainsFunc(id, unicode.IsControl):
		return invalidEvent("%s has control characters, such as a line break; remove them", name)
	case strings.TrimSpace(id) != id:
		return invalidEvent("%s begins or ends with white space; remove it", name)
	}
	return invalidEvent("%s is longer than %d characters; shorten it", name, acl.MaxID)
}

func (ev *Event) readTenants(list jsontext.Value) error {
	dec := decode(list)
	_, _ = dec.ReadToken() // the syntax has been checked
	for i := 0; dec.PeekKind() != ']'; i++ {
		var id string
		name := fmt.Sprintf("tenantId[%d]", i)
		value, _ := dec.ReadValue()
		switch err := readID(name, value, &id); {
		case err != nil:
			return err
		case id == "" || id == "*":
			return invalidEvent("%s is %s, which names no tenant; list each tenant by its id", name, value)
		case i == MaxTenants:
			return acl.Refuse(acl.TooLarge, "tenantId lists more than %d tenants; publish an event with an id of its own for the rest", MaxTenants)
		}
		ev.Tenants = append(ev.Tenants, id)
	}
	if len(ev.Tenants) == 0 {
		return invalidEvent("tenantId is an empty list, so nobody would get the event; list its tenants, or leave tenantId out")
	}
	slices.Sort(ev.Tenants)
	ev.Tenants = slices.Compact(ev.Tenants)
	return nil
}

// TenantIDs returns the tenants that the event is for, however it names them.
func (ev *Event) TenantIDs() []string {
	if ev.TenantID != "" {
		return []string{ev.TenantID}
	}
	return ev.Tenants
}

func (ev *Event) readDocument(object jsontext.Value, maxSnapshot int64) error {
	switch object.Kind() {
	case 'n':
		ev.document = []byte("null")
		return nil
	case '{':
		ev.document = []byte("{")
	default:
		return invalidEvent("document must be an object, or null")
	}
	return eachMember(object, []string{"snapshotBytes", "snapshotSignature"}, func(name string, rawName, value jsontext.Value) error {
		if name == "id" {
			ev.documentID = value.Clone()
		}
		switch {
		case name == "snapshotBytes" && value.Kind() != 'n':
			return ev.readSnapshot(value, maxSnapshot)
		case name != "snapshotBytes" && name != "snapshotSignature":
			ev.document = append(appendMember(ev.document, rawName, value), ',')
		}
		return nil
	})
}

func (ev *Event) readSnapshot(value jsontext.Value, limit int64) error {
	if value.Kind() != '"' {
		return invalidEvent("document.snapshotBytes must be a string that holds the snapshot's bytes in base64, or null")
	}
	snapshot, err := wire.DecodeSnapshot(value)
	ev.snapshot = snapshot
	switch {
	case err != nil:
		return acl.Refuse(acl.InvalidBase64, "document.snapshotBytes %v", err)
	case !ev.HasSnapshot():
		return acl.Refuse(acl.EmptySnapshot, "document.snapshotBytes is empty, and an empty snapshot is never signed; send null for a document without one")
	case int64(len(snapshot.Bytes())) > limit:
		return acl.Refuse(acl.TooLarge, "document.snapshotBytes is larger than the limit of %d bytes; send less, or ask the operator to raise the limit", limit)
	}
	return nil
}

// digest covers all that the producer said, but for the id and what we always replace.
func (ev *Event) digest() []byte {
	h := sha256.New()
	for _, part := range [][]byte{[]byte(ev.Type), []byte(ev.occurredAt), ev.members, ev.document, ev.snapshot.Bytes()} {
		h.Write(part)
		h.Write([]byte{0}) // which only the last part can hold
	}
	if len(ev.Tenants) == 0 {
		return h.Sum(nil)
	}
	withTenants := sha256.Sum256(append(h.Sum(nil), strings.Join(ev.Tenants, "\n")...))
	return withTenants[:]
}
