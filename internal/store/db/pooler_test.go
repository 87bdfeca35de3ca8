package db

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

func TestPasswordThatPgBouncerRefusesIsFetchedAgain(t *testing.T) {
	t.Parallel()
	config, err := pgx.ParseConfig(pgtest.Start(t).Pooler(t, "session"))
	if err != nil {
		t.Fatal(err)
	}
	stored := "the one before"
	c := connector(config, func(context.Context) (secret.Value, error) { return secret.Text(stored), nil })
	if _, err := c.Connect(t.Context()); causeOf(err, errSilent) != errDenied {
		t.Fatalf("with the old password: %v", err)
	}
	stored = pgtest.Password
	time.Sleep(fetchEvery)
	conn, err := c.Connect(t.Context())
	if err != nil {
		t.Fatalf("with the new password: %v", err)
	}
	_ = conn.Close()
}
