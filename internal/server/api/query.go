package api

import (
	"cmp"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
)

// params maps each query parameter that a route takes to where its value goes: a *bool, *int,
// *int64 or *time.Time, or a pointer to any kind of string.
type params map[string]any

// readQuery fills in the parameters that are given. It refuses unknown and repeated ones, and a
// body: a misspelt or misplaced filter or cascade must not look as if it had worked.
func (c *call) readQuery(wanted params) error {
	if c.Request.ContentLength != 0 {
		return acl.Refuse(acl.InvalidRequest, "this route takes no body; put its options in the query, as in ?name=value")
	}
	return c.parseQuery(wanted)
}

func (c *call) parseQuery(wanted params) error {
	given, err := url.ParseQuery(c.Request.URL.RawQuery)
	if err != nil {
		return acl.Refuse(acl.InvalidRequest, "the query is malformed; percent-encode its values and join them with &")
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		into, known := wanted[name]
		switch {
		case !known:
			return acl.Refuse(acl.InvalidRequest, "the query parameter %.40q is unknown; this route takes %s",
				name, cmp.Or(strings.Join(slices.Sorted(maps.Keys(wanted)), ", "), "none"))
		case len(given[name]) > 1:
			return acl.Refuse(acl.InvalidRequest, "the query parameter %s is repeated; give it once", name)
		}
		if err := parseParam(name, given.Get(name), into); err != nil {
			return err
		}
	}
	return nil
}

func parseParam(name, text string, into any) (err error) {
	switch into := into.(type) {
	case *bool:
		*into, err = strconv.ParseBool(text)
		if err != nil {
			return acl.Refuse(acl.InvalidRequest, "%s must be true or false, as in %[1]s=true", name)
		}
	case *int:
		*into, err = strconv.Atoi(text)
		if err != nil || *into < 1 {
			return acl.Refuse(acl.InvalidRequest, "%s must be a whole number, 1 or more", name)
		}
	case *int64:
		*into, err = strconv.ParseInt(text, 10, 64)
		if err != nil || *into < 0 {
			return acl.Refuse(acl.InvalidRequest, "%s must be a whole number, 0 or more", name)
		}
	case *time.Time:
		// An offset's + arrives as a space unless it was escaped.
		*into, err = time.Parse(time.RFC3339, strings.ReplaceAll(text, " ", "+"))
		if err != nil {
			return acl.Refuse(acl.InvalidRequest, "%s must be an RFC 3339 time such as 2027-01-31T00:00:00Z", name)
		}
	default:
		reflect.ValueOf(into).Elem().SetString(text)
		return acl.CheckText(name, text, acl.MaxID)
	}
	return nil
}
