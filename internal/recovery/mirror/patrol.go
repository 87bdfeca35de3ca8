package mirror

import (
	"bytes"
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/voidkeys/voidkeys/internal/host/wait"
)

const (
	// A patrol reads a few files at once and then one a second. It rests restFactor times as long as that took,
	// or leastRest if that is more, so a mirror of any size costs about 360 requests an hour at most.
	patrolBurst = 64
	patrolGap   = time.Second
	restFactor  = 9
	leastRest   = time.Hour
	// upkeepRetry is the pause after a patrol or a new whole has failed.
	upkeepRetry = time.Minute
)

// paced is files that are read no faster than a limit allows.
type paced struct {
	files
	limit *rate.Limiter
}

func (p paced) get(ctx context.Context, path string) ([]byte, string, error) {
	if err := p.limit.Wait(ctx); err != nil {
		return nil, "", err
	}
	return p.files.get(ctx, path)
}

// patrol mends the mirror again and again, whenever it is known to be this store's.
func (k *Keeper) patrol(ctx context.Context) {
	retry := upkeepRetry
	for rest := passGap; wait.For(ctx, rest); {
		if !k.own.Load() {
			rest = passGap
			continue
		}
		began := time.Now()
		err := k.Mend(ctx, rate.NewLimiter(rate.Every(patrolGap), patrolBurst))
		rest = max(leastRest, restFactor*time.Since(began))
		if err == nil || ctx.Err() != nil {
			retry = upkeepRetry
			continue
		}
		k.store.Log().Error("cannot check or mend the mirror's files", "error", err)
		rest, retry = min(rest, retry), min(2*retry, leastRest)
	}
}

// Mend reads the mirror's files once, at a pace, and puts right those that are lost or altered. It leaves a bad key list,
// label, checkpoint or head to the next pass, which has a rule for each.
func (k *Keeper) Mend(ctx context.Context, pace *rate.Limiter) error {
	w := k.newWriter(k.writer.Place, k.writer.ledger)
	slowly := w.Place
	slowly.files = paced{w.files, pace}
	if err := w.mend(ctx, slowly, k.noteMended); err != nil {
		return err
	}
	for p := range k.view.Projects() {
		want := p.Published(k.view.Now()).Keys.Body
		if p.Fault != nil || !k.hasWritten(p.Name(), want) {
			continue
		}
		is, err := slowly.read(ctx, listPath(p.Name()))
		if err != nil {
			return err
		}
		if !bytes.Equal(is.data, want) {
			k.doubtList(ctx, p.Name(), want, is)
		}
	}
	return nil
}

func (k *Keeper) hasWritten(project string, list []byte) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return bytes.Equal(k.lists[project], list)
}

// doubtList has the next pass write a list again, unless it differs only because the project has just changed.
func (k *Keeper) doubtList(ctx context.Context, project string, want []byte, is stored) {
	lists, _ := k.readLists(ctx, []string{project}) // with none, the next patrol looks again
	if latest, known := lists[project]; !known || !bytes.Equal(latest.JSON(), want) {
		return
	}
	k.noteMended(badFile(listPath(project), is))
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.lists, project)
}

func (k *Keeper) noteMended(bad error) {
	k.mended.Add(1)
	logMended(k.store)(bad)
}

// compact writes a new whole when one is due, beside the passes, so that no change waits for it.
func (k *Keeper) compact(ctx context.Context) {
	saver := k.newWriter(k.writer.Place, k.writer.ledger).saver
	for {
		select {
		case <-ctx.Done():
			return
		case <-k.wholeDue:
		}
		if err := saver.commit(ctx, end.wholeDue); err != nil && ctx.Err() == nil {
			k.store.Log().Error("cannot write a whole copy of the store to the mirror", "error", err)
			wait.For(ctx, upkeepRetry)
		}
	}
}
