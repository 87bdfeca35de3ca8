package api

import (
	"encoding/base64"
	"errors"
	"fmt"
	"time"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	// smallBody is the most that a request may send without drawing on the memory budget. It is
	// also the limit on administrative bodies.
	smallBody = 64 * kib

	// maxLimit keeps the arithmetic on sizes far from overflow.
	maxLimit = 1 << 30
)

// Limits bounds what one request, and all requests together, may cost. Sizes are in bytes.
type Limits struct {
	Snapshot   int64 // one snapshot, after any base64 is decoded
	Batch      int64 // the body of a batch, as sent
	Event      int64 // the body of an event, or of a webhook to be signed
	BatchItems int
	EventDepth int

	// MemoryBudget is shared by the large bodies in flight. One token can hold half of it.
	MemoryBudget int64
	// BodyTimeout is how long a body may take to arrive.
	BodyTimeout time.Duration
	// Connections is how many clients may be connected, on all ports together. With TLS each counts twice.
	Connections int
}

// DefaultLimits returns the documented defaults.
func DefaultLimits() Limits {
	return Limits{
		Snapshot:     8 * mib,
		Batch:        16 * mib,
		Event:        12 * mib,
		BatchItems:   1000,
		EventDepth:   64,
		MemoryBudget: 64 * mib,
		BodyTimeout:  time.Minute,
		Connections:  1024,
	}
}

// Validate refuses limits under which an allowed request could never be served.
func (l Limits) Validate() error {
	for _, limit := range []struct {
		name string
		size int64
	}{{"snapshot", l.Snapshot}, {"batch", l.Batch}, {"event", l.Event}} {
		if limit.size < 1 || limit.size > maxLimit {
			return fmt.Errorf("the %s size limit is %s; it must be from 1 byte to %s",
				limit.name, formatSize(limit.size), formatSize(maxLimit))
		}
	}
	switch {
	case l.BatchItems < 1:
		return errors.New("the limit on items in a batch must be at least 1")
	case l.EventDepth < 1:
		return errors.New("the limit on an event's depth must be at least 1")
	case l.Connections < 2:
		return errors.New("the limit on connections must be at least 2")
	case l.BodyTimeout <= 0:
		return errors.New("the body timeout must be longer than zero")
	}
	largest := max(l.snapshotJSON(), l.Batch, l.Event)
	if need := largest * withCopy * shares; l.MemoryBudget < need {
		return fmt.Errorf("the memory budget of %s is too small for the largest allowed body, which is held twice "+
			"within one token's half of the budget; raise --memory-budget to %dMiB or lower the size limits",
			formatSize(l.MemoryBudget), (need+mib-1)/mib)
	}
	return nil
}

// snapshotJSON is the largest JSON body that may hold one snapshot: its base64, with an eighth
// more for escaped line breaks and slashes.
func (l Limits) snapshotJSON() int64 {
	encoded := int64(base64.StdEncoding.EncodedLen(int(l.Snapshot)))
	return encoded + encoded/8 + kib
}

func formatSize(n int64) string {
	switch {
	case n >= mib && n%mib == 0:
		return fmt.Sprintf("%d MiB", n/mib)
	case n >= kib && n%kib == 0:
		return fmt.Sprintf("%d KiB", n/kib)
	}
	return fmt.Sprintf("%d bytes", n)
}
