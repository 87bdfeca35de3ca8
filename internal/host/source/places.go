package source

import (
	"context"
	"net/netip"
	"sync"
)

// Places bounds how many requests from strangers may wait for something at once. As it fills, each source
// may hold fewer places, so those who flood it leave the last ones to others.
type Places struct {
	total, perSource int

	mu    sync.Mutex
	taken int
	held  map[netip.Prefix]int
}

// NewPlaces returns a total of places, of which a source that is alone may hold perSource. That must be the smaller.
func NewPlaces(total, perSource int) *Places {
	return &Places{total: total, perSource: perSource, held: map[netip.Prefix]int{}}
}

// Take gives a context's request a place until release, or reports false. It never waits.
func (p *Places) Take(ctx context.Context) (release func(), ok bool) {
	from := networkOf(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	free := p.total - p.taken
	if p.held[from]*(p.total-p.perSource) >= free*p.perSource {
		return nil, false
	}
	p.held[from]++
	p.taken++
	return func() { p.release(from) }, true
}

func (p *Places) release(from netip.Prefix) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held[from]--
	p.taken--
	if p.held[from] == 0 {
		delete(p.held, from)
	}
}

// networkOf returns what counts as one source: an IPv4 address, or the 48 bits that a site gets of IPv6.
func networkOf(ctx context.Context) netip.Prefix {
	address, _ := netip.ParseAddr(Address(ctx)) // all that have none are one source
	network, _ := address.Prefix(min(address.BitLen(), 48))
	return network
}
