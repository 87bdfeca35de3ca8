package event

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/voidkeys/voidkeys/internal/wire"
)

// Stored is an event in parts that only need joining, so an attempt parses nothing.
type Stored struct {
	Ref, Project, ID string
	Digest           []byte
	Members          []byte // all but webhookId and document, without braces
	Document         []byte // as in Event
	Snapshot         []byte
	Tenants          []string // as in Event
	KeyID, Sig       string   // of the snapshot's signature; empty if the event is from format 2 and has had no attempt since
	Traceparent      string   // of the request that published it, if tracing was on
	Erased           bool     // only Ref, Project and ID are left
}

const timeLayout = "2006-01-02T15:04:05.000Z"

// Variant is what makes one body of an event differ from another.
type Variant struct {
	TenantID     string         `json:"tenantId,omitzero"`     // the one of the event's list that the endpoint may see
	NullDocument bool           `json:"nullDocument,omitzero"` // an event that has no document gets a null one
	Signature    wire.Signature `json:"signature,omitzero"`    // of the snapshot, if there is one
	Sequence     int64          `json:"sequence,omitzero"`     // for an ordered endpoint
}

// Stored adds what the producer left out. ref is our own id for the event.
func (ev *Event) Stored(project, ref string, now time.Time) *Stored {
	s := &Stored{Ref: ref, Project: project, ID: cmp.Or(ev.id, ref), Digest: ev.digest(), Document: ev.document, Tenants: ev.Tenants}
	if ev.HasSnapshot() {
		s.Snapshot = ev.snapshot.Bytes()
	}
	s.Members = make([]byte, 0, len(ev.members)+128)
	s.Members = appendString(s.Members, `"id":`, s.ID)
	s.Members = appendString(s.Members, `,"type":`, ev.Type)
	s.Members = appendString(s.Members, `,"occurredAt":`, cmp.Or(ev.occurredAt, now.Format(timeLayout)))
	s.Members = append(s.Members, ev.members...)
	return s
}

// content lists what would give away what the producer said. The digest is among it, since it confirms a guess.
func (s *Stored) content() [4]*[]byte {
	return [...]*[]byte{&s.Digest, &s.Members, &s.Document, &s.Snapshot}
}

// TakeContent removes the content and returns it: each part after its length, in 4 big-endian bytes, and then any traceparent.
func (s *Stored) TakeContent() []byte {
	b := make([]byte, 0, 4*4+len(s.Digest)+len(s.Members)+len(s.Document)+len(s.Snapshot)+len(s.Traceparent))
	for _, part := range s.content() {
		b = binary.BigEndian.AppendUint32(b, uint32(len(*part)))
		b = append(b, *part...)
		*part = []byte{}
	}
	return append(b, s.Traceparent...)
}

var errCutShort = errors.New("the event's content is cut short")

// SetContent puts back what TakeContent returned, and keeps b's memory.
func (s *Stored) SetContent(b []byte) error {
	for _, part := range s.content() {
		if len(b) < 4 || uint64(binary.BigEndian.Uint32(b)) > uint64(len(b)-4) {
			return errCutShort
		}
		end := 4 + int(binary.BigEndian.Uint32(b))
		*part, b = b[4:end:end], b[end:]
	}
	s.Traceparent = string(b)
	return nil
}

// Signature returns that of the snapshot, which is zero if there is none.
func (s *Stored) Signature() wire.Signature {
	if s.Sig == "" {
		return wire.Signature{}
	}
	return wire.NewSignature(s.KeyID, s.Sig)
}

// Route returns the hub that the event was published for, and its tenant unless it has a list of them.
func (s *Stored) Route() (tenantID, hubID string, err error) {
	var route struct {
		TenantID string `json:"tenantId"`
		HubID    string `json:"hubId"`
	}
	object := io.MultiReader(strings.NewReader("{"), bytes.NewReader(s.Members), strings.NewReader("}"))
	err = json.UnmarshalRead(object, &route, jsontext.AllowDuplicateNames(true))
	return route.TenantID, route.HubID, err
}

// Size is about the size of a delivery's body.
func (s *Stored) Size() int {
	return len(s.Members) + len(s.Document) + base64.StdEncoding.EncodedLen(len(s.Snapshot))
}

// Body returns what an endpoint is sent. With no endpoint, it has no webhookId.
func (s *Stored) Body(endpointID string, v Variant) []byte {
	b := append(make([]byte, 0, s.Size()+512), '{')
	if v.TenantID == "" {
		b = append(b, s.Members...)
	} else {
		b = appendString(append(b, s.withoutTenant()...), `,"tenantId":`, v.TenantID)
	}
	if endpointID != "" {
		b = appendString(b, `,"webhookId":`, endpointID)
	}
	if v.Sequence != 0 {
		b = strconv.AppendInt(append(b, `,"webhookSequence":`...), v.Sequence, 10)
	}
	switch {
	case len(s.Document) == 0 && !v.NullDocument:
	case len(s.Document) == 0 || s.Document[0] != '{':
		b = append(b, `,"document":null`...)
	case len(s.Snapshot) == 0:
		b = append(append(b, `,"document":`...), s.Document...)
		b = append(b, `"snapshotBytes":null,"snapshotSignature":null}`...)
	default:
		b = append(append(b, `,"document":`...), s.Document...)
		b = base64.StdEncoding.AppendEncode(append(b, `"snapshotBytes":"`...), s.Snapshot)
		b = appendString(b, `","snapshotSignature":{"alg":`, v.Signature.Alg)
		b = appendString(b, `,"keyId":`, v.Signature.KeyID)
		b = append(appendString(b, `,"sig":`, v.Signature.Sig), "}}"...)
	}
	return append(b, '}')
}

func appendString(dst []byte, before, text string) []byte {
	dst, _ = jsontext.AppendQuote(append(dst, before...), text) // fails only for text that is not UTF-8
	return dst
}
