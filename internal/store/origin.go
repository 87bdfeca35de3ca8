package store

import (
	"context"
	"log/slog"
	"strings"
	"unicode"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/host/source"
)

// maxOriginText is how many characters a member of an Origin may have.
const maxOriginText = 500

// Origin says who was behind a record's actor, and where. Records of formats 1 and 2 have none.
type Origin struct {
	User     string `json:"user,omitzero"` // who ran a command on the store
	Host     string `json:"host,omitzero"`
	Workload string `json:"workload,omitzero"` // the subject of the JWT that was exchanged for an access token
	Address  string `json:"address,omitzero"`  // of a request

	RequestID   string `json:"requestId,omitzero"`
	Traceparent string `json:"traceparent,omitzero"`
}

// OriginOf returns the origin of a call.
func OriginOf(ctx context.Context, caller acl.Caller) Origin {
	switch caller.ID {
	case acl.System.ID:
		return Origin{}
	case acl.Operator.ID:
		return Origin{User: OriginText(source.User()), Host: OriginText(source.Host())}
	}
	ids := source.IDsOf(ctx)
	return Origin{Workload: OriginText(caller.Workload), Address: source.Address(ctx), RequestID: ids.Request, Traceparent: ids.Traceparent}
}

// OriginText makes any text short and fit for every database, so that no name can make a change fail.
func OriginText(text string) string {
	characters := []rune(strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text))
	return string(characters[:min(len(characters), maxOriginText)])
}

// String gives the origin in words, such as "ana on build-3" or "repo:acme/site from 192.0.2.7".
func (o Origin) String() string {
	text := o.User + o.Workload
	if o.Host != "" {
		text += " on " + o.Host
	}
	if o.Address != "" {
		text += " from " + o.Address
	}
	return strings.TrimSpace(text)
}

// Attr returns the members that are set, for a line of the log. That takes a request's IDs from its context.
func (o Origin) Attr() slog.Attr {
	var members []slog.Attr
	for _, member := range [][2]string{{"user", o.User}, {"host", o.Host}, {"workload", o.Workload}, {"address", o.Address}} {
		if member[1] != "" {
			members = append(members, slog.String(member[0], member[1]))
		}
	}
	return slog.GroupAttrs("origin", members...)
}
