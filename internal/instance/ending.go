package instance

import (
	"context"
	"log/slog"
	"time"

	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/signer/live"
)

const warnEvery = time.Minute

// warnOfEndingKeys tells of a due check that is not being run, or keeps failing. Alarms match the
// message word for word, and it repeats so that they stay raised.
func warnOfEndingKeys(ctx context.Context, view *live.View, log *slog.Logger, every time.Duration) {
	for delay := time.Duration(0); wait.For(ctx, delay); delay = every {
		for p := range view.Projects() {
			if p.Ring.Overdue(view.Now()) {
				log.Warn("key is near its end and has no successor", "project", p.Name())
			}
		}
	}
}
