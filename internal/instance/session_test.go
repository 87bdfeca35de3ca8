package instance_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/session"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func TestRestoreKeepsPeoplesNamesAndBringsNoSessionBack(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *storetest.Fixture) {
		ctx, ada := t.Context(), session.Person{Issuer: "https://id.test", Subject: "1", Name: "ada@example.com"}
		started, made, err := s.Sessions.StartPerson(ctx, ada, acl.SplitRoles("admin@*"), time.Time{})
		check(t, err)
		c := emptyLike(t, s)
		storetest.Must(instance.Restore(ctx, c, strings.NewReader(backupOf(t, s.Instance)), instance.RestoreOptions{Current: true}))
		restored := opened(t, c)
		if name := restored.Sessions.Names(ctx)(restored.Sessions.IDOf(ada)); name != ada.Name {
			t.Errorf("the restored store calls her %q", name)
		}
		admit := func() error {
			return restored.Store.Change(ctx, started.Caller(), func(*store.Change) error { return nil })
		}
		storetest.Refused(t, admit(), acl.InvalidToken)

		copyRows(t, "sessions", s.Store, restored.Store)
		storetest.Refused(t, admit(), acl.InvalidToken)
		replica, stop, err := restored.Start(ctx, instance.DefaultRunOptions())
		check(t, err)
		defer stop()
		_, err = replica.View.Authenticate(ctx, made.Reveal())
		storetest.Refused(t, err, acl.InvalidToken)
	})
}

func copyRows(t *testing.T, table string, from, to *store.Store) {
	check(t, from.Read(t.Context(), func(source *store.Tx) error {
		return source.EachRow(table, func(row db.Row) error {
			names, params, values := slices.Collect(maps.Keys(row.Values)), []string{}, []any{}
			for i, name := range names {
				params, values = append(params, fmt.Sprint("$", i+1)), append(values, row.Values[name])
			}
			return to.Write(t.Context(), func(tx *store.Tx) error {
				_, err := tx.Exec("INSERT INTO "+table+" ("+strings.Join(names, ", ")+") VALUES ("+strings.Join(params, ", ")+")", values...)
				return err
			})
		}, "")
	}))
}
