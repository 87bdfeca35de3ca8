package queue

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/host/egress"
	"github.com/voidkeys/voidkeys/internal/store"
)

const (
	// pollEvery is how soon a retry that has come due, or another replica's event, is noticed.
	pollEvery = 250 * time.Millisecond
	// pollShare makes polls rarer when thousands of endpoints make them slow: they take at most a twentieth of the time.
	pollShare   = 20
	longestPoll = time.Second
	// lockedWait is how soon a lane that another replica held is tried again.
	lockedWait = 10 * time.Millisecond
	// stopWait is how long a stopping replica gives its attempts to end and be recorded.
	stopWait = egress.Timeout + 2*time.Second

	// What one transaction takes on.
	maxLanes      = 100
	maxDeliveries = 256
)

// wakeList is the endpoints for which this replica has just made something due.
type wakeList struct {
	mu     sync.Mutex
	ids    map[string]bool
	signal chan struct{}
}

// Wake has the dispatcher look at endpoints before its next poll.
func (q *Queue) Wake(endpoints ...*endpoint.Endpoint) {
	w := &q.woken
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ids == nil {
		w.ids = map[string]bool{}
	}
	for _, e := range endpoints {
		w.ids[e.ID] = true
	}
	trySend(w.signal, struct{}{})
}

func (w *wakeList) take() map[string]bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	ids := w.ids
	w.ids = nil
	return ids
}

// dispatcher is the state of the one goroutine that decides what this replica sends.
type dispatcher struct {
	*Queue
	line     map[string]*candidate // the endpoints that may have something due
	arrivals int64
	lanes    map[string]*lane       // as last seen, which spares asking about those that have no room
	alarms   map[string]*time.Timer // by endpoint, for its next turn
	room     room
	inFlight map[string]bool // by delivery id
	outcomes chan *outcome
	finished []*outcome // and not yet recorded
}

// candidate is an endpoint in line.
type candidate struct {
	*endpoint.Endpoint
	arrival  int64
	nextSize int64 // of its first delivery, if that was too large for the room
}

func (q *Queue) runDispatcher(ctx context.Context) {
	d := &dispatcher{
		Queue: q, line: map[string]*candidate{}, lanes: map[string]*lane{}, room: newRoom(q.capacity),
		alarms: map[string]*time.Timer{}, inFlight: map[string]bool{}, outcomes: make(chan *outcome, maxInFlight),
	}
	// Attempts and transactions outlast ctx, so that a restart sends nothing twice.
	work, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	context.AfterFunc(ctx, func() { time.AfterFunc(stopWait, abort) })

	var nextPoll time.Time
	failing := false
	for ctx.Err() == nil || (work.Err() == nil && len(d.inFlight)+len(d.finished) > 0) {
		var picked []*candidate
		endRound := d.beginRound()
		d.collect()
		if ctx.Err() == nil {
			if !time.Now().Before(nextPoll) {
				nextPoll = d.poll(ctx)
			}
			picked = d.pick(ctx)
		}
		if len(picked)+len(d.finished) == 0 {
			endRound()
			d.sleep(ctx, work, nextPoll)
			continue
		}
		progress, err := d.dispatch(work, picked)
		endRound()
		if err != nil && !failing {
			q.store.Log().Error("deliveries are held up", "error", err)
		}
		failing = err != nil
		if failing {
			time.Sleep(pollEvery)
		} else if !progress {
			time.Sleep(lockedWait)
		}
	}
}

// sleep waits for something to do. Once ctx has ended, that can only be an attempt to record.
func (d *dispatcher) sleep(ctx, work context.Context, nextPoll time.Time) {
	stopping, poll := ctx.Done(), time.After(time.Until(nextPoll))
	if ctx.Err() != nil && len(d.inFlight) > 0 {
		stopping, poll = work.Done(), nil
	}
	select {
	case o := <-d.outcomes:
		d.end(o)
	case <-d.woken.signal:
	case <-poll:
	case <-stopping:
	}
}

// collect takes in what has happened since the last transaction.
func (d *dispatcher) collect() {
	for range len(d.outcomes) {
		d.end(<-d.outcomes)
	}
	for id := range d.woken.take() {
		d.join(id)
	}
}

func (d *dispatcher) end(o *outcome) {
	d.room.release(o.place)
	delete(d.inFlight, o.delivery.ID)
	d.finished = append(d.finished, o)
	d.join(o.delivery.EndpointID)
}

// join puts an endpoint in line for the next transactions. One that is there already keeps its place.
func (d *dispatcher) join(endpointID string) {
	if e, open := d.Endpoints.Get(endpointID); open && d.line[endpointID] == nil {
		d.arrivals++
		d.line[endpointID] = &candidate{Endpoint: e, arrival: d.arrivals}
	}
}

