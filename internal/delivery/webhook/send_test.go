package webhook_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func TestWithoutFaultsEachEventArrivesOnceWhicheverReplicaTakesIt(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		replicas := []*rig{start(t, s), start(t, s), start(t, s, func(o *queue.Options) { o.Deliver = false })}
		rec := replicas[0].receiver(204, endpoint.Spec{})
		var producers sync.WaitGroup
		for i := range 30 {
			producers.Go(func() {
				for n := range 10 {
					replicas[i%3].publish(fmt.Sprintf(`{"id":"%d-%d","type":"a.b","document":{"snapshotBytes":"aGk="}}`, i, n))
				}
			})
		}
		producers.Wait()
		replicas[2].await(300, queue.Delivered)
		if got := rec.got(); len(got) != 300 {
			t.Fatalf("%d requests, such as %v %s", len(got), got[0].header, got[0].body)
		}
	})
}
