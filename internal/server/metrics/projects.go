package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const (
	maxNamedProjects = 200
	otherProjects    = "(other)" // no project can have this name
)

// projectSignatures has a counter for each of the first projects that sign, and one for all the rest.
type projectSignatures struct {
	vec   *prometheus.CounterVec
	other prometheus.Counter

	mu    sync.Mutex
	named map[string]prometheus.Counter
}

func newProjectSignatures(auto promauto.Factory) *projectSignatures {
	vec := auto.NewCounterVec(prometheus.CounterOpts{
		Name: "voidkeys_project_signatures_total", Help: "Signatures made, by project. Those past the first 200 to sign count as (other).",
	}, []string{"project"})
	return &projectSignatures{vec: vec, other: vec.WithLabelValues(otherProjects), named: map[string]prometheus.Counter{}}
}

func (p *projectSignatures) of(project string) prometheus.Counter {
	p.mu.Lock()
	defer p.mu.Unlock()
	if counter, named := p.named[project]; named {
		return counter
	}
	if len(p.named) == maxNamedProjects {
		return p.other
	}
	p.named[project] = p.vec.WithLabelValues(project)
	return p.named[project]
}
