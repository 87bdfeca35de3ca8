package instance

import (
	"context"
	"fmt"
	"time"

	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
)

// longestPermit keeps a time that was saved with a deployment's settings from allowing a new store for good.
const longestPermit = 24 * time.Hour

// checkFirstHistory refuses to create a store where there may have been one. An empty database alone cannot
// tell a first start from a lost database or a mistyped URL.
func (c Config) checkFirstHistory(ctx context.Context, opts InitOptions) error {
	if opts.Mirror != nil && opts.AdoptLedger == nil {
		used, err := opts.Mirror.Used(ctx)
		if err != nil {
			return fmt.Errorf("no store was created, since the mirror may hold one and cannot be read; check --ledger-mirror and its permissions: %w", err)
		}
		if used {
			return fmt.Errorf(`%s holds no store, but the mirror %s has a history of keys; name the right database, `+
				`or fill this one with "voidkeys restore --ledger"`, c.Place(), opts.Mirror.Name())
		}
	}
	switch left := opts.Until.Sub(c.clock()()); {
	case opts.Until.IsZero():
		return nil
	case left <= 0:
		return fmt.Errorf("%s holds no store, and --until has passed; name the right database or restore it, "+
			"and give a later time only if there never was a store", c.Place())
	case left > longestPermit:
		return fmt.Errorf("%s holds no store, and --until is over a day away; give a nearer time", c.Place())
	}
	return nil
}

// checkSameHistory refuses a store whose mirror was written by another, as when a URL names another deployment's database.
func (c Config) checkSameHistory(ctx context.Context, place *mirror.Place) error {
	if place == nil {
		return nil
	}
	in, err := Open(ctx, c)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	if place.OfAnotherStore(ctx, in.Ledger) {
		return fmt.Errorf("%s and the mirror %s hold different histories of keys; name the database and the mirror that belong together", c.Name(), place.Name())
	}
	return nil
}
