package process

import (
	"os/exec"
	"syscall"
)

// Tether has the kernel kill a command when its parent dies, even by a panic or a timeout.
func Tether(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
