package ops

import (
	"cmp"
	"reflect"

	"github.com/voidkeys/voidkeys/internal/store/db"
)

// None is the input or output of an operation that has none.
type None struct{}

// One is the input of an operation on a single thing.
type One struct {
	ID string `path:"id" json:"-"`
	// Seen is the version of the thing that the caller was shown. If it is set, a change to any other is refused.
	Seen string `json:"-"`
}

// Listing is the input of an operation that returns one page of a list.
type Listing[F any] struct {
	Filter F
	Page   db.Page
}

// Items is the most that the page can hold.
func (l Listing[F]) Items() int { return min(cmp.Or(l.Page.Limit, db.DefaultLimit), db.MaxLimit) }

// Members returns a pointer to each member of an input that has a tag, "path" or "query", by the name
// in that tag. It looks into members that are structs. The input is given by pointer.
func Members(in any, tag string) map[string]any {
	members := map[string]any{}
	collect(members, reflect.ValueOf(in).Elem(), tag)
	return members
}

func collect(members map[string]any, input reflect.Value, tag string) {
	if input.Kind() != reflect.Struct {
		return
	}
	for field, value := range input.Fields() {
		switch name := field.Tag.Get(tag); {
		case name != "":
			members[name] = value.Addr().Interface()
		case field.IsExported():
			collect(members, value, tag)
		}
	}
}
