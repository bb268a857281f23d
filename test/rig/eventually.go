package rig

import (
	"testing"
	"time"
)

// Patience is how long the rig waits for anything. Only a failing test waits
// it out, so it allows for a slow machine that is busy with other work.
const Patience = 2 * time.Minute

// Eventually waits until done reports true, and ends the test if that takes
// longer than [Patience]. what completes the words "waiting for".
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	Within(t, Patience, what, done)
}

// Within is [Eventually] with a limit of the caller's own.
func Within(t testing.TB, limit time.Duration, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(limit)
	// Asking often costs a storage call, so ask less often as time passes.
	for pause := 2 * time.Millisecond; !done(); pause = min(2*pause, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up after %v waiting for %s", limit, what)
		}
		time.Sleep(pause)
	}
}
