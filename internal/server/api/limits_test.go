package api_test

import (
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/voidkeys/voidkeys/internal/server/api"
)

func TestManualsMemoryBudgetIsAccepted(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../../docs/configuration.md")
	check(t, err)
	rule := regexp.MustCompile("at least (\\d+) times `--max-snapshot`, and (\\d+) times `--max-batch` and `--max-event`").FindSubmatch(manual)
	if rule == nil {
		t.Fatal("the manual has no rule for --memory-budget")
	}
	perSnapshot, _ := strconv.ParseInt(string(rule[1]), 10, 64)
	perBody, _ := strconv.ParseInt(string(rule[2]), 10, 64)

	sizes := []int64{68 << 20, 12<<20 + 1, 100 << 20, 1 << 30}
	limits := api.DefaultLimits()
	for _, limits.Snapshot = range sizes {
		for _, limits.Batch = range sizes {
			for _, limits.Event = range sizes {
				limits.MemoryBudget = max(perSnapshot*limits.Snapshot, perBody*limits.Batch, perBody*limits.Event)
				check(t, limits.Validate())
			}
		}
	}
}
