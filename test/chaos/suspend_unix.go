//go:build unix

package chaos

import (
	"syscall"
	"time"
)

// Suspend stops a worker with SIGSTOP, unless it is stalled already, and has it
// go on once its leases have run out.
func (f *Fleet) Suspend(slot int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	w, length := f.workers[slot], f.pastLease()
	if w.stalled() || !w.killed.IsZero() {
		return
	}
	f.toll.Suspensions++
	w.thaw = time.Now().Add(length)
	w.Signal(syscall.SIGSTOP)
	time.AfterFunc(length, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if w.killed.IsZero() && f.t.Context().Err() == nil {
			w.Signal(syscall.SIGCONT)
		}
	})
}
