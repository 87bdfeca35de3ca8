package mirror

import "context"

// The pauses of an idle server.
const (
	PassEvery = passEvery
	LeastRest = leastRest
)

// Watched calls a function before each request, which fails if that does.
func (p Place) Watched(before func(write bool, path string, size int) error) Place {
	p.files = watched{p.files, before}
	return p
}

type watched struct {
	files
	before func(write bool, path string, size int) error
}

func (w watched) get(ctx context.Context, path string) ([]byte, string, error) {
	if err := w.before(false, path, 0); err != nil {
		return nil, "", err
	}
	return w.files.get(ctx, path)
}

func (w watched) put(ctx context.Context, path string, data []byte, version string) error {
	if err := w.before(true, path, len(data)); err != nil {
		return err
	}
	return w.files.put(ctx, path, data, version)
}

// IdlePass is the pass that a server makes when it has had no news for a long time.
func (k *Keeper) IdlePass(ctx context.Context) (again bool, err error) {
	k.writer.saver.forget()
	return k.Pass(ctx)
}

// WriteWhole writes a new whole, whether or not one is due.
func (k *Keeper) WriteWhole(ctx context.Context) error {
	return k.writer.saver.commit(ctx, func(end) bool { return true })
}
