package main

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/ops"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// pageFlags choose one page of a list that may be too long to print whole.
type pageFlags struct {
	Limit  int    `default:"${pageSize}" placeholder:"N" help:"The number of items on a page."`
	Cursor string `placeholder:"CURSOR" help:"Go on from where an earlier page ended."`
}

// pageOf asks for the page that the flags choose.
func pageOf[F any](filter F, f pageFlags) ops.Listing[F] {
	return ops.Listing[F]{Filter: filter, Page: db.Page{Cursor: f.Cursor, Limit: f.Limit}}
}

// allPages joins the pages of a list into one.
func allPages[F, T any](ctx context.Context, op *ops.Op[ops.Listing[F], db.List[T]], on ops.Target, filter F) (db.List[T], error) {
	var all db.List[T]
	for page := (db.Page{Limit: db.MaxLimit}); ; {
		list, err := op.Do(ctx, on, ops.Listing[F]{Filter: filter, Page: page})
		all.Items = append(all.Items, list.Items...)
		if err != nil || list.Next == nil {
			return all, err
		}
		page.Cursor = *list.Next
	}
}

// printList writes a list as JSON, or else as a table. If the list is a page with more after it, a note names the items.
func printList[T any](con *console, asJSON bool, items string, list db.List[T], header []string, row func(T) []string) error {
	if asJSON {
		return con.json(list)
	}
	if list.Next != nil {
		defer con.note("For older %s, add --cursor %s.", items, *list.Next)
	}
	return con.table(header, rowsOf(list.Items, row))
}

func rowsOf[T any](items []T, row func(T) []string) [][]string {
	rows := make([][]string, len(items))
	for i, item := range items {
		rows[i] = row(item)
	}
	return rows
}
