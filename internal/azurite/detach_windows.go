package azurite

import "syscall"

// detached gives Azurite its own process group, which Ctrl-C does not reach:
// the worker needs storage until it has drained.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
