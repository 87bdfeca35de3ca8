//go:build !linux

package main

import "os/exec"

// dieWithParent does nothing, since only Linux offers it.
func dieWithParent(*exec.Cmd) {}
