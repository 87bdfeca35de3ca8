package source

import (
	"context"
	"fmt"
	"testing"
)

func TestFloodLeavesPlacesForOtherSources(t *testing.T) {
	places := NewPlaces(128, 32)
	var releases []func()
	takeAll := func(peer string) (count int) {
		ctx := context.Context(&request{Context: t.Context(), peer: peer})
		for release, ok := places.Take(ctx); ok; release, ok = places.Take(ctx) {
			releases = append(releases, release)
			count++
		}
		return count
	}
	if alone, sameSite := takeAll("2001:db8:1:1::1"), takeAll("2001:db8:1:2::1"); alone != 32 || sameSite != 0 {
		t.Errorf("one site got %d places, and then %d", alone, sameSite)
	}
	for i := range 200 {
		if got := takeAll(fmt.Sprint("192.0.2.", i)); got == 0 && i < 10 {
			t.Errorf("source %d got no place", i)
		}
	}
	if len(releases) != 128 {
		t.Errorf("%d places were given", len(releases))
	}
	for _, release := range releases {
		release()
	}
	if len(places.held) != 0 || takeAll("192.0.2.1") != 32 {
		t.Errorf("not all places came back: %v", places.held)
	}
}
