//go:build unix

package azurite

import "syscall"

// detached gives Azurite its own process group. Ctrl-C goes to the terminal's
// whole group, and the worker needs storage until it has drained.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}
