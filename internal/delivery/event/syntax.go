package event

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/voidkeys/voidkeys/internal/acl"
)

// decode does not look for repeated names, which would take many times the memory of the text.
// Those that we act on are found by eachMember.
func decode(text []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true))
}

func checkSyntax(body []byte, maxDepth int) error {
	dec := decode(body)
	if dec.PeekKind() != '{' {
		return invalidJSON("the body is not a JSON object")
	}
	for first := true; first || dec.StackDepth() > 0; first = false {
		if _, err := dec.ReadToken(); err != nil {
			return malformed(body, err)
		}
		if dec.StackDepth() > maxDepth {
			return acl.Refuse(acl.TooLarge, "the event is nested more than %d levels deep; flatten it", maxDepth)
		}
	}
	end := dec.InputOffset()
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return invalidJSON("the JSON is malformed at byte %d: something follows the event", end)
	}
	return nil
}

var surrogate = regexp.MustCompile(`^\\u[dD][89a-fA-F][0-9a-fA-F]{2}`)

// malformed names what is wrong at the place where reading stopped.
func malformed(body []byte, err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok || errors.Is(err, io.ErrUnexpectedEOF) {
		return invalidJSON("the JSON ends too early")
	}
	at := syntax.ByteOffset
	if half := surrogate.Find(body[at:]); half != nil {
		return invalidJSON("the escape %s at byte %d is half of a character, as when text is cut in the middle of an emoji; send both halves or neither", half, at)
	}
	if r, size := utf8.DecodeRune(body[at:]); r == utf8.RuneError && size == 1 {
		return invalidJSON("byte %d is not UTF-8; convert the text from its own encoding first", at)
	}
	return invalidJSON("the JSON is malformed at byte %d: %.120v", at, syntax.Err)
}
