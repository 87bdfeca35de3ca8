package session

// Remembers reports whether a session is in memory.
func (ss *Sessions) Remembers(id string) bool { return ss.cache.Get(id) != nil }
