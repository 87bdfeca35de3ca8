package client

import (
	"net/http"
	"sync"
)

const idleConnections = 100

// defaultTransport uses a copy of [http.DefaultTransport] that keeps more than two idle connections to a host.
// With so few, most of the calls that are made at once would each open a connection.
type defaultTransport struct{}

// copies has an entry for each *http.Transport that has been the default, since a program may replace it at any time.
var copies sync.Map

func (defaultTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	standard, ok := http.DefaultTransport.(*http.Transport)
	if !ok || standard.MaxIdleConnsPerHost != 0 { // the program has made its own choice
		return http.DefaultTransport.RoundTrip(req)
	}
	roomy, found := copies.Load(standard)
	if !found {
		clone := standard.Clone()
		clone.MaxIdleConnsPerHost = idleConnections
		roomy, _ = copies.LoadOrStore(standard, clone)
	}
	return roomy.(*http.Transport).RoundTrip(req)
}
