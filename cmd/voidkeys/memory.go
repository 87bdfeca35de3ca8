package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/voidkeys/voidkeys/internal/server/api"
)

// What the runtime may take beside the memory budget: for the store's caches, the pools and deliveries,
// and for each connection. With the defaults and the binary itself, that comes to under 256 MB.
const (
	baseMemory       = 64 << 20
	connectionMemory = 64 << 10
)

// limitMemory has the collector work harder near the limits' total, where it would otherwise let the
// heap grow to twice what is in use. GOMEMLIMIT overrides it.
func limitMemory(limits api.Limits) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(baseMemory + limits.MemoryBudget + int64(limits.Connections)*connectionMemory)
	}
}

const (
	defaultPercent = 100
	// busyHeap is the least heap at which a busy server stops to collect.
	busyHeap = 24 << 20
	// smallestLive keeps the percentage from raising the runtime's own minimum heap, which it also scales.
	smallestLive = busyHeap / 4
	// busyGap is the time between collections below which a server counts as busy.
	busyGap = time.Second
)

// paceCollector sets the collector's percentage after each collection. The live heap is so small
// that by default a busy server collects every thousand requests. A higher GOGC would cure that too,
// but would also grow an idle server, and multiply the memory that large bodies take.
//
// The percentage is applied to what the next collection finds alive, which under a load of batches can be twice
// what the last one did. So it goes by the most of late, which fades by a sixteenth with each collection.
func paceCollector(previous time.Time, mostLive uint64) {
	runtime.AddCleanup(new(*byte), func(previous time.Time) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		mostLive = max(live[0].Value.Uint64(), mostLive-mostLive/16)
		debug.SetGCPercent(collectorPercent(mostLive, time.Since(previous)))
		paceCollector(time.Now(), mostLive)
	}, previous)
}

func collectorPercent(live uint64, gap time.Duration) int {
	if gap >= busyGap {
		return defaultPercent
	}
	return max(defaultPercent, int(100*busyHeap/max(live, smallestLive))-100)
}

// archivePercent keeps the work on a manifest under 100 MB. Its garbage is mostly the content of files,
// which costs the collector little, and a fixed limit would not suit an archive of millions.
const archivePercent = 50

// collectSooner sets the collector's percentage for the work on a manifest. GOGC overrides it.
func collectSooner() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(archivePercent)
	}
}
