package worker

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

const (
	// maxBatchBytes keeps a batch of large jobs to about one transaction.
	maxBatchBytes = 2 << 20

	// A lane is stalled when its batch has run for hungAfter, or when a job has
	// waited for behindAfter and the tenant was throttled within throttledFor.
	hungAfter    = 10 * time.Second
	behindAfter  = time.Second
	throttledFor = 3 * time.Second
)

// laneKey has no handler for jobs that only need their dead letter.
type laneKey struct {
	jobs.Lane
	handler *handler
}

// lane is the jobs that wait for one handler and partition.
type lane struct {
	key     laneKey
	tenant  *tenant
	waiting []*task
	running *batch
}

// tenant is the lanes that share a turn.
type tenant struct {
	name    string
	lanes   []*lane // the next to run comes first
	running int

	// throttled is when a batch last spent most of its time on throttling, in Unix nanoseconds.
	throttled atomic.Int64
}

// batch is the tasks that a handler gets together.
type batch struct {
	lane           *lane
	tasks          []*task
	started        time.Time
	oldestQueuedAt time.Time
	upcoming       int  // how many more jobs its lane can expect
	setAside       bool // its messages are; guarded by the dispatcher
}

// ready reports whether l should run now, or else gather for up to the given time
// more of the jobs that are streaming in.
func (l *lane) ready(now time.Time, gather time.Duration) bool {
	if l.running != nil || len(l.waiting) == 0 {
		return false
	}
	if len(l.waiting) >= min(l.size(), storage.MaxTransactionRows) || now.Sub(l.waiting[0].submitted) >= gather {
		return true
	}
	return slices.ContainsFunc(l.waiting, func(t *task) bool { return !t.message.source.streaming.Load() || t.alone })
}

func (l *lane) size() int {
	if l.key.handler == nil {
		return maxBatch
	}
	return l.key.handler.size
}

// take starts a batch of at most limit tasks.
func (l *lane) take(now time.Time, limit int) *batch {
	n := 0
	bytes := 0
	for n < min(len(l.waiting), l.size(), limit) && bytes < maxBatchBytes {
		bytes += len(l.waiting[n].envelope.Body)
		n++
	}
	// In a backlog, the jobs that would only part fill a transaction wait for the next batch.
	if n > storage.MaxTransactionRows && l.waiting[0].message.source.backlogged.Load() {
		n -= n % storage.MaxTransactionRows
	}
	l.running = &batch{lane: l, tasks: slices.Clone(l.waiting[:n]), started: now, oldestQueuedAt: l.waiting[0].submitted}
	l.running.upcoming = len(l.waiting) - n
	if l.waiting[0].message.source.streaming.Load() {
		l.running.upcoming += len(l.waiting) // More are on their way, perhaps as many again.
	}
	clear(l.waiting[:n])
	l.waiting = l.waiting[n:]
	return l.running
}

// stalled reports whether l is falling behind through throttling, or a handler that hangs.
func (l *lane) stalled(now time.Time) bool {
	var since time.Time
	switch {
	case l.running != nil && now.Sub(l.running.started) > hungAfter:
		return true
	case l.running != nil:
		since = l.running.oldestQueuedAt
	case len(l.waiting) > 0:
		since = l.waiting[0].submitted
	default:
		return false
	}
	return now.Sub(since) > behindAfter && now.Sub(time.Unix(0, l.tenant.throttled.Load())) < throttledFor
}

// shed gives back the tasks of a stalled lane beyond its share of the window,
// so that the messages of other tenants can be reached.
func (l *lane) shed() {
	l.waiting = slices.DeleteFunc(l.waiting, func(t *task) bool {
		if t.message.source.window.setAside(t.message, false) {
			return false
		}
		t.finish(&postponement{cause: waitThrottled, backsOff: true})
		return true
	})
	if b := l.running; b != nil && !b.setAside {
		b.setAside = true
		for _, t := range b.tasks {
			t.message.source.window.setAside(t.message, true)
		}
	}
}
