package main

import (
	"runtime"
	"runtime/debug"
)

// release is in the source because Go stamps a version only on some builds: the image's, for one,
// sees no repository. GoReleaser sets it to the tag.
var release = "0.3.0"

// version names the release, the Go version and, if the build recorded one, the commit.
func version() string {
	var settings []debug.BuildSetting
	if info, ok := debug.ReadBuildInfo(); ok {
		settings = info.Settings
	}
	return release + " " + runtime.Version() + commitOf(settings)
}

func commitOf(settings []debug.BuildSetting) string {
	const shown = 12
	var commit, modified string
	for _, s := range settings {
		switch {
		case s.Key == "vcs.revision":
			commit = " commit " + s.Value[:min(len(s.Value), shown)]
		case s.Key == "vcs.modified" && s.Value == "true":
			modified = " (modified)"
		}
	}
	return commit + modified
}
