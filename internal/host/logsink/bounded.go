package logsink

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// A bounded log takes boundedBurst lines of a kind at once, and then one in boundedEvery.
const (
	boundedBurst = 10
	boundedEvery = 10 * time.Second
)

// Bounded returns a logger for lines that a refused caller can cause at will. It leaves out most of a flood,
// and the next line of that kind says how many as "skipped".
//
// Lines are of one kind if they have the same message, "token" and "code", so one token's flood hides no other's line.
// None of the three may be text that a caller chose.
func Bounded(log *slog.Logger, now func() time.Time) *slog.Logger {
	return slog.New(bounded{log.Handler(), &allowances{now: now, byKind: map[kind]*allowance{}}})
}

type bounded struct {
	slog.Handler
	allowances *allowances
}

func (b bounded) WithAttrs(attrs []slog.Attr) slog.Handler {
	return bounded{b.Handler.WithAttrs(attrs), b.allowances}
}

func (b bounded) WithGroup(name string) slog.Handler {
	return bounded{b.Handler.WithGroup(name), b.allowances}
}

func (b bounded) Handle(ctx context.Context, line slog.Record) error {
	skipped, allowed := b.allowances.take(kindOf(line))
	if !allowed {
		return nil
	}
	if skipped > 0 {
		line = line.Clone()
		line.Add("skipped", skipped)
	}
	return b.Handler.Handle(ctx, line)
}

type kind struct{ message, token, code string }

func kindOf(line slog.Record) kind {
	k := kind{message: line.Message}
	for attr := range line.Attrs {
		switch attr.Key {
		case "token":
			k.token = attr.Value.String()
		case "code":
			k.code = attr.Value.String()
		}
	}
	return k
}

type allowance struct {
	lines   *rate.Limiter
	skipped int64
}

type allowances struct {
	now    func() time.Time
	mu     sync.Mutex
	byKind map[kind]*allowance
}

func (all *allowances) take(k kind) (skipped int64, allowed bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	a := all.byKind[k]
	if a == nil {
		a = &allowance{lines: rate.NewLimiter(rate.Every(boundedEvery), boundedBurst)}
		all.byKind[k] = a
	}
	if !a.lines.AllowN(all.now(), 1) {
		a.skipped++
		return 0, false
	}
	skipped, a.skipped = a.skipped, 0
	return skipped, true
}
