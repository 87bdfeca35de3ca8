// Package memo remembers the results of a slow function, in bounded memory.
package memo

import "sync"

// Map holds results by their argument, and forgets them all when it is full. A nil Map remembers nothing.
type Map[K comparable, V any] struct {
	most    int
	mu      sync.Mutex
	results map[K]V
}

// New returns a map for a number of results.
func New[K comparable, V any](most int) *Map[K, V] {
	return &Map[K, V]{most: most, results: map[K]V{}}
}

// Get returns the result for a key, and calls compute if it has none. Failures are not remembered.
// It may be called concurrently. Calls of compute take turns, so that none repeats another's work.
func (m *Map[K, V]) Get(key K, compute func(K) (V, error)) (V, error) {
	if m == nil {
		return compute(key)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if result, known := m.results[key]; known {
		return result, nil
	}
	result, err := compute(key)
	if err != nil {
		return result, err
	}
	if len(m.results) == m.most {
		clear(m.results)
	}
	m.results[key] = result
	return result, nil
}
