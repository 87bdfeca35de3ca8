package ops

import "context"

// ServeUnlimited is Serve without the checks of Run, which leaves those of the change itself.
func (op *Op[In, Out]) ServeUnlimited(ctx context.Context, c *Call, read func(in any) error) (any, error) {
	var in In
	if err := read(&in); err != nil {
		return nil, err
	}
	return op.rule(ctx, c, in)
}

// TakeEveryTurn stands for a flood of dry runs.
func TakeEveryTurn() (release func()) {
	_ = previewTurns.Acquire(context.Background(), previewsAtOnce) // it fails only when its context ends
	return func() { previewTurns.Release(previewsAtOnce) }
}
