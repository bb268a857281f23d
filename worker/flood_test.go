package worker_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/worker"
)

// floodSize is half as many messages again as a window holds.
const floodSize = 160

// behindAFlood returns once another tenant's job has overtaken a flood that the gate holds up.
func behindAFlood(f *fixture, g gate, visibility time.Duration) (stop func()) {
	f.post(jobs.DefaultQueue, notes("flood", floodSize, 40_000)...)
	f.post(jobs.DefaultQueue, notes("editor", 1, 10)...)
	stop = f.start(f.worker(worker.Config{Visibility: visibility, Grace: time.Millisecond}, func(ctx context.Context, n note) error {
		if n.Tenant == "flood" {
			return g.wait(ctx)
		}
		return nil
	}))
	f.until("the editor's job to be applied", func() bool { return f.times("editor-0") == 1 })
	return stop
}

func TestAnotherTenantOvertakesAFlood(t *testing.T) {
	f, g := setup(t), newGate()
	stop := behindAFlood(f, g, 30*time.Second)
	g.open()
	f.awaitEmpty()
	stop()
	for i := range floodSize {
		f.wantOnce(fmt.Sprint("flood-", i))
	}
	f.wantNoLetters()
}

func TestLargeMessagesOvertakeAFloodAFewAtATime(t *testing.T) {
	// A window is full at three quarters, and takes an eighth more past a flood. That is room for 40 of these.
	const others, mostAtOnce = 128, 42
	f, g := setup(t), newGate()
	f.post(jobs.DefaultQueue, notes("flood", floodSize, 40_000)...)
	for i := range others {
		f.post(jobs.DefaultQueue, notes(fmt.Sprint("other", i), 1, 40_000)...)
	}
	var running, most int
	stop := f.start(f.worker(worker.Config{Visibility: time.Hour, Grace: time.Millisecond}, func(ctx context.Context, n note) error {
		if n.Tenant == "flood" {
			return g.wait(ctx)
		}
		f.locked(func() {
			running++
			most = max(most, running)
		})
		time.Sleep(300 * time.Millisecond) // so that all that were decoded together overlap
		f.locked(func() { running-- })
		return nil
	}))
	f.until("the other tenants' jobs to be applied", func() bool { return f.distinct() == others })
	stop()
	if most > mostAtOnce {
		t.Errorf("%d messages were decoded at once beside the flood, want at most %d", most, mostAtOnce)
	}
}

func TestAStoppedWorkerGivesBackItsFloodBuffer(t *testing.T) {
	f := setup(t)
	behindAFlood(f, newGate(), time.Hour)()
	f.drain(nil) // It would wait an hour for any message that was left hidden.
	if n := f.distinct(); n != floodSize+1 {
		t.Errorf("%d jobs were applied, want %d", n, floodSize+1)
	}
}
