package portal

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/ops"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

const (
	// fieldTime is how a datetime-local field is sent, but for its seconds. The pages say that it is taken as UTC.
	fieldTime = "2006-01-02T15:04"

	// Hidden fields.
	onceField = "once" // random for each page
	forField  = "for"  // the mark of the session that the page was shown to
	seenField = "seen" // the version of what the page showed
	cutField  = "cut"  // in a form that is handed back with a part missing, which must not be acted on
)

// text returns a field without what pasting adds around it, and with the line ends that were typed.
func (c *call) text(name string) string { return cleaned(c.form.Get(name)) }

func cleaned(text string) string {
	return strings.TrimSpace(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\uFEFF", "").Replace(text))
}

// number returns -1, which no field allows, for anything but a whole number.
func (c *call) number(name string) int64 {
	n, err := strconv.ParseInt(c.text(name), 10, 64)
	if err != nil {
		return -1
	}
	return n
}

// timeLayouts are the ways to write a time, each with how long a time that it names.
var timeLayouts = []struct {
	layout string
	length time.Duration
}{{time.DateOnly, day}, {fieldTime, time.Minute}, {fieldTime + ":05", time.Second}, {time.RFC3339, time.Second}}

// period returns the first and last millisecond of the day, minute or second in a field. Both are zero if it is empty.
// It takes a time as pages, commands and the API print it, and one without a zone as UTC.
func (c *call) period(name string) (first, last time.Time, err error) {
	text := strings.Join(strings.Fields(strings.TrimSuffix(c.text(name), "UTC")), "T")
	if text == "" {
		return first, last, nil
	}
	for _, l := range timeLayouts {
		t, err := time.Parse(l.layout, text)
		if err != nil {
			continue
		}
		first = acl.Given(t.UTC())
		if strings.ContainsAny(text, ".,") { // a fraction of a second
			return first, first, nil
		}
		return first, first.Add(l.length - time.Millisecond), nil
	}
	return first, last, acl.Invalid(name, "this is not a time; write one like 2027-01-31 09:30:05, in UTC")
}

// time returns a field's time, which is zero if it was left empty.
func (c *call) time(name string) (time.Time, error) {
	first, _, err := c.period(name)
	return first, err
}

// cursor is the part of a list that the address asks for.
func (c *call) cursor() db.Page { return db.Page{Cursor: c.r.URL.Query().Get("cursor")} }

// filters names the fields of a list's filter. Each is a *string, a *time.Time, or one of the types below.
type filters map[string]any

// actor takes a token's id, from a field that may hold its name instead.
type actor struct{ id *string }

// through takes the end of a range, which includes all of the minute or second that the field names.
type through struct{ last *time.Time }

// hashStart takes a hash, or its start as a list shows it.
type hashStart struct{ digits *string }

// filtered reads the fields into a list's filter, and then lists. Mistakes are shown beside the fields.
func filtered[F, T any](c *call, list *ops.Op[ops.Listing[F], db.List[T]], filter *F, fields filters) (found db.List[T], err error) {
	var mistakes []error
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		err := acl.CheckText(name, c.text(name), acl.MaxID)
		switch into := fields[name].(type) {
		case *string:
			*into = c.text(name)
		case *time.Time:
			*into, err = c.time(name)
		case through:
			_, *into.last, err = c.period(name)
		case hashStart:
			*into.digits = strings.TrimRight(c.text(name), ".…")
		case actor:
			if err == nil {
				*into.id, err = c.actorID(name)
			}
		}
		mistakes = append(mistakes, err)
	}
	err = acl.All(mistakes...)
	if err == nil {
		found, err = run(c, list, ops.Listing[F]{Filter: *filter, Page: c.cursor()})
	}
	if acl.CodeOf(err) == acl.InvalidRequest {
		c.report(err)
		return found, nil
	}
	return found, err
}

func (c *call) actorID(field string) (string, error) {
	text := c.text(field)
	for _, builtIn := range []acl.Caller{acl.Operator, acl.System} {
		if text == builtIn.Name {
			return builtIn.ID, nil
		}
	}
	if text == "" || c.Tokens.CachedByID(text) != nil {
		return text, nil
	}
	people, err := c.Sessions.Named(c.ctx(), text)
	if err != nil {
		return "", err
	}
	switch ids := append(people, c.Tokens.Named(c.project, text)...); len(ids) {
	case 0:
		return text, nil
	case 1:
		return ids[0], nil
	default:
		return "", acl.Invalid(field, "%d tokens or people have this name; give the id of one, such as the newest, %s", len(ids), ids[len(ids)-1])
	}
}
