//go:build !linux

package process

import "os/exec"

// Tether has no effect here: only Linux can kill a command when its parent dies.
func Tether(*exec.Cmd) {}