// poll returns the time of the next one. It needs no error: the store reports a database that is away.
func (d *dispatcher) poll(ctx context.Context) time.Time {
	began := time.Now()
	if !d.Endpoints.Empty() {
		ids, _ := endpointsDue(d.store.DB().Direct(ctx), d.now())
		for _, id := range ids {
			d.join(id)
		}
	}
	return time.Now().Add(min(max(pollEvery, pollShare*time.Since(began)), longestPoll))
}

// pick returns the first endpoints in line that have room for an attempt. Projects take turns.
func (d *dispatcher) pick(ctx context.Context) (picked []*candidate) {
	byProject := map[string][]*candidate{}
	for id, c := range d.line {
		if _, open := d.Endpoints.Get(id); !open {
			delete(d.line, id)
		} else if d.fits(d.room, c) {
			byProject[c.Project] = append(byProject[c.Project], c)
		}
	}
	byArrival := func(a, b *candidate) int { return cmp.Compare(a.arrival, b.arrival) }
	var lines [][]*candidate
	for project, line := range byProject {
		// Having no key is our own fault, which must not use up anyone's retries.
		if d.signer.Ready(ctx, project) == nil {
			slices.SortFunc(line, byArrival)
			lines = append(lines, line)
		}
	}
	slices.SortFunc(lines, func(a, b []*candidate) int { return byArrival(a[0], b[0]) })
	trial := d.room.clone()
	for len(lines) > 0 && len(picked) < maxLanes {
		line := lines[0]
		lines = lines[1:]
		if d.fits(trial, line[0]) {
			trial.take(placeFor(line[0].Endpoint, d.lastLane(line[0].ID), line[0].nextSize))
			picked = append(picked, line[0])
		}
		if len(line) > 1 {
			lines = append(lines, line[1:])
		}
	}
	return picked
}

func (d *dispatcher) fits(r room, c *candidate) bool {
	l := d.lastLane(c.ID)
	return r.admits(placeFor(c.Endpoint, l, c.nextSize), l.width)
}

func (d *dispatcher) lastLane(endpointID string) *lane {
	if d.lanes[endpointID] == nil {
		d.lanes[endpointID] = newLane(endpointID)
	}
	return d.lanes[endpointID]
}

// dispatch records finished attempts and leases due deliveries in one transaction, then starts sending
// those. It reports whether it got any lane. What needs a lane that it did not get waits for the next call.
func (d *dispatcher) dispatch(ctx context.Context, picked []*candidate) (progress bool, err error) {
	var outcomes []*outcome
	var lanes map[string]*lane
	var claimed claim
	err = d.store.Write(ctx, func(tx *store.Tx) (err error) {
		d.collect() // more attempts have ended during the wait for SQLite's lock, and can share this commit
		outcomes = d.finished[:min(len(d.finished), maxDeliveries)]
		tx.ByIndex()
		lanes, err = lockLanes(tx, endpointsOf(outcomes, picked), tx.SkipLocked())
		if err != nil {
			return err
		}
		held := slices.DeleteFunc(slices.Clone(outcomes), func(o *outcome) bool { return lanes[o.delivery.EndpointID] == nil })
		if err := d.record(tx, lanes, held); err != nil {
			return err
		}
		picked = slices.DeleteFunc(picked, func(c *candidate) bool { return lanes[c.ID] == nil })
		claimed, err = d.claim(tx, lanes, picked)
		return err
	})
	if err != nil {
		return false, err
	}
	left := slices.DeleteFunc(slices.Clone(outcomes), func(o *outcome) bool { return lanes[o.delivery.EndpointID] != nil })
	d.finished = slices.Concat(d.finished[len(outcomes):], left)
	maps.Copy(d.lanes, lanes)
	d.start(ctx, picked, claimed)
	d.awaitTurns(picked)
	return len(lanes) > 0, nil
}

func endpointsOf(outcomes []*outcome, picked []*candidate) []string {
	ids := map[string]bool{}
	for _, o := range outcomes {
		ids[o.delivery.EndpointID] = true
	}
	for _, c := range picked {
		ids[c.ID] = true
	}
	return slices.Collect(maps.Keys(ids))
}

// start sends what was leased. The endpoints leave the line, and the end of an attempt or the next
// poll brings them back. One that was refused for want of room keeps its place.
func (d *dispatcher) start(ctx context.Context, served []*candidate, claimed claim) {
	for _, c := range served {
		if size, refused := claimed.refused[c.ID]; refused {
			c.nextSize = size
		} else {
			delete(d.line, c.ID)
		}
	}
	for _, id := range claimed.askAgain {
		d.join(id)
	}
	for _, o := range claimed.leased {
		d.room.take(o.place)
		d.inFlight[o.delivery.ID] = true
	}
	if len(claimed.leased) > 0 {
		go d.sendAll(ctx, claimed.leased, d.outcomes)
	}
}
