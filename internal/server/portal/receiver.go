package portal

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/ops"
)

// code holds a function that verifies a delivery, in each language. It needs none of our libraries, which a customer may not have.
var code = sync.OnceValue(func() *template.Template { return template.Must(template.ParseFS(files, "code/*")) })

// example is the code for one endpoint in one language.
type example struct{ Language, Code string }

// KeyList returns the address at which receivers fetch the project's public keys.
func (v view) KeyList() string {
	p := v.call.portal
	return cmp.Or(p.public, p.site.Origin, originOf(v.call.r)) + "/api/projects/" + v.Project + "/keys"
}

// Examples returns the code that verifies an endpoint's deliveries. None holds its secret.
func (v view) Examples(e endpoint.Endpoint) (examples []example, err error) {
	for _, language := range []string{"Node", "Python", "Go"} {
		var text strings.Builder
		err := code().ExecuteTemplate(&text, strings.ToLower(language)+".tmpl", data{"Format": string(e.Format), "ID": e.ID, "KeyList": v.KeyList()})
		if err != nil {
			return nil, err
		}
		examples = append(examples, example{language, text.String()})
	}
	return examples, nil
}

// UnseenTypes returns those of an endpoint's patterns that match no event so far, and so may be mistyped.
func (v view) UnseenTypes(e endpoint.Endpoint) ([]string, error) {
	patterns := slices.DeleteFunc(slices.Clone(e.EventTypes), func(pattern string) bool { return pattern == endpoint.Any })
	if len(patterns) == 0 {
		return nil, nil
	}
	types, err := run(v.call, ops.ListEventTypes, ops.None{})
	if err != nil || types.More {
		return nil, err
	}
	known := append(types.Items, event.TestType, event.KeyPublished, event.KeyRevoked, event.EndpointPaused)
	return slices.DeleteFunc(patterns, func(pattern string) bool {
		alone := endpoint.Endpoint{EventTypes: []string{pattern}}
		return slices.ContainsFunc(known, alone.Wants)
	}), nil
}
