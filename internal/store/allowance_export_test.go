package store

// TrackedTokens returns how many tokens' usage is held in memory.
func (s *Store) TrackedTokens() int { return len(s.room.usage) }
