package api

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/voidkeys/voidkeys/internal/acl"
)

const (
	typeJSON  = "application/json"
	typeBytes = "application/octet-stream"
	typeForm  = "application/x-www-form-urlencoded"
)

var (
	strict    = json.RejectUnknownMembers(true)
	adminBody = bodyRule{what: "the body", limit: smallBody, copies: withCopy, cure: "send only the members that this route takes"}
)

// mediaType returns the request's content type in lower case, without parameters.
func (c *call) mediaType() string {
	name, _, _ := strings.Cut(c.Request.Header.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(name))
}

func wrongMediaType(got, cure string) error {
	switch got {
	case "":
		return acl.Refuse(acl.UnsupportedMediaType, "the request has no Content-Type; %s", cure)
	case typeForm:
		return acl.Refuse(acl.UnsupportedMediaType, "the Content-Type is %s, which curl sends by default; %s", typeForm, cure)
	}
	return acl.Refuse(acl.UnsupportedMediaType, "the Content-Type %.80q is not accepted here; %s", got, cure)
}

// readJSON decodes the body, one JSON object, into v. Unknown, repeated and wrong-case members are
// refused, so that a misspelt option is never silently dropped. Errors end with usage, which says
// what the route takes.
func (c *call) readJSON(rule bodyRule, v any, usage string, options ...json.Options) error {
	body, err := c.readObject(rule, usage)
	if err != nil {
		return err
	}
	err = json.Unmarshal(body, v, append(options, strict)...)
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*acl.Refusal](err); ok {
		return refusal
	}
	return acl.Refuse(acl.InvalidJSON, "%s; %s", explainJSON(err), usage)
}

// noNullChoice refuses null for a boolean. That is what a script sends when its variable is unset.
var noNullChoice = json.WithUnmarshalers(json.UnmarshalFromFunc(func(dec *jsontext.Decoder, choice *bool) error {
	value, err := dec.ReadToken()
	if err != nil {
		return err
	}
	if value.Kind() != 't' && value.Kind() != 'f' {
		return acl.Refuse(acl.InvalidJSON, "the member %.80q must be true or false, or be left out", member(dec.StackPointer()))
	}
	*choice = value.Bool()
	return nil
}))

// readObject returns a body that starts like a JSON object.
func (c *call) readObject(rule bodyRule, usage string) ([]byte, error) {
	if got := c.mediaType(); got != typeJSON {
		return nil, wrongMediaType(got, "add the header 'Content-Type: application/json' and "+usage)
	}
	body, err := c.readBytes(rule)
	if err != nil {
		return nil, err
	}
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	switch text := bytes.TrimSpace(body); {
	case len(text) == 0:
		return nil, acl.Refuse(acl.InvalidJSON, "the body is empty; %s", usage)
	case text[0] != '{':
		return nil, acl.Refuse(acl.InvalidJSON, "the body is not a JSON object in UTF-8; %s", usage)
	}
	return body, nil
}

// explainJSON describes a decoding error in terms of the request, with no Go types.
func explainJSON(err error) string {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		switch {
		case errors.Is(err, jsontext.ErrDuplicateName):
			return fmt.Sprintf("the member %.80q appears twice", member(syntax.JSONPointer))
		case errors.Is(err, io.ErrUnexpectedEOF):
			return "the JSON ends too early"
		}
		return fmt.Sprintf("the JSON is malformed at byte %d: %.120v", syntax.ByteOffset, syntax.Err)
	}
	meaning, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return "the JSON is malformed"
	}
	name := member(meaning.JSONPointer)
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Sprintf("the member %.80q is unknown", name)
	case meaning.JSONKind == '"' && meaning.Err != nil && meaning.GoType != timeType:
		return fmt.Sprintf("the member %.80q is not valid: %.200v", name, meaning.Err)
	}
	return fmt.Sprintf("the member %.80q must be %s", name, jsonType(meaning.GoType))
}

func member(p jsontext.Pointer) string { return strings.TrimPrefix(string(p), "/") }

var timeType = reflect.TypeFor[time.Time]()

// jsonType names the JSON that decodes into t.
func jsonType(t reflect.Type) string {
	switch {
	case t == nil:
		return "of another type"
	case t == timeType:
		return `an RFC 3339 time such as "2027-01-31T00:00:00Z"`
	case t.Kind() == reflect.String, reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return "a string"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Slice:
		return "an array"
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map:
		return "an object"
	}
	return "a whole number"
}
