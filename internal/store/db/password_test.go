package db_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	"github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

func TestPasswordIsFetchedOnlyWhenRefusedAndAtMostOnceASecond(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	url := server.PasswordURL(t)
	server.SetPassword(t, "first")
	fetches, outage := 0, error(nil)
	d := storetest.Must(db.OpenPostgres(t.Context(), url, func(context.Context) (secret.Value, error) {
		fetches++
		return secret.Text("first"), outage
	}, true))
	defer d.Close()
	read := func() error { return d.Read(t.Context(), func(*db.Tx) error { return nil }) }

	outage = errors.New("the secret cannot be read")
	server.SetPassword(t, "first") // only ends the sessions
	if err := read(); err != nil || fetches != 1 {
		t.Fatalf("reconnecting with a good password: %d fetches, error %v", fetches, err)
	}

	server.SetPassword(t, "second")
	began := time.Now()
	for range 20 {
		storetest.Refused(t, read(), acl.StoreUnavailable)
	}
	if allowed := 2 + int(time.Since(began)/time.Second); fetches > allowed {
		t.Errorf("%d fetches, want at most %d", fetches, allowed)
	}
}
