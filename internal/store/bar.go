package store

import "context"

// Bar has this process sign nothing, and make no change but a revocation, because the store may have lost some of
// its past. The refusal says why, and nil lifts the bar.
func (s *Store) Bar(refusal error) { s.bar.Store(&refusal) }

// Barred returns the refusal that was last given to Bar.
func (s *Store) Barred() error {
	if refusal := s.bar.Load(); refusal != nil {
		return *refusal
	}
	return nil
}

type revoking struct{}

// ForRevocation returns a context whose changes go through although the store is barred, or whoever asked hangs up.
func ForRevocation(ctx context.Context) context.Context {
	return context.WithValue(context.WithoutCancel(ctx), revoking{}, true)
}

func (s *Store) checkBar(ctx context.Context) error {
	if ctx.Value(revoking{}) != nil {
		return nil
	}
	return s.Barred()
}
