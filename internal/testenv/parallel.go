package testenv

import (
	"flag"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Tests that use the fixtures mostly wait, for a poll, a process or a key's window, so more of
// them run at once than there are cores. The flags are parsed later, so -parallel still wins.
func init() {
	fuzzing := slices.ContainsFunc(os.Args, func(arg string) bool { return strings.HasPrefix(arg, "-test.fuzz") })
	if !testing.Testing() || fuzzing {
		return
	}
	testing.Init()
	_ = flag.Set("test.parallel", strconv.Itoa(max(8, runtime.GOMAXPROCS(0))))
}
