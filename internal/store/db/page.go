package db

import (
	"cmp"
	"math"
	"strconv"

	"github.com/oklog/ulid/v2"

	"github.com/voidkeys/voidkeys/internal/acl"
)

// The number of items on a page.
const (
	DefaultLimit = 50
	MaxLimit     = 1000
)

// Page asks for part of a list. The zero Page is the first, of DefaultLimit items.
type Page struct {
	Cursor string `query:"cursor"`
	Limit  int    `query:"limit"`
}

// List is one page of items, newest first. Next is nil on the last page.
type List[T any] struct {
	Items []T     `json:"items"`
	Next  *string `json:"next"`
}

// Paginate builds a page of a list that is ordered by a falling number. fetch returns at most
// limit items numbered below before.
func Paginate[T any](page Page, number func(T) int64, fetch func(before int64, limit int) ([]T, error)) (List[T], error) {
	before, err := strconv.ParseInt(cmp.Or(page.Cursor, strconv.FormatInt(math.MaxInt64, 10)), 10, 64)
	if err != nil {
		return List[T]{}, errBadCursor
	}
	return paginate(page, before, func(item T) string { return strconv.FormatInt(number(item), 10) }, fetch)
}

// PaginateByULID is Paginate for a list that is ordered by a falling ULID.
func PaginateByULID[T any](page Page, id func(T) string, fetch func(before string, limit int) ([]T, error)) (List[T], error) {
	before, err := ulid.ParseStrict(cmp.Or(page.Cursor, LastULID))
	if err != nil {
		return List[T]{}, errBadCursor
	}
	return paginate(page, before.String(), id, fetch)
}

// LastULID sorts after every other.
const LastULID = "7ZZZZZZZZZZZZZZZZZZZZZZZZZ"

var errBadCursor = acl.Refuse(acl.InvalidRequest, `the cursor is not one of ours; pass the "next" of the page before, unchanged`)

func paginate[T, K any](page Page, before K, cursor func(T) string, fetch func(K, int) ([]T, error)) (List[T], error) {
	limit := cmp.Or(page.Limit, DefaultLimit)
	if limit < 1 || limit > MaxLimit {
		return List[T]{}, acl.Refuse(acl.InvalidRequest, "limit is %d; give a number from 1 to %d", limit, MaxLimit)
	}
	items, err := fetch(before, limit+1)
	if err != nil || len(items) <= limit {
		return List[T]{Items: items}, err
	}
	return List[T]{Items: items[:limit], Next: new(cursor(items[limit-1]))}, nil
}

// Map converts the items of a page, and drops those for which convert reports false.
func Map[T, U any](list List[T], convert func(T) (U, bool)) List[U] {
	out := List[U]{Items: make([]U, 0, len(list.Items)), Next: list.Next}
	for _, item := range list.Items {
		if converted, ok := convert(item); ok {
			out.Items = append(out.Items, converted)
		}
	}
	return out
}
