package main

import (
	"os/exec"
	"syscall"
)

// dieWithParent leaves no server behind even if the demo is killed outright.
func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
