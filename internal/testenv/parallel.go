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
	if !testing.Testing() || hasFlag("fuzz") {
		return
	}
	testing.Init()
	_ = flag.Set("test.parallel", strconv.Itoa(max(8, runtime.GOMAXPROCS(0))))
}

// hasFlag reports whether go test was given a flag, before the flags are parsed.
func hasFlag(name string) bool {
	return slices.ContainsFunc(os.Args, func(arg string) bool { return strings.HasPrefix(arg, "-test."+name) })
}
