package db

import (
	"context"
	"database/sql/driver"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// Password fetches PostgreSQL's current password from where it is kept.
type Password func(context.Context) (secret.Value, error)

// fetchEvery keeps a password that stays wrong from costing a fetch for every connection.
const fetchEvery = time.Second

func connector(config *pgx.ConnConfig, password Password, options ...stdlib.OptionOpenDB) driver.Connector {
	options = append(options, new(sessions).options()...)
	if password == nil {
		return stdlib.GetConnector(*config, options...)
	}
	return &rotating{config: config, options: options, fetch: password, lock: make(chan struct{}, 1)}
}

// rotating connects with a password that may change. It keeps the last one until PostgreSQL refuses
// it, so an outage of the place where it is kept matters only during a rotation.
type rotating struct {
	config  *pgx.ConnConfig
	options []stdlib.OptionOpenDB
	fetch   Password

	lock    chan struct{} // guards the rest, in a way that a caller can stop waiting for
	current secret.Value
	fetched time.Time
	failure error // of the last fetch
}

func (*rotating) Driver() driver.Driver { return stdlib.GetDefaultDriver() }

func (r *rotating) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := r.connect(ctx, false)
	if passwordRefused(err) {
		return r.connect(ctx, true)
	}
	return conn, err
}

func (r *rotating) connect(ctx context.Context, refused bool) (driver.Conn, error) {
	password, err := r.password(ctx, refused)
	if err != nil {
		return nil, err
	}
	config := r.config.Copy()
	config.Password = string(password.Reveal())
	return stdlib.GetConnector(*config, r.options...).Connect(ctx)
}

func (r *rotating) password(ctx context.Context, refused bool) (secret.Value, error) {
	select {
	case r.lock <- struct{}{}:
		defer func() { <-r.lock }()
	case <-ctx.Done():
		return secret.Value{}, ctx.Err()
	}
	if !refused && !r.current.Empty() {
		return r.current, nil
	}
	if time.Since(r.fetched) >= fetchEvery {
		fresh, err := r.fetch(ctx)
		if err == nil {
			r.current = fresh
		}
		r.fetched, r.failure = time.Now(), err
	}
	return r.current, r.failure
}
