package pgtest

import (
	"sync"
	"testing"
)

// A Template is a database that is filled once, and copied for each test.
type Template struct {
	Fill func(url string) error // must close its connections

	mu   sync.Mutex
	name string
}

// URL makes a copy on the server that the package's tests share.
func (m *Template) URL(t testing.TB) string {
	t.Helper()
	s := sharedServer(t)
	return s.url(s.copyDatabase(t, m.filled(t, s)))
}

func (m *Template) filled(t testing.TB, s *Server) string {
	t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.name == "" {
		name := s.copyDatabase(t, "template1")
		if err := m.Fill(s.url(name)); err != nil {
			t.Fatal(err)
		}
		m.name = name
	}
	return m.name
}
